"""What the estimators share: reading labels and costs, and naming actions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leastcost.costs.names import class_name, encode_labels, label_counts, near_misses, sort_classes
from leastcost.costs.table import Costs
from leastcost.errors import DataError


class CostClassifier(ClassifierMixin, BaseEstimator):
    """Fitted, it has `classes_`, the table `costs_`, and in `actions_` all that `predict` can return."""

    costs: Any

    def _read_labels(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Sets the fitted attributes above. Gives the labels and their positions in `classes_`."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        labels = column_or_1d(y, warn=True)
        check_consistent_length(X, labels)
        # A nullable column comes out of scikit-learn as floats, whatever the labels' own type.
        labels = y.to_numpy() if isinstance(y, pd.Series) else labels
        found = sort_classes(name for name in label_counts(labels) if name is not None)
        encode_labels(labels, found)
        if twins := near_misses(found, found):
            raise DataError(f"The labels are spelled in more than one way.{twins} Spell each class one way.")
        labels = np.array(labels.tolist()) if labels.dtype == object and _all_numbers(labels) else labels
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
        return self.costs_.array(X if isinstance(X, pd.DataFrame) else None)


class Wrapper(CostClassifier):
    """Wraps `estimator`, which gets `X` as it came: a frame keeps its column names."""

    estimator: Any

    def _read_rows(self, X: Any, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self, "estimator_")
        if isinstance(X, pd.DataFrame) or not get_tags(self).input_tags.two_d_array:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        sparse = "csr" if get_tags(self).input_tags.sparse or not issparse(X) else False
        return validate_data(self, X, reset=reset, accept_sparse=sparse, dtype=None, ensure_all_finite=False)

    def __sklearn_tags__(self) -> Tags:
        inner = get_tags(self.estimator)
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(inner.input_tags)
        return tags


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def _all_numbers(labels: np.ndarray) -> bool:
    return pd.api.types.infer_dtype(labels) in ("boolean", "integer", "floating")
