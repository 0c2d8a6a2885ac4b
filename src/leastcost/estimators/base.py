"""What the estimators share: reading labels and costs, and naming actions."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier, is_regressor
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leastcost.columns.values import to_frame
from leastcost.costs.names import class_name, encode_labels, label_counts, near_misses, sort_classes
from leastcost.costs.table import Costs, CostTable
from leastcost.errors import ConfigError, DataError, LeastcostWarning
from leastcost.learners.needs import require_labels
from leastcost.learners.small_classes import naming_small_classes
from leastcost.policy.decisions import least, realised, risks


class CostClassifier(ClassifierMixin, BaseEstimator):
    """Fitted, it has `classes_`, the table `costs_`, and in `actions_` all that `predict` can return."""

    costs: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """1 less the mean cost of the decisions: accuracy under `costs=None`. A search maximises it."""
        decided = self.predict(X)
        check_consistent_length(decided, y, sample_weight)
        actions = pd.Index(self.actions_).get_indexer(decided)
        truth = column_or_1d(unconverted(y))
        if self.costs is None:
            # A fold may hold a class that training did not, which is a mistake like any other.
            names = sort_classes(str(name) for name in label_counts(truth))
            right = np.array(names)[encode_labels(truth, names)] == np.array(self.costs_.actions)[actions]
            return float(np.average(right, weights=sample_weight))
        paid = realised(actions, encode_labels(truth, self.costs_.classes), self._costs_of(X))
        return 1 - float(np.average(paid, weights=sample_weight))

    def _read_labels(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Sets the fitted attributes above. Gives the labels and their positions in `classes_`."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        labels = _one_spelling(column_or_1d(unconverted(y), warn=True))
        check_consistent_length(X, labels)
        check_classification_targets(labels)
        self.classes_, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(self.classes_) < 2:
            raise DataError(f"The labels hold {len(counts)} class. Give rows of at least two classes.")
        names = [class_name(label) for label in self.classes_]
        self.costs_ = Costs.of(self.costs).resolve(names, counts)
        actions = [class_name(action) for action in self.costs_.actions]
        if set(actions) <= set(names):
            self.actions_ = self.classes_[[names.index(action) for action in actions]]
        else:
            self.actions_ = np.array(self.costs_.actions, dtype=object)
        _warn_of_scaling(self.costs_.columns, X)
        return labels, codes

    def _costs_of(self, X: Any) -> np.ndarray:
        return costs_of(self.costs_, X)


class RiskClassifier(CostClassifier):
    """One with honest probabilities, which decides by the minimum-cost rule."""

    predict_proba: Callable[[Any], np.ndarray]

    def predict_risk(self, X: Any) -> np.ndarray:
        """The expected cost of each row under each of `actions_`."""
        return risks(self.predict_proba(X), self._costs_of(X))

    def predict(self, X: Any) -> np.ndarray:
        codes = least(self.predict_risk(X))
        return self.actions_[codes]


class Wrapper(CostClassifier):
    """Wraps `estimator`, which gets `X` as it came: a frame keeps its column names."""

    estimator: Any

    def _read_rows(self, X: Any, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self, "estimator_")
        elif not _is_classifier(self.estimator):
            raise ConfigError(
                "`estimator` must be a scikit-learn classifier, such as LogisticRegression(), "
                f"not {repr(self.estimator)[:80]}."
            )
        X = to_frame(X) if isinstance(X, pa.Table) else X
        if _is_frame(X) or _is_documents(X) or not get_tags(self).input_tags.two_d_array:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        sparse = "csr" if get_tags(self).input_tags.sparse or not issparse(X) else False
        return validate_data(self, X, reset=reset, accept_sparse=sparse, dtype=None, ensure_all_finite=False)

    def _read_labels(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        labels, codes = super()._read_labels(X, y)
        require_labels(self.estimator, self.classes_)
        return labels, codes

    def _naming_small_classes(self, labels: np.ndarray) -> AbstractContextManager[None]:
        return naming_small_classes(type(self.estimator).__name__, *np.unique(labels, return_counts=True))

    def __sklearn_tags__(self) -> Tags:
        inner = get_tags(self.estimator)
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(inner.input_tags)
        if tags.classifier_tags and inner.classifier_tags:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
        return tags


def wrapped_has(method: str) -> Callable[[Any], Any]:
    """Offers a wrapper's method only where its estimator has this one."""
    return available_if(lambda self: hasattr(self.estimator, method))


def costs_of(table: CostTable, X: Any) -> np.ndarray:
    frame = as_frame(X) if table.columns or table.constants else None
    return table.array(frame if isinstance(frame, pd.DataFrame) else None)


def as_frame(X: Any) -> Any:
    """Another library's frame as a pandas one, and anything else as it is."""
    return to_frame(pa.table(X)) if _is_frame(X) and not isinstance(X, pd.DataFrame) else X


def _is_frame(X: Any) -> bool:
    return hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns")


def _warn_of_scaling(columns: tuple[str, ...], X: Any) -> None:
    """By the marks that scikit-learn's scalers leave."""
    frame: Any = as_frame(X) if columns else None
    for name in (name for name in columns if isinstance(frame, pd.DataFrame) and name in frame):
        values = frame[name]
        if isinstance(values, pd.Series) and values.dtype.kind == "f" and values.nunique() > 2:
            low, lower, median, upper, high = values.quantile([0, 0.25, 0.5, 0.75, 1])
            marks = [(values.mean(), values.std(ddof=0)), (low, high), (median, upper - lower)]
            if np.isclose(marks, [0, 1], atol=1e-6).all(axis=1).any():
                warnings.warn(
                    f"The costs read {name!r}, which looks scaled, so it is no longer money. "
                    "Put the scaler inside this estimator: wrap the whole pipeline.",
                    LeastcostWarning,
                    stacklevel=4,
                )


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def _is_classifier(estimator: Any) -> bool:
    """A user's own classifier may lack the mixin, so only what is known to be something else is refused."""
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        return False
    return is_classifier(estimator) or (hasattr(estimator, "predict") and not is_regressor(estimator))


def _is_documents(X: Any) -> bool:
    """One text or dict a row, for a pipeline that starts with a vectoriser. Its tags do not say so."""
    return isinstance(X, list | np.ndarray | pd.Series) and isinstance(next(iter(X), None), str | Mapping)


def unconverted(y: Any) -> Any:
    """scikit-learn would turn a nullable column into floats, and a NaN in a list of text into "nan"."""
    if isinstance(y, pd.DataFrame | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return y.to_numpy()
    return np.array(y, dtype=object) if isinstance(y, list | tuple) else y


def _one_spelling(labels: np.ndarray) -> np.ndarray:
    """The labels in one type, with 1, 1.0 and "1" as the one of them that comes first."""
    names = [name for name in label_counts(labels) if name is not None]
    codes = encode_labels(labels, names)
    if misspelled := near_misses(names, names):
        raise DataError(f"The labels are spelled in more than one way.{misspelled} Spell each class one way.")
    classes = labels[np.unique(codes, return_index=True)[1]]
    if classes.dtype == object:
        kind = pd.api.types.infer_dtype(classes)
        if kind in ("boolean", "integer", "floating", "mixed-integer-float"):
            classes = np.array(classes.tolist())
        elif kind == "decimal":
            classes = pd.to_numeric(names)
        elif kind != "string":
            classes = np.array(names, dtype=object)
    return classes[codes]
