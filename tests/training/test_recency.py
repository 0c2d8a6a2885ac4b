import numpy as np
import pytest
from samples import dataset, risky

from leastcost.config.training import HalfLife
from leastcost.training.evaluation.outcome import decisions_of
from leastcost.training.plan import Plan
from leastcost.training.recency import Recency
from leastcost.training.selection import build, with_recency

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
    assert next_cost(*risky(ROWS), "auto") == next_cost(*risky(ROWS), "none")


def test_a_configured_half_life_halves_the_weights():
    data = dataset(*risky(ROWS), time=TIME, calendar=True)
    (plan,), words = with_recency(data, [Plan()], HalfLife(half_life="100w"))
    weights = plan.recency.weights(TIME)
    assert weights[-1] / weights[-701] == pytest.approx(2) and weights.mean() == pytest.approx(1)
    assert words == "weights that halve every 700 days (as configured)"


def test_the_newest_period_is_the_one_that_new_rows_get():
    periods = Recency(trend=True).periods(TIME)
    assert periods[-1] == 0 and len(np.unique(periods)) == 16 and (np.diff(periods) >= 0).all()
