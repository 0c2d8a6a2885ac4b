import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from leastcost.learners.logistic import Logistic
from leastcost.learners.metacost.boosted import BoostingPath
from leastcost.learners.metacost.ensemble import (
    Resampling,
    blocks,
    combine,
    estimate,
    fastest_path,
    fit_final,
)
from leastcost.learners.metacost.general import GeneralPath
from leastcost.learners.metacost.linear import LogisticPath
from leastcost.learners.trees.boosting import Boosting

P_AND_Q = [(True, True), (True, False), (False, True), (False, False)]
CONVERGED = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=1000)


def skewed(rows, classes=2, rare=0.1, seed=0):
    shares = [1 - rare * (classes - 1), *[rare] * (classes - 1)]
    return make_classification(
        rows, 6, n_informative=4, n_redundant=1, n_classes=classes, weights=shares, random_state=seed
    )


def path_of(*arguments):
    return type(fastest_path(*arguments))


def textbook(estimator, X, y, resampling):
    """Domingos's Table 1 on the same resamples, one row at a time."""
    classes, fits = sorted(set(y)), []
    for number in range(resampling.n_estimators):
        drawn = np.repeat(np.arange(len(y)), resampling.counts(number, len(y)))
        if len(set(y[drawn])) == 1:
            fits.append((set(drawn), [y[drawn[0]]], np.ones((len(y), 1))))
        else:
            model = clone(estimator).fit(X[drawn], y[drawn])
            fits.append((set(drawn), model.classes_, model.predict_proba(X)))
    shares = np.zeros((len(y), len(classes)))
    for row in range(len(y)):
        judges = [fit for fit in fits if resampling.q or row not in fit[0]] or fits
        for _, known, answers in judges:
            for label, share in zip(known, answers[row], strict=True):
                vote = share if resampling.p else label == known[answers[row].argmax()]
                shares[row, classes.index(label)] += vote / len(judges)
    return shares


@pytest.mark.parametrize(("p", "q"), P_AND_Q)
@pytest.mark.parametrize("estimator", [GaussianNB(var_smoothing=0), KNeighborsClassifier(1)], ids=str)
def test_the_general_path_equals_the_textbook_loop(estimator, p, q):
    X, y = skewed(300, classes=3, rare=0.2)
    y, resampling = np.array(["c", "a", "b"])[y], Resampling(4, p=p, q=q)
    found = estimate(estimator, X, y, resampling)
    assert path_of(estimator, X, y, resampling) is GeneralPath
    np.testing.assert_allclose(found.probabilities, textbook(estimator, X, y, resampling), atol=1e-8)


def test_rows_in_every_resample_are_counted():
    X, y = skewed(200)
    resampling = Resampling(3, q=False)
    everywhere = np.all([resampling.counts(number, 200) for number in range(3)], axis=0).sum()
    assert estimate(GaussianNB(), X, y, resampling).never_left_out == everywhere > 0


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(1), CONVERGED], ids=["general", "logistic"])
def test_resamples_that_lack_classes_stay_aligned(estimator):
    X, y = skewed(60, classes=3, rare=0.05)
    resampling = Resampling(20, n_samples=12)
    seen = {len(set(y[resampling.counts(number, 60) > 0])) for number in range(20)}
    assert seen == {1, 2, 3}
    np.testing.assert_allclose(
        estimate(estimator, X, y, resampling).probabilities, textbook(estimator, X, y, resampling), atol=1e-3
    )


@pytest.mark.parametrize(("p", "q"), P_AND_Q)
@pytest.mark.parametrize("classes", [2, 3])
def test_the_logistic_path_gives_the_labels_of_converged_fits(classes, p, q):
    X, y = skewed(2000, classes)
    X, resampling = X * [1, 1000, 0.01, 1, 1, 50] + 5, Resampling(5, p=p, q=q)
    costs = np.random.default_rng(0).uniform(1, 10, (2000, classes, classes)) * (1 - np.eye(classes))
    found, expected = estimate(LogisticRegression(), X, y, resampling), textbook(CONVERGED, X, y, resampling)
    ours, theirs = (
        np.einsum("rac,rc->ra", costs, shares).argmin(axis=1) for shares in (found.probabilities, expected)
    )
    assert path_of(LogisticRegression(), X, y, resampling) is LogisticPath
    assert np.mean(ours == theirs) >= 0.999


def test_the_logistic_path_converges_on_many_rows_with_wild_outliers():
    X, y = skewed(12_000, rare=0.02)
    X[:20] *= 300
    resampling = Resampling(4)
    found = estimate(LogisticRegression(), X, y, resampling).probabilities
    assert np.quantile(np.abs(found - textbook(CONVERGED, X, y, resampling)), 0.999) < 1e-3


def test_categories_with_hardly_any_rare_rows_need_no_slow_fallback(monkeypatch):
    random = np.random.default_rng(0)
    X = np.eye(30)[random.integers(30, size=20_000)]
    y = random.random(20_000) < X @ np.geomspace(0.0002, 0.05, 30)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    monkeypatch.delattr(GeneralPath, "fit")
    found = estimate(LogisticRegression(), X, y, Resampling(4)).probabilities
    np.testing.assert_allclose(found, textbook(CONVERGED, X, y, Resampling(4)), atol=2e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_final_logistic_fit_on_many_rows_is_the_converged_one(classes):
    X, y = skewed(10_000, classes)
    labels = np.array(["c", "a", "b"], dtype=object)[clone(CONVERGED).fit(X, y).predict(X)]
    final = fit_final(LogisticRegression(), X, labels, seed=0)
    assert final.n_iter_ < 3 and not final.warm_start
    np.testing.assert_allclose(
        final.predict_proba(X), clone(CONVERGED).fit(X, labels).predict_proba(X), atol=5e-3
    )


def test_sparse_rows_and_the_built_in_learner_take_the_logistic_path():
    X, y = skewed(300)
    X = ((X - X.mean(axis=0)) / X.std(axis=0)).astype(np.float32)
    expected = textbook(CONVERGED, X.astype(float), y, Resampling(4))
    for estimator, rows in [(LogisticRegression(), sparse.csr_array(X)), (Logistic(), X)]:
        totals = fastest_path(estimator, rows, y, Resampling(4)).tally(range(4), keep_models=True)
        found = combine([totals])
        kept = np.mean([model.predict_proba(rows) for model in totals.models.values()], axis=0)
        assert path_of(estimator, rows, y, Resampling(4)) is LogisticPath
        np.testing.assert_allclose([found.probabilities, kept], [expected, expected], atol=1e-3)


@pytest.mark.parametrize(
    "params",
    [{"class_weight": "balanced"}, {"solver": "liblinear"}, {"l1_ratio": 1, "solver": "saga"}, {"tol": 0.1}],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_parameters_that_the_logistic_path_cannot_honour_take_the_general_one(params):
    assert path_of(LogisticRegression(**params), *skewed(200), Resampling(2)) is GeneralPath


@pytest.mark.parametrize("estimator", [GaussianNB(), LogisticRegression(), Boosting(rounds=5)], ids=type)
def test_the_result_is_the_same_however_the_work_is_shared_out(estimator):
    X, y = skewed(500)
    X, resampling = X.astype(np.float32), Resampling(12, q=False)
    whole = estimate(estimator, X, y, resampling, n_jobs=1).probabilities
    pieces = [fastest_path(estimator, X, y, resampling).tally(block) for block in blocks(resampling)]
    np.testing.assert_array_equal(combine(reversed(pieces)).probabilities, whole)
    np.testing.assert_array_equal(estimate(estimator, X, y, resampling, n_jobs=2).probabilities, whole)


@pytest.mark.parametrize("estimator", [GaussianNB(), LogisticRegression()], ids=type)
def test_memory_does_not_grow_with_the_resamples(estimator):
    X, y = skewed(3000)

    def peak(resamples):
        tracemalloc.start()
        estimate(estimator, X, y, Resampling(resamples), n_jobs=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(50) * 1.2 > peak(200)


def test_the_boosting_path_thins_the_common_class_without_bias_and_can_be_turned_off():
    X, y = skewed(20_000, rare=0.02)
    X, booster = X.astype(np.float32), Boosting(rounds=40)
    inclusion = BoostingPath(booster, X, y, Resampling()).inclusion
    assert (inclusion[y == 1] == 1).all() and inclusion[y == 0].mean() < 0.25

    fast, exact = (estimate(booster, X, y, Resampling(6, q=False, fast=on)) for on in (True, False))
    assert path_of(booster, X, y, Resampling(fast=True)) is BoostingPath
    assert path_of(booster, X, y, Resampling(fast=False)) is GeneralPath
    assert fast.probabilities[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)
    costs = [np.where(found.probabilities[:, 1] > 1 / 21, y == 0, 20 * y).sum() for found in (fast, exact)]
    assert costs[0] < 1.1 * costs[1]


def test_the_coarse_bins_of_thinned_rows_keep_every_category_apart():
    X = np.random.default_rng(0).integers(200, size=(20_000, 1)).astype(np.float32)
    y = np.isin(X[:, 0], [3, 101, 150, 198])
    found = estimate(booster := Boosting(cardinalities=(200,), rounds=30), X, y, Resampling(2))
    assert path_of(booster, X, y, Resampling(2)) is BoostingPath
    assert np.array_equal(found.probabilities[:, 1] > 0.5, y)


@pytest.mark.parametrize(("p", "q"), P_AND_Q)
def test_the_boosting_path_serves_many_classes(p, q):
    X = np.random.default_rng(0).uniform(0, 3, (300, 1)).astype(np.float32)
    y = np.array([7, 2, 5])[X[:, 0].astype(int)]
    found = estimate(Boosting(), X, y, Resampling(4, p=p, q=q))
    assert np.mean(np.array([2, 5, 7])[found.probabilities.argmax(axis=1)] == y) > 0.97
