import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from leastcost.data.location import Location
from leastcost.store import locks


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 4.0)
    return Location.of(tmp_path if request.param == "local" else request.getfixturevalue("s3")) / "model"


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
        "import os, sys; from leastcost.data.location import Location; from leastcost.store import locks\n"
        "with locks.lock(Location.of(sys.argv[1]), 'another'): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, str(folder / ".lock")]).returncode == -9
    assert len(folder.children()) == 1
    with locks.lock(folder / ".lock", "another"):
        pass
    assert folder.children() == []


def test_a_folder_is_claimed_once(folder):
    assert [locks.claim(folder / "v1"), locks.claim(folder / "v1")] == [True, False]
