"""A round of listing reads for one source. Only differences are written: a quiet file costs one row."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from functools import partial

import structlog
from msgspec.structs import replace

from freshd.engine import passes
from freshd.engine.batch import Batch, SourceState
from freshd.engine.books import Books
from freshd.engine.clients import Clients
from freshd.engine.listing_files import MAX_DEPTH, MAX_FILES, FileRead, read_file, walk
from freshd.engine.parsers import Parsers
from freshd.model.errors import UnreadableError
from freshd.model.item import Presence
from freshd.model.ledger import ListingFile
from freshd.model.reading import Entries
from freshd.model.settings import JsonListing
from freshd.policy import edits, listing
from freshd.store.transaction import NewItem
from freshd.web.failures import FetchError

log = structlog.get_logger()

_CHUNK = 10_000
_LEAVES = partial(listing.restamp, file=None, stamp=None, sweep=False)


class Round:
    def __init__(self, books: Books, clients: Clients, parsers: Parsers, source: int) -> None:
        self.failures: dict[str, str] = {}  # by URL
        self._books = books
        self._clients = clients
        self._parsers = parsers
        self._source = source
        self._conditional = True
        self._ids = {file.url: id_ for id_, file in self._state.signals.files.items()}
        self._read: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._applying = asyncio.Lock()

    @property
    def _state(self) -> SourceState:
        return self._books.sources[self._source]

    async def run(self, conditional: bool = True) -> None:
        """Run again, it reads only the files that failed."""
        self.failures, self._conditional = {}, conditional
        name = self._state.source.name
        if left_out := await walk(self._state.source, self._visit):
            limits = f"{MAX_DEPTH} levels of index and {MAX_FILES:,} files"
            log.warning(f"listing files past the limit of {limits} were left out", source=name, first=left_out[0])
        await self._retire_unreached()
        await passes.judge_misses(self._books, self._source)
        if +self._counts:
            log.info("listing read", source=name, files=len(self._read), **+self._counts)
            self._counts.clear()

    async def _visit(self, url: str, spec: JsonListing | None) -> Iterable[str]:
        known = self._state.signals.files.get(self._ids.get(url, 0)) or ListingFile(0, url)
        if url in self._read:
            return known.children
        try:
            read = await read_file(self._clients.of(self._source), self._parsers, known, spec, self._conditional)
        except (FetchError, UnreadableError, RuntimeError) as error:
            await self._fail(known, str(error))
            return known.children
        if read.entries and read.entries.fault:  # what it no longer leads to may only have been cut off
            children = tuple(dict.fromkeys((*read.file.children, *known.children)))
            read = replace(read, file=replace(read.file, children=children))
        async with self._applying:
            await self._apply(known, read)
        return read.file.children

    async def _fail(self, file: ListingFile, error: str) -> None:
        self.failures[file.url] = error
        if error != file.error:
            log.warning("a listing failed to load", source=self._state.source.name, url=file.url, error=error)
        await self._save(replace(file, error=error))

    async def _save(self, file: ListingFile) -> ListingFile:
        async with self._books.batch() as batch:
            signals = batch.signals(self._source)
            before = signals.files.get(file.id)
            # Only the keeper makes a file lapse, since its items must then be rescheduled.
            recent = file.read_at is not None and signals.lapses_at(file.read_at) > batch.now
            lapsed = bool(before and before.lapsed and (file.error or not recent))
            file = replace(file, id=file.id or await batch.tx.next_id("files"), lapsed=lapsed)
            batch.set_file(self._source, file.id, file)
        self._ids[file.url] = file.id
        return file

    async def _apply(self, known: ListingFile, read: FileRead) -> None:
        """The file vouches as of this read only once every difference is written, and only if it was whole."""
        entries = read.entries
        if entries:
            # At a first read no item holds a stamp of this file, so its time can stand from the start.
            read_at = known.read_at or (None if entries.fault else read.file.read_at)
            known = await self._save(replace(known, etag=None, last_modified=None, digest=None, read_at=read_at))
            await self._write_differences(known.id, entries)
        if entries and entries.fault:
            await self._fail(replace(known, children=read.file.children), entries.fault)
        else:
            await self._save(replace(read.file, id=known.id))
            self._read.add(known.url)

    async def _write_differences(self, file: int, entries: Entries) -> None:
        stored = await self._books.store.items.stamps(file)
        differing = [url for url, stamp in entries.stamps.items() if stored.get(url, "") != stamp]
        restamped = sum(url in stored for url in differing)
        sweep = listing.is_sweep(restamped, len(stored))
        self._counts.update(restamped=restamped, unusable=entries.skipped)
        for start in range(0, len(differing), _CHUNK):
            async with self._books.batch() as batch:
                await self._write_stamps(batch, file, differing[start : start + _CHUNK], entries, sweep)
        left = [] if entries.fault else list(stored.keys() - entries.stamps.keys())
        for start in range(0, len(left), passes.CHUNK):
            async with self._books.batch() as batch:
                rows = await batch.tx.items.by_url(self._source, left[start : start + passes.CHUNK])
                batch.amend(rows.values(), _LEAVES)

    async def _write_stamps(self, batch: Batch, file: int, urls: list[str], entries: Entries, sweep: bool) -> None:
        source = batch.signals(self._source).source
        tier, new = source.promises.most_urgent().name, []
        if source.discovers and (source.include or source.exclude):
            urls = list(filter(source.admits, urls))
        for start in range(0, len(urls), 2 * passes.CHUNK):
            part = urls[start : start + 2 * passes.CHUNK]
            known = await batch.tx.items.by_url(self._source, part)
            for url, row in known.items():
                if row.item.presence is Presence.REMOVED:
                    if not source.discovers:
                        continue
                    batch.amend([row], partial(edits.admit, tier=None))
                batch.amend([row], partial(listing.restamp, file=file, stamp=entries.stamps[url], sweep=sweep))
            if source.discovers:
                new += [NewItem(url, tier, entries.stamps[url]) for url in part if url not in known]
        await batch.tx.add(self._source, new, file)
        self._counts["discovered"] += len(new)

    async def _retire_unreached(self) -> None:
        """Files that no listing leads to any more let go of their items. A config edit also removes those items."""
        for file in list(self._state.signals.files.values()):
            if file.url not in self._read and file.url not in self.failures:
                await passes.amend_found(self._books, partial(self._books.store.items.in_file, file.id), _LEAVES)
                async with self._books.batch() as batch:
                    batch.set_file(self._source, file.id, None)
        source = self._state.source
        if source.discovers and not self.failures and set(self._state.record.listings) - set(source.listing_urls):
            await passes.remove_where(self._books, self._source, lambda row: row.item.file is None)
            async with self._books.batch() as batch:
                batch.set_record(self._source, listings=source.listing_urls)
