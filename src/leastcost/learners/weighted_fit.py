"""Fitting any classifier so that the weights reach it, by the best route that it offers."""

from collections.abc import Collection, Iterator
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter
from xgboost import XGBModel

from leastcost.learners.base import BuiltIn, Constant
from leastcost.learners.needs import is_frozen, require_own_rows

# Their `fit` names no `sample_weight`, but hands its keyword arguments to the estimator inside.
FORWARDERS = (SelectFromModel, RFE, GridSearchCV, RandomizedSearchCV)


# The weights are routed here, so the user need not have requested them for each part.
@config_context(enable_metadata_routing=False)
def fit_classifier(
    estimator: Any, X: Any, y: np.ndarray, weights: Any = None, seed: int = 0, groups: Any = None
) -> tuple[Any, str]:
    """A fitted clone of `estimator`, and the route that the weights took."""
    if not has_contrast(y, weights) and not is_frozen(estimator):
        return Constant().fit(X, y[weights > 0] if weights is not None and weights.any() else y), "none"
    model = for_any_labels(seeded(estimator, seed))
    if groups is not None and takes_groups(model):
        return model.fit(X, y, weights, groups=groups), "none" if weights is None else "sample_weight"
    if weights is None:
        model.fit(X, y)
        return model, "none"
    return model, fit_weighted(model, X, y, weights, seed)


def takes_groups(model: Any) -> bool:
    """Whether it splits its rows for early stopping, and can keep a group on one side."""
    return isinstance(model, BuiltIn) and has_fit_parameter(model, "groups")


def has_contrast(y: np.ndarray, weights: np.ndarray | None) -> bool:
    """Whether two classes have any weight. In a fold, there may be none that has."""
    weighed = y if weights is None else y[weights > 0]
    return bool((weighed != weighed[:1]).any())


def seeded(estimator: Any, seed: int) -> Any:
    """A clone whose unset `random_state`s, at any depth, are `seed`."""
    params = estimator.get_params()
    unset = [key for key in params if key.rpartition("__")[2] == "random_state" and params[key] is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed)) if unset else clone(estimator)


def without_class_weights(estimator: Any, absent: Collection[Any]) -> Any:
    """scikit-learn can refuse a `class_weight` for a class that it does not see."""
    dicts = {
        key: {name: weight for name, weight in weights.items() if name not in absent}
        for key, weights in estimator.get_params().items()
        if key.endswith("class_weight") and isinstance(weights, dict)
    }
    return clone(estimator).set_params(**dicts) if dicts else estimator


def for_any_labels(estimator: Any) -> Any:
    """XGBoost refuses labels other than 0…K−1, so it is wrapped. Other learners see the user's own."""
    parts = [] if is_frozen(estimator) else [estimator, *estimator.get_params().values()]
    return Recoded(estimator) if any(isinstance(part, XGBModel) for part in parts) else estimator


def fit_weighted(model: Any, X: Any, y: np.ndarray, weights: np.ndarray, seed: int = 0) -> str:
    """Fit `model` in place and name the route."""
    if type(model) in (Pipeline, WeightedPipeline) or type(model).__module__ == "imblearn.pipeline":
        return _fit_steps(model, X, y, weights, seed)
    if isinstance(model, Recoded):
        return model.fit(X, y, weights).route_
    if _takes_weights(model):
        model.set_params(**{key: _opened(part) for key, part in model.get_params(deep=False).items()})
        model.fit(X, y, sample_weight=weights)
        return "sample_weight"
    classes, first, codes = np.unique(y, return_index=True, return_inverse=True)
    takes_class_weights = model.get_params(deep=False).get("class_weight", "absent") is None
    if takes_class_weights and np.array_equal(weights[first][codes], weights):
        model.set_params(class_weight=dict(zip(classes.tolist(), weights[first].tolist(), strict=True)))
        model.fit(X, y)
        return "class_weight"
    require_own_rows(model, "Weighting a model without `sample_weight`")
    drawn = _resample(codes, weights, seed)
    model.fit(_safe_indexing(X, drawn), y[drawn])
    return "resample"


class WeightedPipeline(Pipeline):
    """A pipeline that takes `sample_weight`, so that an estimator around it hands the weights on."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if sample_weight is None:
            return super().fit(X, y)
        _fit_steps(self, X, np.asarray(y), np.asarray(sample_weight), seed=0)
        return self


class Recoded(ClassifierMixin, BaseEstimator):
    """Shows its estimator the labels as 0…K−1."""

    def __init__(self, estimator: Any):
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.estimator_ = clone(self.estimator)
        if sample_weight is None:
            self.estimator_.fit(X, codes)
        else:
            self.route_ = fit_weighted(self.estimator_, X, codes, sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.estimator_.predict(X)]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator_.predict_proba(X)


def _fit_steps(pipeline: Pipeline, X: Any, y: np.ndarray, weights: np.ndarray, seed: int) -> str:
    *transformers, last = (step for _, step in pipeline.steps if hasattr(step, "fit"))
    for step in transformers:
        if hasattr(step, "fit_resample"):
            X, y, weights = _after_sampler(step, X, y, weights)
        elif is_frozen(step):
            X = step.transform(X)
        elif _is_supervised(step):
            fit_weighted(step, X, y, weights, seed)
            X = step.transform(X)
        else:
            X = step.fit_transform(X, y)
    return fit_weighted(last, X, y, weights, seed)


def _after_sampler(
    sampler: Any, X: Any, y: np.ndarray, weights: np.ndarray
) -> tuple[Any, np.ndarray, np.ndarray]:
    """A row keeps its weight, and a synthetic one gets the mean weight of its class."""
    X, labels = sampler.fit_resample(X, y)
    if hasattr(sampler, "sample_indices_"):
        return X, labels, weights[sampler.sample_indices_]
    classes, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    carried = (np.bincount(codes, weights) / counts)[np.searchsorted(classes, labels)]
    # An oversampler appends its rows.
    if type(sampler).__module__.startswith("imblearn.over_sampling"):
        carried[: len(y)] = weights
    return X, labels, carried


def _inner(model: Any) -> Iterator[Any]:
    """The estimators directly inside `model`, alone or in a list of (name, estimator, ...) entries."""
    for value in model.get_params(deep=False).values():
        entries = value if isinstance(value, list) else [("", value)]
        parts = (entry[1] for entry in entries if isinstance(entry, tuple) and len(entry) > 1)
        yield from (part for part in parts if isinstance(part, BaseEstimator))


def _is_supervised(model: Any) -> bool:
    # A target encoder leaks the labels unless its own `fit_transform` cross-fits the training rows.
    if not isinstance(model, BaseEstimator) or isinstance(model, TargetEncoder):
        return False
    return get_tags(model).target_tags.required or any(map(_is_supervised, _inner(model)))


def _takes_weights(model: Any) -> bool:
    """Whether `sample_weight` would reach `model` and every learner inside it."""
    if type(model) is Pipeline:
        return True
    accepts = has_fit_parameter(model, "sample_weight") or isinstance(model, FORWARDERS)
    return accepts and all(_takes_weights(part) for part in _inner(model) if _is_supervised(part))


def _opened(value: Any) -> Any:
    """`value`, with each pipeline in it replaced by one that takes weights."""
    if type(value) is Pipeline:
        return WeightedPipeline(value.steps)
    if type(value) in (list, tuple):
        return type(value)(map(_opened, value))
    if isinstance(value, BaseEstimator):
        value.set_params(**{key: _opened(part) for key, part in value.get_params(deep=False).items()})
    return value


def _resample(codes: np.ndarray, weights: np.ndarray, seed: int) -> np.ndarray:
    """Rows drawn in proportion to weight, at even steps for less noise. No weighed class is lost."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(np.flatnonzero(weights))
    reach = np.cumsum(weights[order])
    drawn = order[np.searchsorted(reach, (np.arange(len(codes)) + rng.random()) * reach[-1] / len(codes))]
    lost = order[~np.isin(codes[order], codes[drawn])]
    return np.concatenate([drawn, lost[np.unique(codes[lost], return_index=True)[1]]])
