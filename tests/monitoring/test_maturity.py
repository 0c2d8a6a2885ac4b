import json

import numpy as np
import pandas as pd
import pytest
from lender import CONFIG, loans

DATA = CONFIG["data"] | {"time": "at", "outcomes": "late", "maturity": "30d"}


def month(start, first_id=0):
    """Ten loans a day for 20 days."""
    days = pd.to_timedelta(np.arange(200) // 10, "D")
    return loans(200, first_id=first_id).assign(at=pd.Timestamp(start) + days)


@pytest.fixture
def january(watcher):
    frame = month("2026-01-01")
    watcher.configure(data=DATA)
    watcher.decide(frame, "january")
    watcher.write("late/a.parquet", frame[["loan_id", "defaulted"]])
    return frame


def test_young_labels_are_counted_and_judged_once_later_rows_arrive(watcher, january):
    (first,) = watcher.monitor(data=DATA).batches
    assert (first.labels.young, first.labels.matched, first.labels.money) == (200, 0, None)
    assert "rows after 2025-12-21 are too young" in " ".join(first.warnings)
    assert watcher.monitor(data=DATA).skipped == 1

    watcher.write("training.parquet", month("2026-01-16", 1000))
    (second,) = watcher.monitor(data=DATA).batches
    assert (second.labels.young, second.labels.matched, second.labels.money.rows) == (150, 50, 50)
    assert watcher.monitor(data=DATA).skipped == 1

    watcher.decide(month("2026-03-01", 2000), "march")
    third, march = watcher.monitor(data=DATA).batches
    assert (third.labels.young, third.labels.matched, march.labels.missing) == (0, 200, 200)
    assert watcher.monitor(data=DATA).skipped == 2


def test_the_monitor_section_overrides_the_outcomes_and_the_maturity(watcher, january):
    watcher.write("other.parquet", january[:7])
    assert watcher.monitor(data=DATA).batches[0].labels.young == 200
    assert watcher.monitor(data=DATA, monitor={"maturity": 0}).batches[0].labels.matched == 200
    keys = {"labels": "other.parquet", "maturity": "1d"}
    assert watcher.monitor("out/january", data=DATA, monitor=keys).batches[0].labels.matched == 7


def test_times_that_the_input_lacked_come_from_the_training_rows(watcher):
    january = month("2026-01-01")
    watcher.decide(january.drop(columns="at"), "january")
    watcher.write("late/a.parquet", january[["loan_id", "defaulted"]])
    result = watcher.monitor("out/january", data=DATA)
    assert result.batches[0].labels.matched == 200
    assert "whatever their age" in result.warnings[0]
    watcher.write("training.parquet", january[50:])
    (batch,) = watcher.monitor("out/january", data=DATA).batches
    assert (batch.labels.young, batch.labels.matched) == (150, 50)
    assert "50 labelled rows are judged whatever their age" in " ".join(batch.warnings)


def test_a_record_without_times_still_opens(watcher, january):
    watcher.monitor(data=DATA)
    (file,) = (watcher.folder / "store/loans/monitored").iterdir()
    record = json.loads(file.read_text())
    file.write_text(json.dumps({key: record[key] for key in ("format", "labels", "announced")}))
    assert watcher.monitor(data=DATA).batches[0].labels.young == 200


def test_costs_that_compare_text_are_scored_and_monitored(watcher):
    frame = loans(200)
    frame.loc[0, "region"] = None
    costs = {"approve": {"no": 0, "yes": 'where(region == "east", 9, 4)'}, "decline": {"no": 99, "yes": 99}}
    batch = watcher.examine(frame, frame[["loan_id", "defaulted"]], costs=costs)
    assert watcher.read("out/day")["problem"][0] == "'region' is null, and a cost needs it"
    lost = frame[1:].query("defaulted == 'yes'")
    assert batch.labels.money.realised == np.where(lost["region"] == "east", 9, 4).sum()
