"""What the estimators share: reading labels and costs, and naming actions."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier, is_regressor
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leastcost.costs.decisions import realised
from leastcost.costs.names import class_name, encode_labels, label_counts, near_misses, sort_classes
from leastcost.costs.table import Costs
from leastcost.data.source import to_frame
from leastcost.errors import ConfigError, DataError
from leastcost.learners.small_classes import naming_small_classes


class CostClassifier(ClassifierMixin, BaseEstimator):
    """Fitted, it has `classes_`, the table `costs_`, and in `actions_` all that `predict` can return."""

    costs: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """1 less the mean cost of the decisions: accuracy under `costs=None`. A search maximises it."""
        decided = self.predict(X)
        check_consistent_length(decided, y, sample_weight)
        actions = pd.Index(self.actions_).get_indexer(decided)
        truth = column_or_1d(_unconverted(y))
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
        labels = _one_spelling(column_or_1d(_unconverted(y), warn=True))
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
        return labels, codes

    def _costs_of(self, X: Any) -> np.ndarray:
        frame = as_frame(X)
        return self.costs_.array(frame if isinstance(frame, pd.DataFrame) else None)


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
        if isinstance(X, pd.DataFrame) or _is_documents(X) or not get_tags(self).input_tags.two_d_array:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        sparse = "csr" if get_tags(self).input_tags.sparse or not issparse(X) else False
        return validate_data(self, X, reset=reset, accept_sparse=sparse, dtype=None, ensure_all_finite=False)

    def _naming_small_classes(self, labels: np.ndarray) -> AbstractContextManager[None]:
        return naming_small_classes(type(self.estimator).__name__, *np.unique(labels, return_counts=True))

    def __sklearn_tags__(self) -> Tags:
        inner = get_tags(self.estimator)
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(inner.input_tags)
        return tags


def as_frame(X: Any) -> Any:
    """An Arrow table as a pandas frame, and anything else as it is."""
    return to_frame(X) if isinstance(X, pa.Table) else X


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


def _unconverted(y: Any) -> Any:
    """scikit-learn would turn a nullable column into floats, and a NaN in a list of text into "nan"."""
    if isinstance(y, pd.DataFrame | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return y.to_numpy()
    return np.array(y, dtype=object) if isinstance(y, list | tuple) else y


def _one_spelling(labels: np.ndarray) -> np.ndarray:
    """The labels in one type, with 1, 1.0 and "1" as the one of them that comes first."""
    names = [name for name in label_counts(labels) if name is not None]
    codes = encode_labels(labels, names)
    if twins := near_misses(names, names):
        raise DataError(f"The labels are spelled in more than one way.{twins} Spell each class one way.")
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
