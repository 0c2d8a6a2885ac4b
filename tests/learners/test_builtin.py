"""One contract for the single built-in learners, and each against its library."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from leastcost import StoreError
from leastcost.learners.dense import DenseEncoder
from leastcost.learners.folds import make_folds
from leastcost.learners.registry import dump_learner, load_learner, make_learner
from leastcost.learners.trees.boosting import Boosting
from leastcost.store import plain

CARDINALITIES = (0, 0, 3)
each_learner = pytest.mark.parametrize("name", ["boosting", "forest", "logistic", "tree"])


def rows(count, seed=0):
    """A number with nulls, noise and a category. The classes are 2, 5 and 7."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(count, 2)), rng.integers(0, 3, count)]).astype(np.float32)
    y = np.where(X[:, 2] == 1, 7, np.where(X[:, 0] > 0, 5, 2))
    X[rng.random(count) < 0.05, 0] = np.nan
    return X, y


def learner(name, cardinalities=CARDINALITIES, n_jobs=1):
    return make_learner(name, cardinalities, seed=0, n_jobs=n_jobs)


@each_learner
@pytest.mark.parametrize("classes", [(2, 5), (2, 5, 7)])
def test_a_learner_learns_and_gives_the_same_answers_from_plain_files(name, classes):
    (X, y), (new, truth) = rows(200), rows(200, seed=1)
    model = learner(name).fit(X[np.isin(y, classes)], y[np.isin(y, classes)])
    assert np.mean((model.predict(new) == truth)[np.isin(truth, classes)]) > 0.9
    new[:3] = [[np.nan] * 3, [3e38, -3e38, 0], [0, np.nan, 2]]
    files = plain.to_files(dump_learner(model))
    loaded = load_learner(plain.from_files(files[plain.TREE], files[plain.ARRAYS]))
    assert np.array_equal(loaded.predict_proba(new), model.predict_proba(new))
    assert np.array_equal(loaded.predict(new), model.predict(new))
    assert loaded.predict_proba(new).sum(axis=1) == pytest.approx(1)
    assert loaded.predict_proba(new[:0]).shape == (0, len(classes))


@each_learner
def test_a_row_gets_the_same_answer_alone_and_in_a_batch(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 30)).astype(np.float32)
    model = learner(name, ()).fit(X, (X[:, :3].argmax(axis=1)))
    alone = np.vstack([model.predict_proba(row[None]) for row in X])
    assert alone == pytest.approx(model.predict_proba(X), rel=1e-12)


@each_learner
def test_weights_move_the_probabilities(name):
    X, y = np.zeros((100, 1), np.float32), np.repeat([0, 1], [80, 20])
    model = learner(name, ()).fit(X, y, np.where(y, 12.0, 1.0))
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("name", ["boosting", "forest"])
def test_the_number_of_threads_changes_nothing(name):
    X, y = rows(60)
    one, two = (learner(name, n_jobs=threads).fit(X, y % 2).predict_proba(X) for threads in (1, 2))
    assert np.array_equal(one, two)


@each_learner
@pytest.mark.parametrize("y", [[4, 4, 4], [0, 1], [0, 0, 0, 1, 2]])
def test_one_class_or_classes_of_one_row_can_be_fitted(name, y):
    X = rows(len(y))[0]
    shares = learner(name).fit(X, np.array(y)).predict_proba(X)
    assert shares.shape == (len(y), len(set(y)))
    assert shares.sum(axis=1) == pytest.approx(1)


def test_the_tree_answers_as_scikit_learns_does_even_on_its_thresholds():
    X, y = rows(300)[0], np.random.default_rng(1).integers(0, 3, 300)
    theirs = DecisionTreeClassifier(random_state=0).fit(X, y)
    cuts = theirs.tree_.threshold[np.isfinite(theirs.tree_.threshold)].astype(np.float32)
    new = np.vstack([rows(300, seed=2)[0], np.random.default_rng(0).choice([*cuts, np.nan], (2000, 3))])
    new = new.astype(np.float32)
    assert learner("tree").fit(X, y).predict_proba(new) == pytest.approx(theirs.predict_proba(new))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_logistic_regression_is_scikit_learns_on_standardised_columns(classes, skewed):
    X, y = (skewed[0] * [1, 10, 100, 1e-3]).astype(np.float32), skewed[1].copy()
    y[:30] = classes - 1
    scaled, weights = StandardScaler().fit_transform(X.astype(float)), np.linspace(0.5, 2, len(y))
    theirs = LogisticRegression(tol=1e-9).fit(scaled, y, weights).predict_proba(scaled)
    assert learner("logistic", ()).fit(X, y, weights).predict_proba(X) == pytest.approx(theirs, abs=1e-4)


def test_dense_columns_are_standardised_numbers_then_null_flags_then_categories():
    X = np.array([[1, 0], [3, 1], [np.nan, 1], [2, 0]], np.float32)
    dense = DenseEncoder.fit(X, (0, 2)).transform(np.array([[3, 1], [np.nan, np.nan]], np.float32))
    assert dense == pytest.approx(np.array([[2**0.5, 0, 0, 1], [0, 1, 0, 0]]))


def test_boostings_out_of_fold_probabilities_know_nothing_of_their_own_labels():
    X, y = rows(300)[0], np.random.default_rng(1).integers(0, 2, 300)
    model = Boosting(CARDINALITIES, n_jobs=1, rounds=20).fit(X, y, folds=make_folds(y))
    assert np.mean(model.out_of_fold_.argmax(axis=1) == y) < 0.6 < 0.75 < np.mean(model.predict(X) == y)


def test_a_learner_of_a_later_release_asks_for_an_upgrade():
    with pytest.raises(StoreError, match="Upgrade leastcost"):
        load_learner({"name": "oracle", "state": {}})
