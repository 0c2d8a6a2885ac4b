"""The gate, on rows in memory. A champion knows the first 6,000 of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import dataset, risky

from leastcost.training.champion import Champion, compare_with_champion
from leastcost.training.evaluation.diagnostics import importance
from leastcost.training.evaluation.outcome import decisions_of, measure
from leastcost.training.evaluation.records import Gain
from leastcost.training.plan import Plan
from leastcost.training.promotion import Comparison, judge
from leastcost.training.recency import Recency
from leastcost.training.selection import build
from leastcost.training.splits import split

PLAN, OLD = Plan(learner="logistic", recency=Recency(half_life=400)), 6000
FRAME, Y = risky(12_000)


def measured(frame, y):
    data = dataset(frame, y, time=np.arange(len(y), dtype=float))
    sides = split(data, frame, 0.25)
    predictor = build(sides.training, PLAN).model.predictor
    outcome = measure(sides.holdout, decisions_of(predictor, sides.holdout), None, 0)
    return data, outcome, importance(sides.holdout, predictor, 0)


@pytest.fixture(scope="module")
def champion():
    data, outcome, lost = measured(FRAME[:OLD], Y[:OLD])
    return Champion("v1", build(data, PLAN).model, outcome, lost)


def verdict(champion, new=1000, fault=lambda frame, y: (frame, y), policy="not_worse"):
    rows, labels = fault(FRAME[OLD : OLD + new], Y[OLD : OLD + new])
    frame = pd.concat([FRAME[:OLD], rows], ignore_index=True)
    data, outcome, _ = measured(frame, np.append(Y[:OLD], labels))
    comparison = compare_with_champion(champion, data, frame, np.arange(len(frame)) >= OLD, PLAN)
    return judge(policy, outcome, comparison)


def shuffled(frame, y):
    return frame, y[::-1]


def other_unit(frame, y):
    return frame.assign(x=100 * frame["x"]), y


@pytest.mark.parametrize("new", [1, 60, 1000, 6000])
def test_clean_new_rows_are_promoted_however_few(champion, new):
    assert verdict(champion, new).promoted


def test_both_decide_the_newer_half_of_the_new_rows(champion):
    found = verdict(champion, policy="better")
    assert (found.promoted, found.unseen_rows) == (False, 500) and "within noise" in found.reason


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (shuffled, "no longer follow the features"),
        (lambda frame, y: (frame, ~y), "look flipped"),
        (lambda frame, y: (frame, y & False), "100.0% are of class '0'"),
        (lambda frame, y: (frame, y | True), "0.0% are of class '0'"),
        (lambda frame, y: (frame.assign(x=np.nan), y), "'x' is null or unknown in 100%"),
        (other_unit, "another unit"),
    ],
)
def test_a_fault_in_the_new_rows_is_refused_by_name(champion, fault, cause):
    found = verdict(champion, fault=fault)
    assert not found.promoted and cause in found.reason and "models promote" in found.reason


def test_a_fault_in_one_percent_of_the_rows_is_refused(champion):
    assert not verdict(champion, 60, lambda frame, y: (frame, ~y)).promoted


def test_a_fault_in_a_column_that_does_not_matter_holds_nothing_up(champion):
    assert verdict(champion, fault=lambda frame, y: (frame.assign(noise=np.nan), y)).promoted


def test_real_drift_is_promoted(champion):
    assert verdict(champion, fault=lambda frame, y: risky(1000, seed=1, slope=0.9)).promoted
    assert verdict(champion, 6000, lambda frame, y: (frame.assign(x=-frame["x"]), y), "better").promoted


def test_a_sudden_real_change_is_promoted_at_once(champion):
    found = verdict(champion, 2000, lambda frame, y: (frame.assign(x=frame["noise"], noise=frame["x"]), y))
    assert found.promoted and "follow the challenger's forecast" in found.reason


def test_a_change_that_lasts_is_learned_but_labels_of_pure_chance_never_are(champion):
    tired = replace(champion, refusals=3)
    lasted = verdict(tired, 3000, lambda frame, y: (frame.assign(x=frame["x"] + 4), y))
    assert lasted.promoted and "has lasted" in lasted.reason
    assert not verdict(tired, 3000, shuffled).promoted


def test_a_run_of_refusals_is_counted_with_the_age_of_the_champions_data(champion):
    found = verdict(replace(champion, refusals=1), fault=shuffled)
    assert found.refusals == 2 and "outlasted 2 versions" in found.reason
    assert "1,000 before the newest row" in found.reason


def test_a_loss_beyond_noise_is_refused(champion):
    lost = Comparison("v1", unseen_rows=500, gain=Gain(money=-9, low=-15, high=-1))
    assert not judge("not_worse", champion.outcome, lost).promoted
    bolder = replace(lost, unmeasured=2.0)
    assert [judge(policy, champion.outcome, bolder).promoted for policy in ("not_worse", "better")] == [
        True,
        False,
    ]
    assert judge("not_worse", champion.outcome, replace(lost, gain=Gain(money=-9, low=-20, high=1))).promoted
