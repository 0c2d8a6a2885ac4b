import numpy as np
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
