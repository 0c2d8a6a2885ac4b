"""Honest probabilities: folds, calibration, undoing weights, and priors."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from leastcost import Costs
from leastcost.learners.calibration import Calibrator
from leastcost.learners.cross_fitting import cross_fit
from leastcost.learners.folds import make_folds
from leastcost.learners.predictor import Predictor
from leastcost.learners.trees.boosting import Boosting
from leastcost.store import plain
from leastcost.training.dataset import Dataset
from leastcost.training.plan import Plan
from leastcost.training.selection import build


def sample(count, offset, seed=0):
    """Rows, labels and the true probability of class 1."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=count), "amount": rng.lognormal(0, 1, count)})
    truth = expit(1.5 * frame["x"].to_numpy() + offset)
    return frame, (rng.random(count) < truth).astype(int), truth


def stored(frame, y, costs, ratio=(1, 1), **plan):
    """The rows, and their predictor as it comes back from the store's files."""
    rows = Dataset.of(frame, y, Costs(costs).resolve("01", np.bincount(y)), prior_ratio=np.array(ratio))
    plan = Plan(**{"learner": "logistic", "n_jobs": 1, **plan})
    files = plain.to_files(build(rows, plan).model.predictor.dump())
    return rows, Predictor.load(plain.from_files(files[plain.TREE], files[plain.ARRAYS]))


def test_folds_spread_each_class_evenly_however_small():
    y = np.repeat([0, 1, 2], [93, 5, 2])
    table = pd.crosstab(y, make_folds(y))
    assert (table.max(axis=1) - table.min(axis=1)).tolist() == [1, 0, 1]


def test_folds_keep_a_group_together():
    groups = np.arange(100) // 4
    folds = make_folds(np.arange(100) % 7 == 0, groups)
    assert pd.Series(folds).groupby(groups).nunique().max() == 1
    assert np.bincount(folds).tolist() == [20] * 5


def test_calibration_recovers_probabilities_from_overconfident_shifted_scores():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.ones(3), 5000)
    y = rng.multinomial(1, truth).argmax(axis=1)
    scores = truth**3 * np.exp([2, 0, -1])
    _, calibrated = Calibrator.fit(scores / scores.sum(axis=1, keepdims=True), y, None)
    assert np.abs(calibrated - truth).mean() < 0.01


@pytest.mark.parametrize(
    ("estimator", "error"),
    [(LinearSVC(), 0.02), (NearestCentroid(), 0.02), (DecisionTreeClassifier(), 0.16)],
    ids=lambda value: type(value).__name__,
)
def test_any_classifiers_output_is_calibrated_on_rows_that_it_did_not_see(estimator, error):
    frame, y, truth = sample(2000, -1.5)
    crossed = cross_fit(estimator, frame[["x"]], y, np.arange(2), make_folds(y))
    assert crossed.out_of_fold[:, 1].mean() == pytest.approx(y.mean(), abs=0.002)
    assert np.abs(crossed.out_of_fold[:, 1] - truth).mean() < error


@pytest.mark.parametrize("learner", ["logistic", "boosting"])
def test_balanced_weights_are_undone_before_the_minimum_cost_rule(learner):
    frame, y, _ = sample(8000, -5.65)
    costs = [[0, 20], [1, 0]]
    rows, weighted = stored(frame, y, costs, strategy="weights", weights="balanced", learner=learner)
    _, unweighted = stored(frame, y, costs, learner=learner)
    assert weighted.route == "sample_weight"
    assert weighted.scores(rows.X)[:, 1].mean() > 0.1
    assert weighted.probabilities(rows.X)[:, 1].mean() == pytest.approx(0.01, abs=0.002)
    ours, theirs = weighted.actions(rows.X, rows.costs), unweighted.actions(rows.X, rows.costs)
    assert np.mean(ours == theirs) > 0.96
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.025)


def test_weights_that_vary_by_row_are_undone_row_by_row():
    frame, y, truth = sample(5000, -2)
    frame["amount"] = np.log(frame["amount"])
    rows, model = stored(frame, y, {0: {0: 0, 1: "5 * 2.7 ** amount"}, 1: {0: 1, 1: 0}}, strategy="weights")
    p = model.probabilities(rows.X, rows.costs)[:, 1]
    assert np.abs(p - truth).mean() < 0.015
    assert np.abs(model.scores(rows.X)[:, 1] - truth).mean() > 0.15


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("learner", [Boosting(n_jobs=1), LogisticRegression()], ids=type)
@pytest.mark.parametrize("weighed", [[0], [0, 5]])
def test_a_fold_in_which_no_row_has_any_weight_is_survived(learner, weighed):
    rows = np.arange(50)
    X, y = rows[:, None].astype(np.float32), rows % 2
    weights = np.isin(rows, weighed).astype(float)
    crossed = cross_fit(learner, X, y, np.arange(2), rows % 5, weights)
    assert crossed.out_of_fold[:, 1].mean() == pytest.approx(0.5, abs=0.02)


def test_priors_restore_the_probabilities_of_a_sampled_file():
    frame, y, truth = sample(20_000, -3)
    kept = (y == 1) | (np.arange(len(y)) % 10 == 0)
    rows, model = stored(frame[kept], y[kept], None, ratio=(10, 1))
    assert np.abs(model.probabilities(rows.features.transform(frame))[:, 1] - truth).mean() < 0.01


def test_a_weighted_learners_own_answer_is_not_priced_again():
    frame, y, _ = sample(500, -2)
    rows, model = stored(frame, y, [[0, 9], [1, 0]], strategy="weights", decide="predict")
    scaled = (frame - frame.mean()) / frame.std(ddof=0)
    weights = np.where(y, 9, 1) / np.where(y, 9, 1).mean()
    theirs = LogisticRegression(tol=1e-8).fit(scaled, y, weights).predict(scaled)
    assert np.array_equal(model.actions(rows.X, rows.costs), theirs)
