"""What a wrapped estimator needs, as its tags and parts tell, where a way of fitting cannot give it."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from leastcost.errors import ConfigError


def is_frozen(estimator: Any) -> bool:
    """Whether `fit` leaves the classifier as it is."""
    if isinstance(estimator, Pipeline):
        return is_frozen(estimator[-1])
    return isinstance(estimator, FrozenEstimator)


def require_refits(estimator: Any, method: str) -> None:
    if is_frozen(estimator):
        raise ConfigError(
            f"{method} works by fitting the model anew, and a FrozenEstimator ignores that. "
            "Use MinimumCostClassifier, or pass the estimator itself."
        )


def require_own_rows(estimator: Any, method: str) -> None:
    """For a `method` that fits on some of the rows."""
    if get_tags(estimator).input_tags.pairwise and not is_frozen(estimator):
        raise ConfigError(
            f"{method} fits on some of the rows, but {type(estimator).__name__} takes a precomputed matrix "
            "with a column for every training row. Give it the features, and name a kernel or metric."
        )


def require_labels(estimator: Any, labels: np.ndarray, kind: str = "classes") -> None:
    tags, name = get_tags(estimator), type(estimator).__name__
    if not tags.target_tags.single_output:
        raise ConfigError(
            f"{name} needs several labels a row, and there is one. Pass the classifier inside it."
        )
    if tags.classifier_tags and not tags.classifier_tags.multi_class and len(set(labels)) > 2:
        raise ConfigError(
            f"{name} can tell only two classes apart, and there are {len(set(labels))} {kind}. "
            "Wrap it in OneVsRestClassifier."
        )


def require_no_rebalancing(estimator: Any) -> None:
    """For weights that became a resample."""
    for part in [*estimator.get_params().values(), estimator]:
        if hasattr(part, "fit_resample") or type(part).__module__.startswith("imblearn.ensemble"):
            raise ConfigError(
                f"{type(part).__name__} rebalances the classes, which undoes the weights here. "
                "Remove it, or use MinimumCostClassifier."
            )
