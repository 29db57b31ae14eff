"""What the tables' rows hold, and their encoding."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from freshd.model.check import Note
from freshd.model.item import Item, Presence, Reason, Schedule, Standing
from freshd.model.ledger import Ledger, ListingFile, Terms
from freshd.model.reading import State, Value

ITEM_COLUMNS = "id, source, host, url, tier, due, file, stamp, state"

# An item's state is deflated, with what most states hold as the dictionary. It is part of the format: never edit it.
_USUAL = (
    b"\xa3due\xa8promoted\xacnot_modified\xa7content\xa4name\xa5price\x98\xc4\x06\xdc\x00\x23\xa4live\xcbA\xda"
    b"\xc3\xc0\xc0\xc0\xc2\xc0\xc0\xc0\x00\xa0\xc0\x96\xa0\xc0\xcbA\xda\xa5audit\xc0\xc3\xc4\x06"
    b"\x96\xa4html\xc4\x06\xcb\0\0\0\0\0\0\0\0\xcb\0\0\0\0\0\0\0\0\xcb\0\0\0\0\0\0\0\0\xcb\0\0\0\0\0\0\0\0\x00\xc2"
    b" GMT\xc0\xcbA\xda\x00\xc2\xc0\xc0\x00\xc0\xc0\xc0\xc2\xc2\xc0\xc0"
)
_WINDOW = -10  # raw deflate, over 1 KB


class ItemRow(NamedTuple):
    source: int
    host: int
    item: Item


class SourceRecord(Struct, frozen=True):
    """What outlives a restart besides the items: what was learned, and which passes over them are still owed."""

    ledger: Ledger = Ledger()
    active: bool = True  # it is in the config
    fingerprint: str = ""  # of the settings that schedules and values depend on
    replan: int = 0  # raised to ask for a pass over the items, and cleared by the pass that saw that number
    inventory: str = ""  # a fingerprint of the last inventory that was loaded whole
    listings: tuple[str, ...] = ()  # that its items were discovered in
    listed_at: float | None = None  # the last round of listing reads
    signals: tuple[str, ...] = ()  # that its config uses
    has_sitemaps: bool = False
    outage: bool = False
    problems: tuple[str, ...] = ()  # with its URL lists
    capacity: tuple[str, ...] = ()  # promises that its hosts' rates cannot keep
    examples: dict[str, str] = {}  # the URL of an item that lately failed, by cause


class HostHealth(Struct, frozen=True):
    paused_until: float = 0.0
    slowdown: float = 1.0
    failures: int = 0
    error: str | None = None


class Headcount(Counter[tuple[str, str]]):
    """A source's items by (tier, what is counted). Gone and removed items are not among "items"."""

    def count(self, name: str) -> int:
        return sum(n for (_, counted), n in self.items() if counted == name)

    def by_tier(self, name: str = "items") -> dict[str, int]:
        return {tier: n for (tier, counted), n in self.items() if counted == name and n}


def counted_as(item: Item) -> Iterator[tuple[str, str]]:
    if item.schedule is None or item.presence is Presence.REMOVED:
        return
    tier = item.schedule.tier
    if item.presence is Presence.GONE:
        yield tier, "gone"
        return
    yield tier, "items"
    if item.schedule.vouched:
        yield tier, "vouched"
    if item.presence is Presence.PENDING:
        yield tier, "pending"
    if item.error:
        yield tier, "forbidden" if item.forbidden else "held" if item.doubt else "failing"
    if item.poll_tiers:
        yield tier, "promoted"
    if item.demoted:
        yield tier, "demoted"
    if item.fields and any(state.noisy for state in item.fields.values()):
        yield tier, "noisy"


pack = msgspec.msgpack.Encoder().encode
unpack_standing = msgspec.msgpack.Decoder(Standing).decode
unpack_note = msgspec.msgpack.Decoder(Note).decode
unpack_terms = msgspec.msgpack.Decoder(Terms).decode
unpack_file = msgspec.msgpack.Decoder(ListingFile).decode
unpack_source = msgspec.msgpack.Decoder(SourceRecord).decode
unpack_health = msgspec.msgpack.Decoder(HostHealth).decode
load_values = msgspec.json.Decoder(dict[str, Value]).decode
_unpack_item = msgspec.msgpack.Decoder(Item).decode


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def dump_values(values: dict[str, Value]) -> bytes:
    """Defaults are left off, since most values have them."""
    plain = {name: (it.value,) for name, it in values.items() if it.state is State.OK and it.changed_at is None}
    return msgspec.json.encode({**values, **plain})


def pack_short(values: Sequence[Any]) -> bytes:
    """The attributes of a struct, less the last if they are None or False, which must be their defaults."""
    kept = len(values)
    while values[kept - 1] is None or values[kept - 1] is False:
        kept -= 1
    return pack(values[:kept])


def item_row(columns: tuple[Any, ...]) -> ItemRow:
    """From ITEM_COLUMNS."""
    id_, source, host, url, tier, due, file, stamp, state = columns
    if state is None:
        schedule = Schedule(tier, due, due, Reason.FIRST)
        return ItemRow(source, host, Item(id=id_, url=url, file=file, stamp=stamp, schedule=schedule))
    item = _unpack_item(zlib.decompressobj(_WINDOW, _USUAL).decompress(state))
    stored = item.schedule and replace(item.schedule, tier=tier, due=due)
    return ItemRow(source, host, replace(item, id=id_, url=url, stamp=stamp, schedule=stored))


def item_state(item: Item) -> bytes:
    """Less what its columns hold."""
    schedule = item.schedule and replace(item.schedule, tier="", due=None)
    stream = zlib.compressobj(1, wbits=_WINDOW, memLevel=3, strategy=zlib.Z_FIXED, zdict=_USUAL)
    return stream.compress(pack(replace(item, id=0, url="", stamp=None, schedule=schedule))) + stream.flush()
