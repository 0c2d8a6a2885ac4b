import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from leastcost.learners.builtin.boosting import Boosting
from leastcost.learners.builtin.target_statistics import TargetStatistics, cross_fitted, indicators
from leastcost.learners.folds import make_folds


def test_a_category_is_drawn_toward_the_priors_and_an_unseen_one_gets_them():
    X, y = np.repeat([0.0, 1, 2], [60, 20, 20])[:, None], np.arange(100) >= 80
    statistics = TargetStatistics.fit(X, indicators(y * 1), np.ones(100), (3,))
    found = TargetStatistics.load(statistics.dump()).transform(np.array([[2], [1], [np.nan]]))[:, 1]
    assert found == pytest.approx([0.8 * 20 / 40, -0.2 * 20 / 40, 0])


def test_no_rows_statistic_knows_its_own_label():
    random = np.random.default_rng(0)
    X, y = random.integers(250, size=(2000, 1)).astype(np.float32), random.integers(2, size=2000)
    arguments = X, indicators(y), np.ones(2000), (250,)
    assert abs(roc_auc_score(y, cross_fitted(*arguments, make_folds(y))[:, 1]) - 0.5) < 0.05
    assert abs(roc_auc_score(y, TargetStatistics.fit(*arguments).transform(X)[:, 1]) - 0.5) > 0.15


def test_large_data_is_validated_on_as_few_folds_as_hold_enough_rows():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(12_000, 1)), np.arange(12_000) % 2
    model = Boosting(all_folds=False).fit(X, y, folds=make_folds(y))
    assert np.isfinite(model.out_of_fold_).all(axis=1).mean() == 0.4
