"""`capacity_per`: one limit for all the batches of a period."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from lender import CONFIG, Lender, days, loans, reviews

from leastcost import ConfigError, LeastcostWarning, load_model
from leastcost.config import load_config
from leastcost.flows import train
from leastcost.scoring.explanation import explain

KEYS = {"data": CONFIG["data"] | {"time": "at"}, "capacity": {"review": 10}, "capacity_per": "day"}


def in_batches(frame, rows):
    return [frame[start : start + rows] for start in range(0, len(frame), rows)]


@pytest.fixture(scope="module")
def lender(tmp_path_factory, prefect_ui):
    lender = Lender(tmp_path_factory.mktemp("queue"))
    lender.configure(**KEYS, recency="none")
    lender.write("training.parquet", days(0, 20, seed=0))
    train(str(lender.path))
    return lender


def test_a_days_batches_share_the_limit_and_come_near_the_best_in_hindsight(lender):
    decider, got, best = load_model(lender.path), 0, 0
    for day in in_batches(days(30, 8), 200):
        decided = pd.concat(map(decider.decide, in_batches(day, 20)))
        gain = decided[["cost_approve", "cost_decline"]].min(axis=1) - decided["cost_review"]
        assert reviews(decided) <= 10
        got, best = got + gain[decided["decision"] == "review"].sum(), best + gain.nlargest(10).sum()
    assert got > 0.93 * best


def test_runs_at_once_never_exceed_it_even_in_a_flood(lender):
    flood = days(40, 1).assign(debt=0.8, amount=1000.0)
    with ThreadPoolExecutor(4) as pool:
        files = [lender.write(f"{at}.parquet", rows) for at, rows in enumerate(in_batches(flood, 25))]
        assert (
            sum(each.actions["review"] for each in pool.map(lambda f: lender.score(f, f"{f}.out"), files))
            == 10
        )


def test_rows_that_are_decided_again_keep_their_slots_and_each_day_has_its_own(lender):
    decider, frame = load_model(lender.path), days(50, 2)
    first = decider.decide(frame)
    assert (reviews(first[:200]), reviews(first[200:])) == (10, 10)
    pd.testing.assert_frame_equal(decider.decide(frame), first)
    assert reviews(decider.decide(frame[:100].assign(loan_id=-np.arange(100)))) == 0


def test_the_gate_compares_under_the_limit_with_new_days_and_with_none(project):
    project.configure(**KEYS, recency="none")
    project.write("training.parquet", days(0, 8, seed=0))
    train(str(project.path))
    assert train(str(project.path), force=True).promoted
    project.write("training.parquet", pd.concat([days(0, 8, seed=0), days(8, 4)]))
    assert "On 400 rows that neither saw" in train(str(project.path)).reason


def test_a_row_with_no_time_is_left_undecided(lender):
    frame = days(60, 1)[:2].assign(at=[pd.NaT, pd.Timestamp("2026-04-01")])
    assert load_model(lender.path).decide(frame)["problem"][0] == "'at' is null, and `capacity_per` needs it"


def test_a_version_from_before_the_key_is_refused_and_a_limit_that_rounds_to_nothing_is_warned_of(tmp_path):
    lender = Lender(tmp_path)
    lender.train(capacity={"review": "2%"})
    with pytest.warns(LeastcostWarning, match="set `capacity_per`"):
        load_model(lender.path).decide(loans(1))
    lender.configure(**KEYS)
    with pytest.raises(ConfigError, match="Train again"):
        load_model(lender.path)


def test_explain_uses_the_price_of_the_rows_own_day(lender):
    frame = days(70, 2)
    frame.loc[200:, "amount"] *= 10
    lender.score(lender.write("two.parquet", frame), "two")
    decided = lender.read("two")
    for _, row in decided[decided["decision"] == "review"].iloc[[0, 1, -1]].iterrows():
        found = explain(load_config(lender.path), lender / "two", str(row["loan_id"]))
        assert found.slot_prices["review"] <= min(row["cost_approve"], row["cost_decline"]) - 40
        assert found.flips and "review" not in {flip.action for flip in found.flips}
