"""`uv run pytest tests/faults/test_kills.py --kills 50` tries more moments."""

import random
import shutil
from concurrent.futures.process import BrokenProcessPool

import pandas as pd
import pytest
from faults.child import apart, run, run_on_a_full_disk, run_until
from lender import CONFIG, Lender, dated, loans

from leastcost import StoreError, load_model

COMMANDS = ("train", "score", "promote", "backtest", "prune")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("kills")))


@pytest.fixture(scope="module")
def original(tmp_path_factory, prefect_ui):
    lender = Lender(tmp_path_factory.mktemp("original"))
    lender.write("timed.parquet", dated(1200))
    lender.configure(data=CONFIG["data"] | {"path": "timed.parquet", "time": "day"}, recency="none")
    lender.path.rename(lender.folder / "timed.yaml")
    first = lender.train()
    for name in ("v2", "v3"):
        shutil.copytree(first.location.path, (first.location.parent / name).path)
    lender.write("training.parquet", loans(1200, seed=0, first_id=0))
    lender.write("batch.parquet", loans(300), row_group_size=100)
    run("train", lender.folder)
    lender.write("training.parquet", loans(1200, seed=3, first_id=5000))
    return lender.folder


@pytest.fixture(scope="module")
def moments(original, tmp_path_factory):
    def count(command):
        folder = shutil.copytree(original, tmp_path_factory.mktemp(command) / "copy")
        return apart(run_until, None, command, folder)

    return {command: count(command).result() for command in COMMANDS}


@pytest.fixture
def lender(original, tmp_path):
    return Lender(shutil.copytree(original, tmp_path / "copy"))


def assert_nothing_is_lost_and_a_rerun_finishes(lender, command):
    expected = load_model(lender.path).decide(loans(300))
    if (lender.folder / "out").exists():
        pd.testing.assert_frame_equal(lender.read(), expected)
    for version in lender.store.versions():
        version.verify()

    result = apart(run, command, lender.folder).result()
    if command == "score":
        pd.testing.assert_frame_equal(lender.read(), expected)
    elif command == "train":
        assert len(lender.store.versions()) == 5 and result.promoted
    elif command == "backtest":
        assert len(result.steps) == 2 and len(lender.store.versions()) == 4
    elif command == "prune":
        assert sorted(path.name for path in lender.folder.glob("store/loans/versions/*")) == ["v1", "v4"]
    else:
        assert lender.store.current().name == "v1"


def test_sigkill_at_any_moment_loses_nothing(lender, moments, seed):
    command = COMMANDS[seed % len(COMMANDS)]
    # Writing comes late in a run, so late moments are drawn more often.
    moment = round(moments[command] * random.Random(seed).random() ** 0.5)
    with pytest.raises(BrokenProcessPool):
        apart(run_until, moment, command, lender.folder).result()
    assert_nothing_is_lost_and_a_rerun_finishes(lender, command)


@pytest.mark.parametrize(("command", "room"), [("train", 60_000), ("score", 3000), ("promote", 10)])
def test_a_full_disk_is_a_clear_error_and_loses_nothing(lender, command, room):
    with pytest.raises(StoreError, match="File too large"):
        apart(run_on_a_full_disk, room, command, lender.folder).result()
    assert lender.store.current().name == "v4"
    assert_nothing_is_lost_and_a_rerun_finishes(lender, command)


def test_two_trainings_at_once_make_one_version(lender):
    results = [future.result() for future in [apart(run, "train", lender.folder) for _ in range(2)]]
    assert sorted((result.version, result.unchanged) for result in results) == [("v5", False), ("v5", True)]


def test_a_batch_keeps_one_version_while_others_are_promoted(lender):
    lender.write("batch.parquet", loans(2000), row_group_size=100)
    scoring, store, swaps = apart(run, "score", lender.folder), lender.store, 0
    while not scoring.done():
        swaps += 1
        store.promote(f"v{1 + 3 * (swaps % 2)}", "By hand.")
    expected = load_model(lender.path, scoring.result().version).decide(loans(2000))
    pd.testing.assert_frame_equal(lender.read(), expected)
    assert swaps > 2
