"""Replies that may not be the page: when to hold one, and when a later one confirms it."""

from freshd.model.check import Outcome
from freshd.model.item import Doubt, Item, Presence, Suspicion
from freshd.model.reading import Reading, State

_COLLAPSE = 0.2  # of the text is left,
_SUBSTANTIAL = 300  # where there were at least this many characters
_ERROR_PAGE = 2000  # a longer page that is headed "404" from the start is probably about it
_PATIENCE = 3  # replies that are suspect in the same way confirm each other even if their text differs
MEANS_GONE = {Suspicion.MISSING, Suspicion.SAYS_MISSING, Suspicion.HOME}


def suspect(item: Item, outcome: Outcome, reading: Reading) -> Suspicion | None:
    shape, before = reading.shape, item.shape
    if outcome.went_home:
        return Suspicion.HOME
    if shape.says_missing and (not before.says_missing if before else shape.size < _ERROR_PAGE):
        return Suspicion.SAYS_MISSING
    if before is None or item.fields is None:
        return None
    if all(name in item.fields and item.fields[name].digest == new for name, new in reading.digests.items()):
        return None  # whatever happened to the page, no value would change
    if shape.kind != before.kind:
        return Suspicion.RETYPED
    if before.closed and not shape.closed and not outcome.framed:
        return Suspicion.CUT_OFF
    if item.recipe != reading.recipe:
        return None  # read another way, so sizes and fields are not comparable
    if all(value.state is not State.OK for value in reading.values.values()):
        return Suspicion.VANISHED
    if before.size >= _SUBSTANTIAL and shape.size < _COLLAPSE * before.size:
        return Suspicion.COLLAPSED
    return Suspicion.TWIN if outcome.twin else None


def doubted(item: Item, suspicion: Suspicion, digest: bytes, at: float) -> Doubt:
    doubt = item.doubt
    if doubt is None or doubt.suspicion is not suspicion or doubt.since > at:
        return Doubt(suspicion, digest, at)
    return Doubt(suspicion, digest, doubt.since, doubt.times + 1)


def is_confirmed(item: Item, doubt: Doubt, at: float, poll_interval: float, outage: bool) -> bool:
    if item.accept or (item.presence is Presence.GONE and doubt.suspicion in MEANS_GONE):
        return True
    if outage or item.doubt is None or doubt.times == 1:
        return False
    if doubt.suspicion is Suspicion.MISSING:
        return at - doubt.since >= poll_interval
    return doubt.suspicion in MEANS_GONE or doubt.digest == item.doubt.digest or doubt.times >= _PATIENCE
