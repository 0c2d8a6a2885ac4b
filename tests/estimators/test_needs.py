"""Frames of other libraries, and wrapped estimators with unusual needs."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import COSTS, risky
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import LinearSVC

from leastcost import (
    ConfigError,
    DataError,
    LeastcostWarning,
    MetaCostClassifier,
    MinimumCostClassifier,
    WeightedClassifier,
)

X, Y = risky(600)
X, Y = X.assign(amount=np.linspace(5, 50, 600)), Y.astype(int)
BY_ROW = {"approve": {0: 0, 1: "amount"}, "decline": {0: 3, 1: 0}}
WRAPPERS = {
    "minimum cost": lambda inner, costs=COSTS: MinimumCostClassifier(inner, costs),
    "weighted": lambda inner, costs=COSTS: WeightedClassifier(inner, "costs", costs=costs),
    "metacost": lambda inner, costs=COSTS: MetaCostClassifier(inner, costs, 3, p=False, random_state=0),
}
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_another_librarys_frame_gives_the_same_decisions(make, convert):
    expected = make(BY_ROW).fit(X, Y).predict(X)
    assert (make(BY_ROW).fit(convert(X), pl.Series(Y)).predict(convert(X)) == expected).all()


@each_wrapper
def test_a_polars_frame_keeps_its_names_for_the_wrapped_pipeline(wrap):
    inner = make_pipeline(make_column_transformer((StandardScaler(), ["x"])), LogisticRegression())
    frame = pl.from_pandas(X).with_columns(note=pl.lit("text"))
    assert (
        wrap(inner, BY_ROW).fit(frame, Y).predict(frame) == wrap(inner, BY_ROW).fit(X, Y).predict(X)
    ).all()


def test_a_frozen_model_is_priced_without_a_refit_and_the_other_wrappers_refuse_it():
    fitted = LogisticRegression().fit(*risky(500, seed=1)[:1], risky(500, seed=1)[1].astype(int))
    frozen, rows, before = FrozenEstimator(fitted), X[["x", "noise"]], fitted.coef_.copy()
    raw = MinimumCostClassifier(frozen, COSTS, calibrate=False).fit(rows, Y)
    assert (raw.predict(rows) == (fitted.predict_proba(rows)[:, 1] > 1 / 11)).all()
    calibrated = MinimumCostClassifier(frozen, COSTS).fit(rows, Y)
    assert calibrated.predict_proba(rows)[:, 1].mean() == pytest.approx(Y.mean(), abs=0.01)
    assert (fitted.coef_ == before).all()
    with pytest.raises(DataError, match="The frozen model knows"):
        MinimumCostClassifier(frozen, COSTS).fit(rows, Y + 1)
    for name in ("weighted", "metacost"):
        with pytest.raises(ConfigError, match="FrozenEstimator ignores"):
            WRAPPERS[name](make_pipeline("passthrough", frozen)).fit(rows, Y)


@each_wrapper
def test_a_frozen_transformer_is_left_as_it_is(wrap):
    inner = make_pipeline(FrozenEstimator(StandardScaler().fit(X * 2)), LogisticRegression())
    assert wrap(inner).fit(X, Y).estimator_[0].mean_ == pytest.approx(2 * X.mean().to_numpy())


@pytest.mark.parametrize("sampler", ["under_sampling.RandomUnderSampler", "over_sampling.SMOTE"])
def test_weights_act_after_a_sampler_or_the_sampler_is_named(sampler):
    imblearn = pytest.importorskip("imblearn")
    module, name = sampler.split(".")
    inner = imblearn.pipeline.make_pipeline(getattr(getattr(imblearn, module), name)(), LogisticRegression())
    light, heavy = (WeightedClassifier(inner, {0: 1, 1: w}).fit(X, Y).predict(X).mean() for w in (1, 100))
    assert light < 0.5 and heavy > 0.9
    with pytest.raises(ConfigError, match=f"{name} rebalances"):
        WeightedClassifier(GridSearchCV(inner, {}), {0: 1, 1: 100}).fit(X, Y)


@each_wrapper
def test_a_precomputed_matrix_is_refused_where_rows_would_be_drawn(wrap):
    with pytest.raises(ConfigError, match="precomputed matrix"):
        wrap(KNeighborsClassifier(metric="precomputed")).fit(np.abs(np.subtract.outer(Y, Y)), Y)


@each_wrapper
def test_a_model_for_two_classes_is_refused_three(wrap):
    with pytest.raises(ConfigError, match="only two classes"):
        wrap(BinaryOnly(LogisticRegression()), None).fit(X, np.arange(600) % 3)


class BinaryOnly(FixedThresholdClassifier):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()])
def test_a_cost_column_that_was_scaled_on_its_way_in_is_named(make, scaler):
    with pytest.warns(LeastcostWarning, match="'amount', which looks scaled"):
        make_pipeline(scaler.set_output(transform="pandas"), make(BY_ROW)).fit(X, Y)


@each_wrapper
def test_metadata_routing_changes_nothing(wrap):
    inner = BaggingClassifier(make_pipeline(StandardScaler(), LogisticRegression()), 2, random_state=0)
    expected = cross_val_score(make_pipeline(wrap(inner)), X, Y, cv=2)
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(make_pipeline(wrap(inner)), X, Y, cv=2) == pytest.approx(expected)


def test_metacost_with_action_names_takes_a_class_weight_dict():
    plain, heavy = (
        MetaCostClassifier(LogisticRegression(class_weight={0: 1, 1: w}), BY_ROW, 3, random_state=0).fit(X, Y)
        for w in (1, 5)
    )
    assert (heavy.predict(X) == "decline").mean() > (plain.predict(X) == "decline").mean() + 0.1


@each_wrapper
def test_decision_function_is_there_if_the_wrapped_model_has_one(wrap):
    assert pd.Series(wrap(LinearSVC()).fit(X, Y).decision_function(X)).corr(X["x"]) > 0.8
    assert not hasattr(wrap(KNeighborsClassifier()), "decision_function")


@each_wrapper
def test_catboost_can_be_wrapped_with_three_classes(wrap):
    from catboost import CatBoostClassifier

    inner = CatBoostClassifier(iterations=10, depth=2, verbose=0, allow_writing_files=False)
    y = np.digitize(X["x"], [-0.5, 0.5])
    assert (wrap(inner, None).fit(X, y).predict(X) == y).mean() > 0.9
