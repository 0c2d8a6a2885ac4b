"""The estimators that wrap a user's classifier."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from leastcost import (
    ConfigError,
    DataError,
    LeastcostWarning,
    MetaCostClassifier,
    MinimumCostClassifier,
    WeightedClassifier,
)

X, y = make_blobs([160, 40], centers=[[0, 0], [1.5, 1.5]], random_state=0)
WARY = [[0, 10], [1, 0]]
REVIEW = {"pass": {0: 0, 1: 10}, "block": {0: 4, 1: 0}, "review": {0: 1, 1: 1}}
WRAPPERS = {
    "metacost": lambda estimator: MetaCostClassifier(estimator, random_state=0),
    "minimum_cost": MinimumCostClassifier,
    "weighted": WeightedClassifier,
    "tuned": lambda estimator: WeightedClassifier(estimator, "tuned"),
}
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


class Stretched(LinearSVC):
    def decision_function(self, X):
        return 10_000 * super().decision_function(X)


def few(wrap, estimator):
    model = wrap(estimator)
    return model.set_params(n_estimators=3) if isinstance(model, MetaCostClassifier) else model


@each_wrapper
def test_the_wrapped_estimator_sees_column_names_and_is_left_unfitted(wrap):
    frame = pd.DataFrame({"town": np.where(y, "a", "b"), "x": X[:, 0]}, index=np.arange(200)[::-1])
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["town"])), GaussianNB())
    assert np.array_equal(few(wrap, pipeline).fit(frame, pd.Series(y)).predict(frame), y)
    assert not hasattr(pipeline[-1], "classes_")


@each_wrapper
def test_rows_may_be_documents_or_a_sparse_matrix(wrap):
    texts, labels = ["cheap pills", "lunch today"] * 10, ["spam", "ham"] * 10
    reader = few(wrap, make_pipeline(CountVectorizer(), MultinomialNB()))
    assert reader.fit(texts, labels).predict(["pills"]).tolist() == ["spam"]
    matrix = sparse.coo_array(CountVectorizer().fit_transform(texts))
    assert few(wrap, MultinomialNB()).fit(matrix, labels).predict(matrix).tolist() == labels


@each_wrapper
@pytest.mark.parametrize("estimator", [LinearRegression(), LogisticRegression, "logistic"], ids=str)
def test_what_is_not_a_classifier_is_refused(wrap, estimator):
    with pytest.raises(ConfigError, match="must be a scikit-learn classifier"):
        wrap(estimator).fit(X, y)


TWO_ROWS = np.where(np.arange(200) < 2, "rare", np.where(y, "b", "a"))


@each_wrapper
def test_a_class_of_two_rows_trains(wrap):
    model = wrap(GaussianNB()).fit(X, TWO_ROWS)
    assert model.classes_.tolist() == ["a", "b", "rare"]
    assert model.predict_proba(X).shape == (200, 3)
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)


@each_wrapper
@pytest.mark.parametrize(
    "estimator", [QuadraticDiscriminantAnalysis(), CalibratedClassifierCV(GaussianNB(), cv=5)]
)
def test_a_learner_that_needs_more_rows_has_the_class_named(wrap, estimator):
    with pytest.raises(DataError, match=r"class 'rare'.*at least \d+ rows"):
        few(wrap, estimator).fit(X, TWO_ROWS)


def test_uncalibrated_minimum_cost_is_the_break_even_threshold():
    model = MinimumCostClassifier(LogisticRegression(), WARY, calibrate=False).fit(X, y)
    assert np.array_equal(model.predict(X), LogisticRegression().fit(X, y).predict_proba(X)[:, 1] >= 1 / 11)


def test_calibration_takes_a_learners_own_class_weights_back_out():
    model = MinimumCostClassifier(LogisticRegression(class_weight={0: 1, 1: 50}), WARY).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ("balanced", [0.625, 2.5]),
        ("inverse_counts", [0.4, 1.6]),
        ("costs", [1 / 2.8, 10 / 2.8]),
        ({0: 2, "1": 3}, [2, 3]),
    ],
)
def test_each_kind_of_weight_has_its_hand_value(weights, expected):
    model = WeightedClassifier(GaussianNB(), weights, costs=WARY).fit(X, y)
    assert model.weights_ == pytest.approx(np.array(expected)[y])


def test_a_weight_column_weighs_rows_and_is_no_feature():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1]})
    weights = np.linspace(0, 2, 200)
    model = WeightedClassifier(LogisticRegression(), {"column": "w"}).fit(frame.assign(w=weights), y)
    assert model.predict_proba(frame) == pytest.approx(
        LogisticRegression().fit(X, y, weights).predict_proba(X)
    )


def test_tuned_weights_lean_toward_the_costly_class():
    model = WeightedClassifier(GaussianNB(), "tuned", costs=WARY).fit(X, y)
    blind = WeightedClassifier(GaussianNB(), {0: 1, 1: 1}, costs=WARY).fit(X, y)
    assert model.weights_[y == 1][0] > 2 * model.weights_[y == 0][0]
    assert model.score(X, y) > blind.score(X, y)


@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        ("balance", ConfigError, "Did you mean 'balanced'"),
        (np.ones(200), ConfigError, "must be one of"),
        ({0: 1}, ConfigError, "no entry for class '1'"),
        ({"column": "w"}, DataError, "no weight column 'w'"),
    ],
)
def test_bad_weights_are_refused(weights, error, message):
    with pytest.raises(error, match=message):
        WeightedClassifier(GaussianNB(), weights).fit(X, y)


def test_metacost_counts_the_votes_of_a_linear_svc_over_three_text_classes():
    rows, codes = make_blobs(150, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
    labels = np.array(["pear", "apple", "fig"])[codes]
    model = MetaCostClassifier(LinearSVC(), n_estimators=10, p=False, random_state=0).fit(rows, labels)
    assert model.probabilities_.sum(axis=1) == pytest.approx(1)
    assert model.probabilities_ * 10 == pytest.approx((model.probabilities_ * 10).round())
    assert ((model.probabilities_ > 0) & (model.probabilities_ < 1)).any()
    assert np.mean(model.predict(rows) == labels) > 0.8
    assert not hasattr(model, "predict_proba")


def test_metacost_without_probabilities_asks_for_votes():
    with pytest.raises(ConfigError, match="p=False"):
        MetaCostClassifier(LinearSVC()).fit(X, y)


def test_metacosts_final_model_is_the_learner_on_the_labels_of_least_risk():
    model = MetaCostClassifier(GaussianNB(), WARY, 5, random_state=0).fit(X, np.array([2, 7])[y])
    assert np.array_equal(model.relabelled_, np.where(model.probabilities_[:, 1] >= 1 / 11, 7, 2))
    assert np.array_equal(model.predict(X), GaussianNB().fit(X, model.relabelled_).predict(X))


@pytest.mark.parametrize("estimator", [GaussianNB(), XGBClassifier(n_estimators=9, n_jobs=1)], ids=type)
def test_metacost_learns_an_action_that_is_no_class(estimator):
    model = MetaCostClassifier(estimator, REVIEW, 3, random_state=0).fit(X, y)
    assert set(model.relabelled_) == set(model.predict(X)) == set(REVIEW)
    assert np.array_equal(model.actions_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_one_label_for_all_rows_gives_a_constant_model_and_says_why():
    with pytest.warns(LeastcostWarning, match="gave every row the label '1'"):
        model = MetaCostClassifier(LogisticRegression(), [[0, 1e9], [1, 0]], 3).fit(X, y)
    assert model.predict(X[:2]).tolist() == [1, 1]
    assert model.predict_proba(X[:1]).tolist() == [[0, 1]]


def test_without_q_rows_in_every_resample_are_counted_and_still_labelled():
    model = MetaCostClassifier(GaussianNB(), WARY, 2, q=False, random_state=0).fit(X, y)
    assert model.never_left_out_ == pytest.approx(200 * 0.632**2, abs=20)
    assert model.probabilities_.sum(axis=1) == pytest.approx(1)


def test_grown_trees_relabel_more_rows_without_q():
    models = (MetaCostClassifier(DecisionTreeClassifier(), q=q, random_state=0) for q in (True, False))
    with_q, without_q = (np.sum(model.fit(X, y).relabelled_ != y) for model in models)
    assert with_q <= 2 < 10 < without_q


def test_metacost_depends_on_its_seed_and_not_on_n_jobs():
    def shares(seed, n_jobs):
        tree = DecisionTreeClassifier(max_features=1, max_depth=3)
        return MetaCostClassifier(tree, WARY, 6, random_state=seed, n_jobs=n_jobs).fit(X, y).probabilities_

    assert np.array_equal(shares(0, 1), shares(0, 2))
    assert not np.array_equal(shares(0, 1), shares(1, 1))


@pytest.mark.parametrize("bad", [{"n_estimators": 0}, {"n_estimators": 2.5}, {"n_samples": 0.5}])
def test_metacost_refuses_counts_that_are_not_counts(bad):
    with pytest.raises(ConfigError, match=next(iter(bad))):
        MetaCostClassifier(GaussianNB(), **bad).fit(X, y)


def test_the_scale_of_margins_changes_no_probability():
    usual, stretched = (MinimumCostClassifier(kind(), WARY).fit(X, y) for kind in (LinearSVC, Stretched))
    assert stretched.predict_proba(X) == pytest.approx(usual.predict_proba(X), abs=1e-6)
