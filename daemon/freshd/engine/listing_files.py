"""Fetches and parses the files of a source's listings, following indexes and next pages."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from freshd.content.json_listing import read_json_listing
from freshd.content.page import digest
from freshd.content.sitemap import MAX_SIZE, read_sitemap
from freshd.engine.parsers import LISTING_CPU, Parsers
from freshd.model.item import Validators
from freshd.model.ledger import ListingFile
from freshd.model.reading import Entries
from freshd.model.settings import JsonListing, Source
from freshd.web.client import Client
from freshd.web.failures import FetchError

MAX_DEPTH = 5  # of indexes within indexes; the protocol allows one
MAX_FILES = 100_000
_AT_ONCE = 3
_LEAST_TIMEOUT = 4  # times a page's: a sitemap is large, and often made on demand

Visit = Callable[[str, JsonListing | None], Awaitable[Iterable[str]]]


class FileRead(Struct, frozen=True):
    file: ListingFile  # as it now stands
    entries: Entries | None  # None if it has not changed


async def walk(source: Source, visit: Visit) -> list[str]:
    """Visits each file once, whatever leads to it. Returns the URLs that a limit left unvisited."""
    seen, left_out = set(source.listing_urls), []
    room = asyncio.Semaphore(_AT_ONCE)

    async def follow(url: str, listing: JsonListing | None, depth: int) -> None:
        async with room:
            children = await visit(url, listing)
        for child in children:
            if child in seen:
                continue
            if len(seen) >= MAX_FILES or (listing is None and depth >= MAX_DEPTH):
                left_out.append(child)
            else:
                seen.add(child)
                group.create_task(follow(child, listing, depth + 1))

    async with asyncio.TaskGroup() as group:
        for url in source.sitemaps:
            group.create_task(follow(url, None, 0))
        if source.listing:
            group.create_task(follow(source.listing.url, source.listing, 0))
    return left_out


async def read_file(
    client: Client, parsers: Parsers, file: ListingFile, listing: JsonListing | None, conditional: bool
) -> FileRead:
    """Raises FetchError or UnreadableError."""
    source = client.source
    held = Validators(file.etag, file.last_modified, file.final_url)
    asks = conditional and source.validators and bool(file.etag or file.last_modified)
    timeout = source.access.timeout * _LEAST_TIMEOUT
    reply = await client.fetch(file.url, validators=held if asks else None, limit=MAX_SIZE, timeout=timeout)
    new = reply.validators(file.url) or Validators()
    file = replace(file, read_at=reply.asked_at - reply.age, error=None)
    if reply.status == 304 and reply.conditional:
        return FileRead(
            replace(file, etag=new.etag or held.etag, last_modified=new.last_modified or held.last_modified), None
        )
    if reply.status != 200 or reply.is_challenge:
        raise FetchError(reply.problem)
    data, encoding = reply.data, reply.header("Content-Encoding")
    old_digest, new_digest = file.digest, await asyncio.to_thread(digest, data)
    file = replace(file, etag=new.etag, last_modified=new.last_modified, final_url=new.url, digest=new_digest)
    if new_digest == old_digest:
        return FileRead(file, None)
    if listing:
        entries = await parsers.run(LISTING_CPU, read_json_listing, data, encoding, reply.url, listing)
    else:
        entries = await parsers.run(LISTING_CPU, read_sitemap, data, encoding, reply.url)
    if source.access.secrets:
        stamps = {source.access.conceal(url): stamp for url, stamp in entries.stamps.items()}
        entries = replace(entries, stamps=stamps, children=list(map(source.access.conceal, entries.children)))
    return FileRead(replace(file, children=tuple(entries.children), entries=len(entries.stamps)), entries)
