"""What the log keeps, and where."""

import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from lender import TIMED, days, loans, paid_by_hand

from leastcost import StoreError, load_model
from leastcost.config import load_config
from leastcost.decision_log import sample, writer
from leastcost.decision_log.access import read_log

DAY = days(30, 1).assign(sex=["woman", "man"] * 100, note="unused", secret=1)
DATA = TIMED | {"segments": ["sex"], "exclude": ["at", "secret"]}


def logged(lender):
    log = read_log(load_config(lender.path))
    return log, pa.concat_tables(log.tables(log.head.files)).to_pandas()


def test_a_decision_has_its_time_costs_segment_label_propensity_and_price(queue):
    keys = {"capacity": {"review": 20}, "capacity_per": "day", "reveals": ["approve"], "explore": "5%"}
    queue.configure(data=DATA, **keys)
    summary = queue.score(queue.write("day.parquet", DAY))
    _, rows = logged(queue)
    assert rows["time"].to_numpy() == pytest.approx((DAY["at"] - pd.Timestamp(0)) / pd.Timedelta("1D"))
    assert rows[["formula 0", "formula 1"]].to_numpy() == pytest.approx(np.outer(DAY["amount"], [0.75, 0.2]))
    assert rows["segment sex"].tolist() == DAY["sex"].tolist()
    assert rows["label"].tolist() == DAY["defaulted"].tolist()
    assert rows["propensity"].tolist() == queue.read()["propensity"].tolist()
    assert set(rows["price review"]) == {summary.capacity["review"].one_more_saves}


def test_a_segment_is_in_no_file_of_the_output(lender):
    lender.configure(data=DATA, capacity={"review": 20})
    lender.score(lender.write("day.parquet", DAY), "reviewers/day")
    files = [file for file in (lender.folder / "reviewers").rglob("*") if file.is_file()]
    assert files and not any(b"woman" in file.read_bytes() or b"sex" in file.read_bytes() for file in files)


def test_the_sample_is_bounded_and_has_every_column_that_is_not_excluded(lender, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 30)
    lender.configure(data=DATA)
    lender.score(lender.write("day.parquet", DAY))
    log, _ = logged(lender)
    drawn = log.sample(log.head.batches[1]).drop_columns([sample.SAMPLE_ID, sample.SAMPLE_KEY]).to_pandas()
    assert list(drawn) == list(DAY.drop(columns=["at", "secret"]))
    assert len(drawn) == len(drawn.merge(DAY)) == 30


def test_decide_writes_nothing_without_a_shared_limit(lender):
    load_model(lender.path).decide(loans(5))
    assert not (lender.folder / "store/loans/log").exists()


def test_a_batch_is_in_the_log_if_its_run_died_right_after_the_output_was_whole(lender, monkeypatch):
    lender.score(lender.write("a.parquet", loans(10, first_id=0)), "a")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(writer, "save", lambda *_: 1 / 0)
        lender.score(file := lender.write("b.parquet", loans(20)), "b")
    assert len(logged(lender)[1]) == 30
    assert lender.score(file, "c").repeated == 20


def test_a_damaged_log_is_named_and_one_that_is_deleted_is_rebuilt(lender):
    lender.score(lender.write("batch.parquet", frame := loans(300)))
    (lender.folder / "store/loans/log/head.json").write_text("{")
    with pytest.raises(StoreError, match=r"head\.json is damaged.*rebuilt from the outputs"):
        lender.account(frame)
    shutil.rmtree(lender / "store/loans/log")
    assert lender.account(frame).money.realised == pytest.approx(paid_by_hand(frame, lender.read()))
