"""One page of a JSON listing."""

from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from freshd.content.charset import decode
from freshd.content.compression import inflate
from freshd.content.page import digest
from freshd.content.sitemap import MAX_SIZE, MAX_STAMP
from freshd.content.values import dump_json, load_json
from freshd.model.errors import UnreadableError
from freshd.model.reading import OPAQUE, Entries
from freshd.model.settings import JsonListing
from freshd.model.urls import resolve


def read_json_listing(data: bytes, encoding: str, url: str, listing: JsonListing) -> Entries:
    try:
        document = load_json(decode(inflate(data, encoding, MAX_SIZE)))
        return _entries(document, url, listing)
    except (JMESPathError, TypeError, OverflowError) as error:
        raise UnreadableError(f"a JMESPath of the listing does not fit its JSON: {error}") from None
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"the listing is not valid JSON: {error}") from None


def _entries(document: Any, url: str, listing: JsonListing) -> Entries:
    entries = jmespath.search(listing.entries, document)
    if not isinstance(entries, list):
        raise UnreadableError(f'entries = "{listing.entries}" does not lead to a list')
    link_path = jmespath.compile(listing.link)
    stamp_path = jmespath.compile(listing.stamp) if listing.stamp else None
    stamps: dict[str, str | None] = {}
    for entry in entries:
        if link := _link(url, link_path.search(entry)):
            stamps[link] = _stamp(stamp_path.search(entry) if stamp_path else entry)
    if entries and not stamps:
        raise UnreadableError(f'link = "{listing.link}" leads to a URL in none of the entries')
    if len(entries) > 2 and len(stamps) == 1:
        raise UnreadableError(f'link = "{listing.link}" leads to only one URL in {len(entries)} entries')
    following = jmespath.search(listing.next, document) if listing.next else None
    next_page = _link(url, following)
    fault = f'next = "{listing.next}" does not lead to a URL' if following and not next_page else None
    return Entries(stamps, [next_page] if next_page and entries else [], len(entries) - len(stamps), fault)


def _link(base: str, value: Any) -> str | None:
    try:
        return resolve(base, value) if isinstance(value, str) and value.strip() else None
    except ValueError:
        return None


def _stamp(value: Any) -> str | None:
    """A date stays one, since its precision matters. A counter, a version or a whole entry is only compared."""
    if value is None or value == "":
        return None
    if (
        isinstance(value, str)
        and len(value) <= MAX_STAMP
        and value[:4].isdigit()
        and value[4:5] == "-"
        and value.isprintable()
    ):
        return value
    return OPAQUE + digest(dump_json(value).encode()).hex()
