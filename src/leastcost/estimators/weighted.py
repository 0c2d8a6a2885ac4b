"""Any classifier, fitted with weights."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from leastcost.errors import ConfigError, DataError, nearest
from leastcost.estimators.base import Wrapper, as_frame, seed_of, wrapped_has
from leastcost.learners import weights as kinds
from leastcost.learners.base import margins, probabilities
from leastcost.learners.folds import cross_predict, make_folds
from leastcost.learners.needs import require_no_rebalancing, require_own_rows, require_refits
from leastcost.learners.weighted_fit import fit_classifier
from leastcost.policy.decisions import cheapest_for, realised

KINDS = ("balanced", "costs", "inverse_counts", "tuned")


class WeightedClassifier(Wrapper):
    """Fits a classifier with sample weights, and takes the cheapest action for the class that it names.

    Its probabilities have the weights inside them: they rank well, but are not true frequencies.

    Parameters
    ----------
    estimator : scikit-learn classifier
    weights : "balanced", "inverse_counts", "costs", "tuned", {class: weight} or {"column": name}
        "tuned" searches for the class weights of least out-of-fold cost. A weight column is no feature.
    costs : Costs, or any table that it takes
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_, actions_, weights_ : ndarray
        The columns of `predict_proba`, all that `predict` can return, and each training row's weight.
    estimator_, costs_, route_
        The fitted clone, the cost table, and how the weights reached the clone:
        "sample_weight", "class_weight", "resample", or "none" if only one class has weight.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> WeightedClassifier(DummyClassifier(), {0: 1, 1: 5}).fit([[0]] * 3, [0, 0, 1]).predict([[0]])
    array([1])
    """

    def __init__(
        self, estimator: Any, weights: Any = "balanced", *, costs: Any = None, random_state: Any = 0
    ):
        self.estimator = estimator
        self.weights = weights
        self.costs = costs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        rows = self._read_rows(X, reset=True)
        require_refits(self.estimator, "Weighting")
        labels, codes = self._read_labels(rows, y)
        seed = seed_of(self.random_state)
        with self._naming_small_classes(labels):
            if self._column is not None:
                self.weights_ = self._given(as_frame(X), self._column)
            else:
                self.weights_ = self._weigh(rows, codes, self._costs_of(X), seed)
            self.estimator_, self.route_ = fit_classifier(self.estimator, rows, labels, self.weights_, seed)
        if self.route_ == "resample":
            require_no_rebalancing(self.estimator)
        return self

    def predict(self, X: Any) -> np.ndarray:
        rows = self._read_rows(X, reset=False)
        named = np.searchsorted(self.classes_, np.ravel(self.estimator_.predict(rows)))
        return self.actions_[cheapest_for(named, self._costs_of(X))]

    @wrapped_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        rows = self._read_rows(X, reset=False)
        return margins(self.estimator_, rows, self.classes_)

    @wrapped_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self._read_rows(X, reset=False)
        return probabilities(self.estimator_, rows, self.classes_)

    @property
    def _column(self) -> str | None:
        by_column = isinstance(self.weights, Mapping) and set(self.weights) == {"column"}
        return self.weights["column"] if by_column else None

    def _read_rows(self, X: Any, reset: bool) -> Any:
        if self._column is not None and isinstance(frame := as_frame(X), pd.DataFrame):
            X = frame.drop(columns=self._column, errors="ignore")
        return super()._read_rows(X, reset)

    def _given(self, X: Any, column: str) -> np.ndarray:
        if column not in getattr(X, "columns", ()):
            raise DataError(f"There is no weight column {column!r}. Pass a DataFrame that has it.")
        return kinds.checked(X[column], f"The column {column!r}")

    def _weigh(self, X: Any, codes: np.ndarray, costs: np.ndarray, seed: int) -> np.ndarray:
        is_named = isinstance(self.weights, str) and self.weights in KINDS
        if not (is_named or isinstance(self.weights, Mapping)):
            raise ConfigError(
                f"`weights` must be one of {', '.join(KINDS)}, {{class: weight}} or {{'column': name}}."
                + nearest(str(self.weights), KINDS)
            )

        def cost(by_class: np.ndarray) -> float:
            def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
                labels, weights = self.classes_[codes[train]], by_class[0, codes[train]]
                model, _ = fit_classifier(self.estimator, _safe_indexing(X, train), labels, weights, seed)
                return np.searchsorted(self.classes_, np.ravel(model.predict(_safe_indexing(X, test))))

            require_own_rows(self.estimator, "Tuning the weights")
            named = cross_predict(make_folds(codes, seed=seed), predict)
            return float(realised(cheapest_for(named, costs), codes, costs).sum())

        stakes = kinds.from_costs(costs)
        by_class = kinds.class_weights(self.weights, codes, self.costs_.classes, stakes, cost)
        return kinds.of_rows(by_class, codes)
