import pandas as pd
import pytest
from lender import loans

from leastcost.io.parquet import DataFile
from leastcost.report.findings import describe

pytestmark = pytest.mark.slow


def decide(watcher, numbers, rows=40, shift=0.0):
    frames = [loans(rows, seed=1 + number, first_id=1000 * number) for number in numbers]
    for number, frame in zip(numbers, frames, strict=True):
        watcher.decide(frame.assign(debt=frame["debt"] + shift), f"{number:03}")
    return pd.concat(frames)


def test_drift_that_no_small_batch_shows_is_found_in_their_pool_and_announced_once(watcher):
    decide(watcher, range(50), rows=20, shift=0.35)
    (alarm,) = watcher.monitor().alarms
    (drift,) = (finding for finding in alarm.breaches if finding.topic == "drift")
    assert describe(drift).startswith('Drift in "debt", over 50 batches: ')
    decide(watcher, range(50, 52), rows=20, shift=0.35)
    later = watcher.monitor()
    assert later.breached and not later.alarms


def test_batches_of_earlier_runs_are_pooled_too(watcher):
    alarms = []
    for number in range(20):
        decide(watcher, [number], shift=0.35)
        alarms += watcher.monitor().alarms
    assert alarms and all(finding.batches > 1 for finding in alarms[0].breaches)


def test_labels_of_small_batches_are_pooled(watcher):
    frame = decide(watcher, range(40), rows=25)
    worse = frame.assign(defaulted=frame["defaulted"].mask(frame.index % 5 == 0, "yes"))
    breaches = [finding for batch in watcher.monitor(labels=worse).batches for finding in batch.breaches]
    assert ("calibration", "yes", True) in [(each.topic, each.subject, each.batches > 1) for each in breaches]


def test_false_alarms_holds_for_a_run_of_many_batches(watcher):
    """Tested alone at this level, some of these batches do breach."""
    labels, keys = decide(watcher, range(50)), {"monitor": {"false_alarms": 0.3}}
    assert not watcher.monitor(labels=labels, **keys).breached
    assert any(watcher.monitor(f"out/{number:03}", labels, **keys).breached for number in range(50))


def test_each_file_of_labels_is_read_once_however_many_batches_there_are(watcher, monkeypatch):
    frame = decide(watcher, range(12))
    for number in range(12):
        watcher.write(f"late/{number}.parquet", frame[40 * number :][:30])
    read, batches = [], DataFile.batches
    monkeypatch.setattr(DataFile, "batches", lambda file, *rest: read.append(file) or batches(file, *rest))
    assert watcher.monitor_paths(watcher / "out", watcher / "late").money.rows == 360
    # Once for the index and once for the join, each after a look at one file for a column of dates.
    assert sum(file.location.parent.name == "late" for file in read) == 2 * (12 + 1)
