"""Deletes what is no longer wanted, a little in each transaction."""

from collections import Counter
from collections.abc import Callable

from freshd.store.writer import Store

_CHUNK = 2000
# The last row at or before the horizon still answers for every moment after it.
_SUPERSEDED = (
    "DELETE FROM {table} WHERE {key} > ? AND {key} <= ? AND at < "
    "(SELECT max(at) FROM {table} AS later WHERE later.{key} = {table}.{key} AND later.at <= ?)"
)
_NOT_IN_FEED = " AND NOT EXISTS (SELECT 1 FROM changes WHERE item = readings.item AND reading = readings.at)"
_HISTORIES = {"standings": "item", "readings": "item", "file_reads": "file", "terms": "source"}


async def prune_history(store: Store, clock: Callable[[], float], keep: float, every: float) -> None:
    """Does nothing until the horizon has moved by `every`, since it reads all history."""
    ((history_from, oldest),) = await store.query("SELECT history_from, (SELECT min(at) FROM terms) FROM head")
    horizon = int((clock() - keep) * 1000)
    if horizon < max(history_from, oldest or horizon) + every * 1000:
        return
    async with store.transaction(clock) as (tx, _):
        tx.later("UPDATE head SET history_from = ?", [horizon])
        retired = "FROM files WHERE state IS NULL AND at < ?"
        tx.later(f"DELETE FROM file_reads WHERE file IN (SELECT id {retired})", [horizon])
        tx.later(f"DELETE {retired}", [horizon])
    for table, key in _HISTORIES.items():
        ((last,),) = await store.query(f"SELECT coalesce(max({key}), 0) FROM {table}")
        statement = _SUPERSEDED.format(table=table, key=key) + (_NOT_IN_FEED if table == "readings" else "")
        for after in range(0, last, _CHUNK):
            async with store.transaction(clock) as (tx, _):
                tx.later(statement, (after, after + _CHUNK, horizon))


async def prune_changes(store: Store, clock: Callable[[], float], before: float) -> int:
    """Deletes the feed up to its first entry that was detected at or after `before`."""
    ((start, end),) = await store.query("SELECT pruned_to, cursor FROM head")
    kept = await store.query("SELECT cursor FROM changes WHERE detected_at >= ? ORDER BY cursor LIMIT 1", [before])
    end = kept[0][0] - 1 if kept else end
    ((count,),) = await store.query("SELECT count(*) FROM changes WHERE cursor <= ?", [end])
    for after in range(start, end, _CHUNK):
        async with store.transaction(clock) as (tx, _):
            tx.later("DELETE FROM changes WHERE cursor <= ?", [min(after + _CHUNK, end)])
            tx.later("UPDATE head SET pruned_to = ?", [min(after + _CHUNK, end)])
    return int(count)


async def prune_removed(store: Store, clock: Callable[[], float], source: int) -> Counter[str]:
    """Deletes the source's removed items, with their history and their entries in the feed. Counts both."""
    first, last = await store.items.bounds(source)
    condition = "id > ? AND id <= ? AND source + 0 = ? AND due IS NULL"
    chosen = f"WHERE item IN (SELECT id FROM items WHERE {condition})"
    deleted: Counter[str] = Counter()
    for after in range(first - 1, last, _CHUNK):
        span = (after, after + _CHUNK, source)
        async with store.transaction(clock) as (tx, _):
            deleted["items"] += (await store.query(f"SELECT count(*) FROM items WHERE {condition}", span))[0][0]
            deleted["changes"] += (await store.query(f"SELECT count(*) FROM changes {chosen}", span))[0][0]
            for table in ("standings", "readings", "bodies", "changes", "refreshes"):
                tx.later(f"DELETE FROM {table} {chosen}", span)
            tx.later(f"DELETE FROM items WHERE {condition}", span)
    return deleted
