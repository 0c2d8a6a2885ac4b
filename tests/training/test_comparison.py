import numpy as np
import pandas as pd
import pytest
from scipy.stats import bootstrap

from leastcost import Costs
from leastcost.data.features import Features
from leastcost.learners.metacost.ensemble import Resampling
from leastcost.training import comparison, fitting
from leastcost.training.money import gain
from leastcost.training.plan import STRATEGIES, Plan
from leastcost.training.rows import Rows

PLANS = Plan(learner="logistic", resampling=Resampling(5)).candidates(STRATEGIES)


@pytest.fixture(scope="module")
def rows():
    y = (np.arange(1000) % 10 == 0).astype(int)
    frame = pd.DataFrame({"x": y + np.random.default_rng(0).normal(size=1000)})
    table, features = Costs([[0, 10], [1, 0]]).resolve(["0", "1"], [900, 100]), Features.fit(frame, [])
    return Rows(features, table, features.transform(frame), y, table.array(frame), np.ones(2))


def missing(rows, positives):
    """Right answers, but for so many of the rare class."""
    return np.where(np.cumsum(rows.y) <= positives, 0, rows.y)


def test_the_interval_is_that_of_a_plain_paired_bootstrap():
    ours, theirs = np.random.default_rng(0).exponential([[1.0], [1.2]], (2, 2000))
    plain = bootstrap((theirs - ours,), np.sum, n_resamples=2000, method="percentile", rng=0)
    found = gain(ours, theirs)
    assert (found.low, found.high) == pytest.approx(tuple(plain.confidence_interval), abs=15)


def test_rows_of_one_group_count_as_one_piece_of_evidence():
    saved, groups = np.repeat([3.0, -1, 2, -2, 1], 100), np.repeat(np.arange(5), 100)
    assert gain(0 * saved, saved, groups).low < 0 < gain(0 * saved, saved).low


@pytest.mark.parametrize(
    ("misses", "allowed", "chosen"),
    [((30, 28, 29), True, 0), ((30, 10, 29), False, 1), ((30, 30, 0), False, 0), ((30, 10, 0), True, 2)],
)
def test_the_default_stays_unless_an_allowed_candidate_wins_beyond_noise(rows, misses, allowed, chosen):
    choice = comparison.choose(rows, PLANS, [missing(rows, count) for count in misses], allowed)
    assert choice.position == chosen
    assert [candidate.cost for candidate in choice.candidates] == [10 * count for count in misses]


def test_case_14_all_strategies_are_compared_on_the_same_splits(rows, monkeypatch):
    used, folds = [], Rows.folds
    monkeypatch.setattr(Rows, "folds", lambda self, seed: used.append(folds(self, seed)) or used[-1])
    for plan in PLANS[:2]:
        fitting.fit(rows, plan, comparison.guide(rows, plan))
    comparison.answers_out_of_fold(rows, PLANS[2])
    assert len(used) == 3 and all(np.array_equal(each, used[0]) for each in used)
