"""The weights reach every learner."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier

from leastcost import WeightedClassifier
from leastcost.learners.feature_selection import select_columns
from leastcost.learners.weighted_fit import fit_classifier

TAKE_ROW_WEIGHTS = [
    AdaBoostClassifier(n_estimators=5, random_state=0),
    RandomForestClassifier(5, min_samples_leaf=20, random_state=0),
    ExtraTreesClassifier(5, min_samples_leaf=20, random_state=0),
    GradientBoostingClassifier(n_estimators=5, random_state=0),
    HistGradientBoostingClassifier(max_iter=5, random_state=0),
    SGDClassifier(alpha=0.1, random_state=0),
    SGDClassifier(penalty=None, learning_rate="pa1", eta0=0.01, random_state=0),
    DecisionTreeClassifier(max_depth=3, random_state=0),
    LinearSVC(random_state=0),
    SVC(random_state=0),
    RidgeClassifier(),
    GaussianNB(),
    BernoulliNB(),
    MLPClassifier((4,), solver="lbfgs", alpha=1, tol=1e-2, random_state=0),
    XGBClassifier(n_estimators=5, max_depth=2, random_state=0, n_jobs=1),
]
TAKE_NONE = [KNeighborsClassifier(25), LinearDiscriminantAnalysis(), QuadraticDiscriminantAnalysis()]


def name(estimator):
    return type(estimator).__name__


class ByClassOnly(LogisticRegression):
    def fit(self, X, y):
        return super().fit(X, y)


@pytest.mark.parametrize("estimator", TAKE_ROW_WEIGHTS, ids=name)
def test_row_weights_give_what_the_library_gives(estimator, skewed):
    X, y = skewed
    ours = WeightedClassifier(estimator).fit(X, y)
    theirs = clone(estimator).fit(X, y, sample_weight=compute_sample_weight("balanced", y))
    assert ours.route_ == "sample_weight"
    assert np.array_equal(ours.predict(X), theirs.predict(X))
    assert ours.predict(X).sum() > 1.2 * clone(estimator).fit(X, y).predict(X).sum()


@pytest.mark.parametrize("estimator", TAKE_NONE, ids=name)
def test_a_learner_without_weights_gets_a_resample_that_acts_like_repeated_rows(estimator, skewed):
    X, y = skewed
    ours = WeightedClassifier(estimator, {0: 1, 1: 5}).fit(X, y)
    repeated = np.repeat(np.arange(len(y)), np.where(y, 5, 1))
    theirs = clone(estimator).fit(X[repeated], y[repeated])
    assert ours.route_ == "resample"
    assert np.mean(ours.predict(X) == theirs.predict(X)) > 0.85
    assert ours.predict(X).sum() > 2 * clone(estimator).fit(X, y).predict(X).sum()


def test_class_weights_are_used_only_where_the_weights_are_per_class(skewed):
    X, y = skewed
    model, route = fit_classifier(ByClassOnly(), X, y, np.where(y, 5.0, 1.0))
    assert route == "class_weight"
    assert model.coef_ == pytest.approx(LogisticRegression(class_weight={0: 1, 1: 5}).fit(X, y).coef_)
    assert fit_classifier(ByClassOnly(), X, y, np.linspace(1, 2, len(y)))[1] == "resample"


def test_a_resample_follows_the_weights_and_loses_no_weighed_class(skewed):
    y = np.repeat([0, 1, 2, 3], 75)
    model, _ = fit_classifier(LinearDiscriminantAnalysis(), skewed[0], y, np.array([1, 3, 1e-9, 0])[y])
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.priors_ == pytest.approx([0.25, 0.75, 0], abs=0.03)


@pytest.mark.parametrize("labels", [(-1, 1), (2, 7), (1, 0), ("good", "bad")])
@pytest.mark.parametrize(
    "estimator",
    [
        VotingClassifier([("a", LogisticRegression()), ("b", LogisticRegression())], voting="soft"),
        VotingClassifier([("a", XGBClassifier(n_estimators=2, n_jobs=1))], voting="soft"),
        XGBClassifier(n_estimators=2, n_jobs=1),
        ByClassOnly(),
    ],
    ids=name,
)
def test_each_weight_lands_on_its_own_class(estimator, labels):
    common, rare = labels
    X, y = np.zeros((40, 1)), np.repeat(labels, [30, 10])
    model = WeightedClassifier(estimator, {rare: 9, common: 1}).fit(X, y)
    assert model.predict(X[:1]).tolist() == [rare]
    assert model.predict_proba(X[:1])[0, list(model.classes_).index(rare)] == pytest.approx(0.75, abs=0.01)


@pytest.mark.filterwarnings("error")
def test_the_classifier_in_a_calibrated_pipeline_receives_the_weights(skewed):
    X, y = skewed
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    model = WeightedClassifier(CalibratedClassifierCV(pipeline, ensemble=False)).fit(X, y)
    direct = LogisticRegression(class_weight="balanced").fit(StandardScaler().fit_transform(X), y)
    assert model.estimator_.calibrated_classifiers_[0].estimator[-1].intercept_ == pytest.approx(
        direct.intercept_
    )
    assert model.route_ == "sample_weight"
    assert not hasattr(pipeline[-1], "coef_")


SCALED = make_pipeline(StandardScaler(), LogisticRegression())
NESTED = {
    "search": GridSearchCV(SCALED, {"logisticregression__tol": [1e9, 1e-4]}, cv=2),
    "search of steps": GridSearchCV(SCALED, {"logisticregression": [LinearDiscriminantAnalysis()]}, cv=2),
    "bagging": BaggingClassifier(SCALED, 3),
    "stacking": StackingClassifier([("a", SCALED)], cv=2),
    "one against the rest": OneVsRestClassifier(SCALED),
    "a vote with no weights": VotingClassifier([("a", LinearDiscriminantAnalysis())]),
    "a calibrated learner with no weights": CalibratedClassifierCV(LinearDiscriminantAnalysis(), cv=2),
    "a pipeline in a pipeline": make_pipeline(make_pipeline(StandardScaler(), SelectKBest(k=2)), SCALED),
    "a selector of some columns": make_pipeline(
        make_column_transformer((SelectKBest(k=2), [0, 1, 2])), SCALED
    ),
    "a pipeline that ends in a booster": make_pipeline(
        "passthrough", XGBClassifier(n_estimators=2, max_depth=2)
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimator", NESTED.values(), ids=NESTED)
def test_weights_reach_a_learner_inside_another(estimator, skewed):
    X, y = skewed
    named = WeightedClassifier(estimator).fit(X, y).predict(X)
    assert named[y == 1].mean() > 0.65
    assert named[y == 0].mean() < 0.35


@pytest.mark.parametrize(
    "selector", [LinearSVC(penalty="l1", random_state=0), ExtraTreesClassifier(5, random_state=0)], ids=name
)
def test_a_selector_in_a_pipeline_is_fitted_as_the_library_would_with_weights(selector, skewed):
    X, y = skewed
    model = WeightedClassifier(make_pipeline(SelectFromModel(selector), LogisticRegression())).fit(X, y)
    ours, theirs = (
        model.estimator_[0].estimator_,
        clone(selector).set_params(class_weight="balanced").fit(X, y),
    )
    if isinstance(selector, LinearSVC):
        assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-3)
    else:
        assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)


@pytest.mark.parametrize("selector", ["linear_svc", "extra_trees"])
def test_the_configs_selectors_keep_the_column_that_explains_the_heavy_rows(selector):
    X = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
    few = np.arange(200) < 40
    y = np.where(few, X[:, 1] > 0, X[:, 0] > 0).astype(int)
    assert select_columns(selector, X, y, None, (), seed=0).tolist() == [0]
    assert select_columns(selector, X, y, np.where(few, 4.9, 0.025), (), seed=0).tolist() == [1]


def test_a_selected_category_or_null_flag_keeps_its_own_column():
    rng = np.random.default_rng(0)
    codes, noise, null = rng.integers(0, 3, 200), rng.normal(size=200), rng.random(200) < 0.3
    X = np.column_stack([codes, noise, np.where(null, np.nan, 1)]).astype(np.float32)
    assert select_columns("linear_svc", X, (codes == 1) | null, None, (3, 0, 0), seed=0).tolist() == [0, 2]


def test_a_target_encoder_does_not_hand_the_learner_its_own_labels(skewed):
    ids, y = np.arange(300)[:, None], skewed[1]
    model = WeightedClassifier(make_pipeline(TargetEncoder(), LogisticRegression())).fit(ids, y)
    assert abs(model.estimator_[-1].coef_[0, 0]) < 0.5


def test_one_weighed_class_gives_a_constant_model(skewed):
    X, y = skewed
    assert set(WeightedClassifier(LogisticRegression(), {0: 0, 1: 1}).fit(X, y).predict(X)) == {1}
