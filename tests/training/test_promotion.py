"""The gate, on rows in memory. A champion knows the first 6,000 of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import dataset, risky
from scipy.special import expit

from leastcost.training.champion import Champion, compare_with_champion
from leastcost.training.evaluation.diagnostics import importance
from leastcost.training.evaluation.outcome import decisions_of, measure
from leastcost.training.evaluation.records import Gain
from leastcost.training.leaks import AsScored
from leastcost.training.plan import Plan
from leastcost.training.promotion import Comparison, judge
from leastcost.training.recency import Recency
from leastcost.training.selection import build
from leastcost.training.splits import split

PLAN, OLD = Plan(learner="logistic", recency=Recency(half_life=400)), 6000
FRAME, Y = risky(12_000)
FRAME["region"] = np.resize(["north", "east", "south", "west"], len(FRAME))
NONE_SCORED = AsScored()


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


def verdict(champion, new=1000, fault=lambda frame, y: (frame, y), policy="not_worse", scored=NONE_SCORED):
    rows, labels = fault(FRAME[OLD : OLD + new], Y[OLD : OLD + new])
    frame = pd.concat([FRAME[:OLD], rows], ignore_index=True)
    data, outcome, _ = measured(frame, np.append(Y[:OLD], labels))
    comparison = compare_with_champion(champion, data, frame, np.arange(len(frame)) >= OLD, PLAN, scored)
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
        (lambda frame, y: (frame, y ^ (frame["region"] == "east")), "flipped where 'region' is 'east'"),
        (
            lambda frame, y: (frame, y & (frame["region"] != "east")),
            "none is of class '1' where 'region' is 'east'",
        ),
    ],
)
def test_a_fault_in_the_new_rows_is_refused_by_name(champion, fault, cause):
    found = verdict(champion, fault=fault)
    assert not found.promoted and cause in found.reason and "models promote" in found.reason


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda frame, y: (frame.assign(x=np.nan), y), "'x' is null or unknown in 100%"),
        (other_unit, "another unit"),
    ],
)
def test_a_nulled_or_rescaled_column_is_named_and_money_decides(champion, fault, cause):
    found = verdict(champion, fault=fault)
    assert found.promoted and found.gain.high > 0 and cause in found.reason


def refunded(frame, y):
    """A new column, filled in for nine frauds in ten."""
    return frame.assign(refund=50.0 * y * (np.arange(len(y)) % 10 > 0)), y


def as_scored(rows, in_training=True):
    return AsScored((rows,), (rows.index.to_numpy() if in_training else np.full(len(rows), -1),))


@pytest.mark.parametrize(
    ("fault", "column"),
    [
        (refunded, "refund"),
        (lambda frame, y: (frame.assign(noise=frame["noise"] + 6 * y), y), "noise"),
        (lambda frame, y: (frame.assign(noise=frame["noise"].mask(y)), y), "noise"),
        (lambda frame, y: (frame.assign(region=frame["region"].mask(y, "west")), y), "region"),
    ],
)
def test_a_column_that_is_written_after_the_outcome_is_refused_by_name(champion, fault, column):
    then = FRAME[OLD : OLD + 1000].assign(refund=0.0)
    for scored in (NONE_SCORED, as_scored(then), as_scored(then, in_training=False)):
        found = verdict(champion, fault=fault, scored=scored)
        assert not found.promoted and repr(column) in found.reason and "data.exclude" in found.reason


@pytest.mark.parametrize("in_training", [True, False], ids=["the same rows", "later rows"])
def test_a_strong_column_is_promoted_once_decided_rows_have_it(champion, in_training):
    rows = slice(OLD, OLD + 1000) if in_training else slice(OLD + 1000, OLD + 2000)
    scored = as_scored(refunded(FRAME[rows], Y[rows])[0], in_training)
    found = verdict(champion, fault=refunded, scored=scored)
    assert found.promoted and found.gain.low > 0


def test_a_new_pattern_in_an_unchanged_column_is_no_leak(champion):
    found = verdict(champion, 2000, lambda frame, y: (frame, (frame["noise"] > 0.8).to_numpy()))
    assert found.promoted and found.gain.low > 0


def test_a_fault_in_one_percent_of_the_rows_is_refused(champion):
    assert not verdict(champion, 60, lambda frame, y: (frame, ~y)).promoted


def test_a_fault_in_a_column_that_does_not_matter_holds_nothing_up(champion):
    assert verdict(champion, fault=lambda frame, y: (frame.assign(noise=np.nan), y)).promoted


def test_real_drift_is_promoted(champion):
    assert verdict(
        champion, fault=lambda frame, y: (frame, risky(12_000, slope=0.9)[1][OLD : OLD + 1000])
    ).promoted
    assert verdict(champion, 6000, lambda frame, y: (frame.assign(x=-frame["x"]), y), "better").promoted


def test_a_sudden_real_change_is_promoted_at_once(champion):
    found = verdict(champion, 2000, lambda frame, y: (frame.assign(x=frame["noise"], noise=frame["x"]), y))
    assert found.promoted and "follow the challenger's forecast" in found.reason


def commoner(frame, y):
    return frame, np.random.default_rng(3).random(len(y)) < expit(1.5 * frame["x"].to_numpy() + 2)


def test_a_change_that_lasts_is_learned_but_labels_of_pure_chance_never_are(champion):
    tired = replace(champion, refusals=3)
    lasted = verdict(tired, 3000, commoner)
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
