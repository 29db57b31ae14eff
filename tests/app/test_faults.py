"""The daemon carries on, or exits with the cause. It never loses a committed change."""

import os
import random
import resource
import socket
import sqlite3
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from tests.harness.feed import replay
from tests.harness.project import PRICE
from tests.harness.site import product
from tests.harness.tools import eventually, tool


@pytest.fixture
def busy(project, site):
    """Every page's price rises at every request."""
    prices = count(1)
    site.pages.update(dict.fromkeys(site.stock(10), lambda request: product(request.path, next(prices))))
    project.configure(urls=list(map(site.url, site.pages)), fields=PRICE, tiers={"daily": {"max_age": "0.4s"}})
    return project


def grows(project):
    before = len(project.changes())
    return eventually(lambda: project.changes()[before:])


def assert_whole(project):
    with closing(sqlite3.connect(project.database)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    exported = {it["url"]: {"price": it["value"]} for it in project.export() if it["value"]}
    assert replay(project.changes()) == exported


def test_kills_at_random_moments(busy):
    chance = random.Random(0)
    for _ in range(4):
        daemon = busy.start()
        grows(busy)
        time.sleep(chance.random() / 3)
        seen = busy.changes()
        daemon.kill()
        assert busy.changes()[: len(seen)] == seen
        assert_whole(busy)


def test_a_full_disk_stops_it_with_the_cause(busy):
    busy.once()
    daemon = busy.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)))
    assert daemon.process.wait(60) == 1
    assert "free space" in daemon.log.read_text()
    assert_whole(busy)
    busy.once()


def test_a_lock_is_waited_out_and_starves_the_watchdog(busy, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("n") / "s")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        daemon = busy.start(env={"NOTIFY_SOCKET": path, "WATCHDOG_USEC": "400000"})
        with closing(sqlite3.connect(busy.database, timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            systemd.settimeout(1)
            with pytest.raises(TimeoutError):
                for _ in range(300):
                    systemd.recv(99)
            eventually(lambda: daemon.logged("waiting for the database"))
        grows(busy)
        systemd.settimeout(30)
        assert systemd.recv(99) == b"WATCHDOG=1"


def test_a_damaged_database_stops_it_with_the_cause(busy):
    busy.once()
    path = Path(busy.database)
    data = path.read_bytes()
    path.write_bytes(data[:16384] + b"\x55" * (len(data) - 16384))
    assert "restore a backup" in busy.once(status=1).err


def test_a_read_only_database_stops_it_with_the_cause(busy):
    busy.once()
    Path(busy.database).chmod(0o444)
    as_anyone = [tool("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    daemon = busy.start(wait=False, prefix=as_anyone)
    assert daemon.process.wait(60) == 1
    assert "check the permissions" in daemon.log.read_text()
