from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import dataset, risky
from scipy.special import expit

from leastcost.config.training import HalfLife
from leastcost.training.evaluation.outcome import decisions_of
from leastcost.training.plan import Plan
from leastcost.training.recency import Recency
from leastcost.training.selection import build, with_recency

pytestmark = pytest.mark.slow

ROWS = 6000
TIME = np.arange(ROWS, dtype=float)


def next_cost(frame, y, setting, learner="boosting"):
    """Of later rows, which have no time."""
    data = dataset(frame, y, time=TIME)
    (plan,), _ = with_recency(data, [Plan(learner=learner)], setting)
    later = dataset(*risky(20_000, seed=9))
    return later.evidence.cost(decisions_of(build(data, plan).model.predictor, later).actions).sum()


@pytest.mark.parametrize("learner", ["boosting", "logistic"])
def test_the_default_follows_drift(learner):
    frame, y = risky(ROWS)
    frame.loc[: ROWS * 0.6, "x"] *= -1
    assert next_cost(frame, y, "auto", learner) < 0.85 * next_cost(frame, y, "none", learner)


def test_the_default_loses_nothing_without_drift():
    assert next_cost(*risky(ROWS), "auto") == pytest.approx(next_cost(*risky(ROWS), "none"), rel=0.01)


@pytest.mark.parametrize("shift", [-2, 0, 2])
def test_the_newest_few_labels_move_the_base_rate(shift):
    frame, _ = risky(ROWS)
    odds = 1.5 * frame["x"].to_numpy() - 1.5
    y = np.random.default_rng(1).random(ROWS) < expit(odds + shift * (TIME >= ROWS - 300))
    data = dataset(frame, y, time=TIME)
    (plan,), words = with_recency(data, [Plan(learner="logistic")], "auto")
    forecast = build(data, plan).model.probabilities(frame)[:, 1]
    assert forecast.mean() == pytest.approx(expit(odds + shift).mean(), abs=0.06) and "base rate" in words


def test_a_few_explored_rows_overturn_a_base_rate():
    frame, _ = risky(ROWS)
    y = np.random.default_rng(1).random(ROWS) < np.where(TIME < 4000, 0.04, 0.5)
    propensity = np.where(TIME < 3000, 1, 0.02)
    hidden = np.random.default_rng(2).random(ROWS) >= propensity
    data = dataset(frame, y, time=TIME).hiding(hidden, propensity).labelled
    forecast = build(data, Plan(learner="logistic", recency=Recency(base_rate=True))).model.probabilities(
        frame
    )
    assert 0.35 < forecast[:, 1].mean() < 0.65


def test_a_configured_half_life_halves_the_weights():
    data = dataset(*risky(ROWS), time=TIME, calendar=True)
    (plan,), words = with_recency(data, [Plan()], HalfLife(half_life="100w"))
    weights = plan.recency.weights(TIME)
    assert weights[-1] / weights[-701] == pytest.approx(2) and weights.mean() == pytest.approx(1)
    assert words == "weights that halve every 700 days (as configured)"


def test_the_newest_period_is_the_one_that_new_rows_get():
    periods = Recency(trend=True).periods(TIME)
    assert periods[-1] == 0 and len(np.unique(periods)) == 16 and (np.diff(periods) >= 0).all()


@pytest.mark.parametrize("neighbours_alike", [True, False])
def test_folds_are_stretches_of_time_only_where_random_ones_reward_recall(neighbours_alike):
    random, day = np.random.default_rng(0), np.arange(ROWS) // 40
    frame, _ = risky(ROWS)
    frame["noise"] = random.normal(size=day.max() + 1)[day]
    luck = random.normal(scale=3, size=day.max() + 1)[day] * neighbours_alike
    data = dataset(frame, random.random(ROWS) < expit(frame["x"] + luck - 1), time=TIME)
    (plan,), words = with_recency(data, [Plan()], "none")
    assert plan.recency.blocked == ("stretches of time" in words) == neighbours_alike


def test_a_terminals_later_frauds_do_not_flatter_the_model():
    """Each terminal is compromised for 30 days, some only after the last row, and a label takes ten."""
    random, day = np.random.default_rng(0), np.arange(12_000) // 100
    start = random.integers(-30, 300, size=600)
    terminal = random.integers(600, size=len(day))
    y = (start[terminal] <= day) & (day < start[terminal] + 30)
    frame, past = pd.DataFrame({"terminal": terminal.astype(str)}), day < 90
    data = dataset(frame[past], y[past], time=day[past] * 1.0, maturity=10.0)
    (plan,), words = with_recency(data, [Plan(learner="boosting")], "auto")

    def expected_over_paid(plan):
        """In Brier score."""
        p = build(data, plan).model.probabilities(frame[day >= 100])[:, 1]
        return np.mean(p * (1 - p)) / np.mean((p - y[day >= 100]) ** 2)

    at_random = replace(plan, recency=replace(plan.recency, ordered=False, blocked=False))
    assert expected_over_paid(plan) == pytest.approx(1, abs=0.2) and "earlier, mature rows" in words
    assert expected_over_paid(at_random) < 0.8
