from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import dataset, risky

from leastcost.learners.metacost.draws import Resampling
from leastcost.learners.trees.xgboost_trees import BoosterTrainer
from leastcost.training import fit, selection
from leastcost.training.fit import Trial
from leastcost.training.plan import Plan
from leastcost.training.selection import build, candidates, choose, select, try_on_folds
from leastcost.training.strategies import weights

PLAN = Plan(learner="logistic", resampling=Resampling(5), n_jobs=1)
PLANS = candidates(PLAN, ["metacost", "weights", "plain"])


@pytest.fixture(scope="module")
def data():
    y = np.arange(1000) % 10 == 0
    return dataset(pd.DataFrame({"x": y + np.random.default_rng(0).normal(size=1000)}), y)


def missing(data, positives):
    """Right answers, but for so many of the rare class."""
    return Trial(np.where(np.cumsum(data.y) <= positives, 0, data.y))


@pytest.mark.parametrize(
    ("misses", "allowed", "chosen"),
    [((30, 28, 29), True, 0), ((30, 10, 29), False, 1), ((30, 30, 0), False, 0), ((30, 10, 0), True, 2)],
)
def test_the_default_stays_unless_an_allowed_candidate_wins_beyond_noise(data, misses, allowed, chosen):
    found = choose(data, PLANS, [missing(data, count) for count in misses], allowed)
    assert found.plan == PLANS[chosen]
    assert [candidate.cost for candidate in found.candidates] == [10 * count for count in misses]


@pytest.mark.parametrize(("allowed", "rows"), [(False, 200), (True, 800)])
def test_metacost_is_tried_on_samples_only_where_it_cannot_be_chosen(data, monkeypatch, allowed, rows):
    sizes, fit_ = [], fit.fit
    monkeypatch.setattr(selection, "_sample_size", lambda _: 200)
    monkeypatch.setattr(fit, "fit", lambda seen, *rest: sizes.append(len(seen)) or fit_(seen, *rest))
    _, found = select(data, [PLANS[0], PLANS[2]], allow_without_probabilities=allowed)
    assert sizes == pytest.approx([rows] * 5, rel=0.15)
    assert ("samples of only about 200 rows" in found.candidates[1].note) != allowed


def test_all_strategies_are_compared_on_the_same_folds(data, monkeypatch):
    used, folds = [], fit.make_folds
    monkeypatch.setattr(fit, "make_folds", lambda *a, **k: used.append(folds(*a, **k)) or used[-1])
    select(data, PLANS)
    assert len(used) == 3 and all(np.array_equal(each, used[0]) for each in used)


@pytest.mark.parametrize("decide", ["minimum_cost", "predict"])
def test_columns_selected_from_noise_save_nothing_out_of_fold(decide):
    random = np.random.default_rng(0)
    data = dataset(pd.DataFrame(random.normal(size=(400, 600))), np.arange(400) % 2, [[0, 1], [1, 0]])
    plan = replace(PLAN, select="linear_svc", decide=decide)
    trial = build(data, plan) if plan.has_probabilities else try_on_folds(data, plan)
    assert (
        abs(1 - data.evidence.cost(trial.out_of_fold).sum() / data.evidence.cost(data.baseline).sum()) < 0.15
    )


def test_weights_are_tuned_without_the_rows_that_judge_them(monkeypatch):
    sizes, search = [], weights.class_weights
    monkeypatch.setattr(
        weights, "class_weights", lambda kind, y, *a: sizes.append(len(y)) or search(kind, y, *a)
    )
    _, selection = select(
        dataset(*risky(100)), candidates(replace(PLAN, weights="tuned"), ["plain", "weights"])
    )
    assert selection.plan.strategy == "plain" and sizes == [80] * 5


@pytest.mark.parametrize(
    "settings",
    [{}, {"strategy": "metacost"}, {"strategy": "metacost", "resampling": Resampling(2, fast=False)}],
    ids=["cost-blind", "MetaCost", "exact MetaCost"],
)
def test_a_group_stays_on_one_side_of_the_early_stopping_split(settings, monkeypatch):
    groups, splits, cross_fit = np.arange(600) // 6, [], BoosterTrainer.cross_fit

    def spy(self, X, y, weights, held, *more):
        first = (X(held[0]) if callable(X) else X)[:, 0]
        splits.extend((first[mask], first[~mask]) for mask in held)
        return cross_fit(self, X, y, weights, held, *more)

    monkeypatch.setattr(BoosterTrainer, "cross_fit", spy)
    data = dataset(pd.DataFrame({"group": groups}), groups % 3 == 0, [[0, 2], [1, 0]], groups=groups)
    build(data, replace(PLAN, **{"learner": "boosting", "decide": "predict", **settings}))
    assert splits and not any(set(test) & set(train) for test, train in splits)
