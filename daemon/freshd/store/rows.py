"""What the tables' rows hold, and their encoding."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from freshd.model.check import Note
from freshd.model.item import Item, Presence, Reason, Schedule, Standing
from freshd.model.ledger import Ledger, ListingFile, Terms
from freshd.model.reading import Value

ITEM_COLUMNS = "id, source, host, url, tier, due, file, stamp, state"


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
dump_values = msgspec.json.Encoder().encode
load_values = msgspec.json.Decoder(dict[str, Value]).decode
_unpack_item = msgspec.msgpack.Decoder(Item).decode


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def item_row(columns: tuple[Any, ...]) -> ItemRow:
    """From ITEM_COLUMNS."""
    id_, source, host, url, tier, due, file, stamp, state = columns
    if state is None:
        schedule = Schedule(tier, due, due, Reason.FIRST)
        return ItemRow(source, host, Item(id=id_, url=url, file=file, stamp=stamp, schedule=schedule))
    item = _unpack_item(state)
    stored = item.schedule and replace(item.schedule, tier=tier, due=due)
    return ItemRow(source, host, replace(item, id=id_, url=url, stamp=stamp, schedule=stored))


def item_state(item: Item) -> bytes:
    """Less what its columns hold."""
    schedule = item.schedule and replace(item.schedule, tier="", due=None)
    return pack(replace(item, id=0, url="", stamp=None, schedule=schedule))
