"""The writer's ways of finding items."""

from collections.abc import Awaitable, Callable, Sequence

from freshd.model.urls import key_of
from freshd.store.driver import Params, Rows, marks
from freshd.store.rows import ITEM_COLUMNS, ItemRow, item_row


class Items:
    def __init__(self, query: Callable[[str, Params], Awaitable[Rows]]) -> None:
        self._query = query

    async def _where(self, condition: str, params: Params) -> list[ItemRow]:
        return list(map(item_row, await self._query(f"SELECT {ITEM_COLUMNS} FROM items WHERE {condition}", params)))

    async def by_id(self, ids: Sequence[int]) -> list[ItemRow]:
        return await self._where(f"id IN ({marks(ids)})", ids) if ids else []

    async def by_url(self, source: int, urls: Sequence[str]) -> dict[str, ItemRow]:
        keys = list(map(key_of, urls))
        rows = await self._where(f"source = ? AND key IN ({marks(keys)})", [source, *keys]) if keys else []
        return {row.item.url: row for row in rows}

    async def span(self, source: int, after: int, size: int) -> list[ItemRow]:
        """The source's items among the next `size` ids. Walking by id reads the table in its own order."""
        return await self._where("id > ? AND id <= ? AND source + 0 = ? ORDER BY id", (after, after + size, source))

    async def bounds(self, source: int) -> tuple[int, int]:
        """The source's first and last ids."""
        rows = await self._query(
            "SELECT coalesce(min(id + 0), 1), coalesce(max(id + 0), 0) FROM items WHERE source = ?", [source]
        )
        return rows[0][0], rows[0][1]

    async def in_file(self, file: int, after: int, size: int) -> list[ItemRow]:
        return await self._where("file = ? AND id > ? ORDER BY id LIMIT ?", (file, after, size))

    async def missed(self, source: int, after: int, size: int) -> list[ItemRow]:
        return await self._where(
            "source = ? AND missed IS NOT NULL AND id > ? ORDER BY id LIMIT ?", (source, after, size)
        )

    async def sample(self, source: int, size: int, luck: float) -> list[ItemRow]:
        start = int((luck - 0.5) * 2**64)
        rows = await self._where("source = ? AND key >= ? ORDER BY key LIMIT ?", (source, start, size))
        if len(rows) < size:
            rows += await self._where("source = ? AND key < ? ORDER BY key LIMIT ?", (source, start, size - len(rows)))
        return rows

    async def next_in_lane(
        self, host: int, tier: str, spare: bool, after: tuple[float, int], size: int
    ) -> list[ItemRow]:
        time = "wanted" if spare else "due"
        return await self._where(
            f"host = ? AND tier = ? AND {time} IS NOT NULL AND ({time}, id) > (?, ?) ORDER BY {time}, id LIMIT ?",
            (host, tier, *after, size),
        )

    async def stamps(self, file: int) -> dict[str, str | None]:
        return dict(await self._query("SELECT url, stamp FROM items WHERE file = ?", [file]))

    async def body(self, item: int) -> bytes | None:
        rows = await self._query("SELECT packed FROM bodies WHERE item = ?", [item])
        return rows[0][0] if rows else None
