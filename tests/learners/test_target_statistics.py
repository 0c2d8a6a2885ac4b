import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from leastcost.learners.folds import make_folds
from leastcost.learners.trees.boosting import Boosting
from leastcost.learners.trees.target_statistics import FoldTotals, TargetStatistics, ordered_statistics


def test_a_category_is_drawn_toward_the_priors_and_an_unseen_one_gets_them():
    X, y = np.repeat([0.0, 1, 2], [60, 20, 20])[:, None], np.arange(100) >= 80
    statistics = FoldTotals.of(X, y * 1, np.ones(100), make_folds(y), (3,), 20).statistics()
    found = TargetStatistics.load(statistics.dump()).transform(np.array([[2], [1], [np.nan]]))[:, 1]
    assert found == pytest.approx([0.8 * 20 / 40, -0.2 * 20 / 40, 0])


def test_no_rows_statistic_knows_its_own_label():
    random = np.random.default_rng(0)
    X, y = random.integers(250, size=(2000, 1)).astype(np.float32), random.integers(2, size=2000)
    totals = FoldTotals.of(X, y, np.ones(2000), folds := make_folds(y), (250,), 20)
    assert abs(roc_auc_score(y, totals.cross_fitted(X, folds)[:, 1]) - 0.5) < 0.05
    assert abs(roc_auc_score(y, totals.statistics().transform(X)[:, 1]) - 0.5) > 0.15


def test_no_statistic_knows_the_labels_of_the_held_rows():
    random = np.random.default_rng(0)
    X, y, folds = random.integers(9, size=(100, 1)), random.integers(3, size=100), np.arange(100) % 5
    changed = y.copy()
    changed[folds == 2] = random.permutation(y[folds == 2])
    first, second = (
        FoldTotals.of(X, labels, np.ones(100), folds, (9,), 20).cross_fitted(X, folds, folds == 2)
        for labels in (y, changed)
    )
    assert np.array_equal(first, second)


def test_large_data_is_validated_on_as_few_folds_as_hold_enough_rows():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(12_000, 1)), np.arange(12_000) % 2
    model = Boosting(all_folds=False).fit(X, y, folds=make_folds(y))
    assert np.isfinite(model.out_of_fold_).all(axis=1).mean() == 0.4


def test_a_count_leaves_out_the_rows_own_fold_as_it_would_a_new_row():
    X, y, folds = np.array([[0.0], [0], [0], [1], [2]]), np.array([0, 1, 0, 1, 0]), np.array([0, 1, 1, 0, 1])
    totals = FoldTotals.of(X, y, np.ones(5), folds, (4,), 20, counted=True)
    assert totals.cross_fitted(X, folds)[:, -1].tolist() == [2, 1, 1, 0, 0]
    assert totals.statistics().transform(np.array([[0.0], [1], [3]]))[:, -1].tolist() == [3, 1, 0]


@pytest.mark.parametrize("maturity", [0, 10])
def test_no_ordered_statistic_knows_a_later_or_an_immature_label(maturity):
    random = np.random.default_rng(0)
    X, day = random.integers(40, size=(3000, 1)).astype(np.float32), random.integers(100, size=3000)
    y = (random.random(3000) < 0.2) * 1
    changed = np.where(day >= 50, random.permutation(y), y)
    first, second = (ordered_statistics(X, each, (40,), day, maturity)[1] for each in (y, changed))
    blind = day < 50 + maturity
    assert np.array_equal(first[blind], second[blind], equal_nan=True)
    assert not np.allclose(first[~blind], second[~blind], equal_nan=True)
