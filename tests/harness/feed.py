"""What a consumer of the change feed would make of it."""


def replay(changes):
    """The values by URL. Fails on a gap, a repeat, or a change that does not follow from the one before."""
    items = {}
    for cursor, change in enumerate(changes, 1):
        assert change.cursor == cursor
        if change.kind == "changed":
            assert items[change.url][change.field] == change.old != change.new
            items[change.url][change.field] = change.new
        elif change.kind in ("gone", "removed"):
            del items[change.url]
        else:
            assert (change.url in items) == (change.kind == "rederived")
            items[change.url] = dict(change.values)
    return items
