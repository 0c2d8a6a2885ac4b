import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from leastcost.errors import StoreError
from leastcost.io import locks
from leastcost.io.location import Location
from leastcost.store.promotions import PromotionLog


@pytest.fixture
def folder(anywhere, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 4.0)
    return anywhere / "model"


def test_holders_take_turns_and_leave_nothing_behind(folder):
    events = []

    def hold(number):
        with locks.lock(folder / ".lock", "another"):
            events.append(number)
            time.sleep(0.05)
            events.append(number)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(hold, range(3)))
    assert events[::2] == events[1::2]
    assert sorted(events[::2]) == [0, 1, 2]
    assert folder.children() == []


def test_the_lock_of_a_killed_process_is_taken_over(folder):
    script = (
        "import os, sys; from leastcost.io.location import Location; from leastcost.io import locks\n"
        "with locks.lock(Location.of(sys.argv[1]), 'another'): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, str(folder / ".lock")]).returncode == -9
    assert len(folder.children()) == 1
    with locks.lock(folder / ".lock", "another"):
        pass
    assert folder.children() == []


def test_a_folder_is_claimed_once(folder):
    assert [locks.claim(folder / "v1"), locks.claim(folder / "v1")] == [True, False]


def test_a_run_whose_lease_ran_out_commits_nothing(s3, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.2)
    log, write = PromotionLog(Location.of(s3) / "promotions"), Location.write_bytes

    def cut_off(*_):
        raise StoreError("no network")

    with locks.lock(Location.of(s3) / ".lock", "another"):
        time.sleep(1)
        log.append("promote", "v1", "The lease is renewed.")
        monkeypatch.setattr(Location, "write_bytes", cut_off)
        time.sleep(1)
        monkeypatch.setattr(Location, "write_bytes", write)
        time.sleep(0.3)
        with pytest.raises(StoreError, match="stopped before it committed"):
            log.append("promote", "v2", "It is not.")
    assert log.latest().version == "v1"


def test_a_listing_that_outlasts_the_lease_gives_no_lock(s3, monkeypatch):
    entries = Location.entries
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.3)
    monkeypatch.setattr(Location, "entries", lambda place: [entries(place), time.sleep(0.4)][0])
    with pytest.raises(StoreError, match="took too long"), locks.lock(Location.of(s3) / ".lock", "another"):
        pass
