import time

import pytest

import freshd
from freshd.model.settings import Database
from freshd.model.times import format_time
from freshd.store.connect import connect_reader
from freshd.store.schema import TABLES
from tests.harness.feed import replay
from tests.harness.project import PRICE, Project
from tests.harness.site import NEWER, OLD


@pytest.fixture
def source(either, site):
    stamps = dict.fromkeys(site.stock(3), OLD)
    either.configure(**(source := {"sitemaps": [site.sitemap(stamps)], "fields": PRICE}))
    either.once()
    site.reprice("/p0", "5")
    site.sitemap(stamps | {"/p0": NEWER})
    either.once()
    return source


def contents(address):
    connection = connect_reader(Database(str(address)))
    tables = {table: sorted(connection.query(f"SELECT * FROM {table}"), key=repr) for table in TABLES}
    connection.close()
    return tables


def test_a_backup_is_the_whole_database_and_overwrites_nothing(either, source, tmp_path):
    either.run("backup", tmp_path / "copy.db")
    assert contents(tmp_path / "copy.db") == contents(either.database)
    assert "already exists" in either.run("backup", tmp_path / "copy.db", status=2).err


@pytest.mark.parametrize("either", ["sqlite"], indirect=True)
def test_a_copy_into_postgresql_carries_on_where_it_was(either, source, site, postgres, tmp_path):
    moved = Project(tmp_path / "moved", postgres.new_database())
    moved.configure(**source)
    moved.run("copy", either.database)
    assert contents(moved.database) == contents(either.database)
    site.fetched()
    moved.once()
    assert (site.fetched(), moved.changes()) == ([], either.changes())
    assert "already holds" in moved.run("copy", either.database, status=2).err


def test_a_consumer_learns_that_its_changes_were_pruned(either, source):
    values = either.values()
    assert "deleted 4 changes" in either.run("prune", "--changes-older-than", "0s").out
    assert "pruned" in either.run("changes", "--after", 1, status=2).err
    assert (either.run("changes", "--after", 4).out, either.values()) == ("", values)


def test_pruning_a_removed_source_leaves_nothing_of_its_items(either, source, site):
    either.configure(sources={"other": {"urls": [site.url("/p1")]}})
    either.once()
    assert "deleted 7 changes and 3 items" in either.run("prune", "--removed").out
    tables = contents(either.database)
    assert [len(tables[name]) for name in ("items", "standings", "readings", "bodies", "changes")] == [1] * 5


def test_history_past_keep_history_goes_and_the_present_stays(either, source, site):
    long_ago, values = format_time(time.time()), either.values()
    either.configure(**source, daemon={"keep_history": "0.2s"})
    time.sleep(0.3)
    either.once()
    assert replay(either.changes()) == {site.url(path): {"price": price} for path, price in values.items()}
    assert (either.values(), len(contents(either.database)["standings"])) == (values, 3)
    either.run("prune", "--changes-older-than", "0s")
    either.once()
    assert len(contents(either.database)["readings"]) == 3
    with freshd.open(either.database) as data, pytest.raises(freshd.FreshdError, match="keep_history"):
        data.observations(as_of=long_ago)
