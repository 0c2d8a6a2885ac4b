"""The kinds of weights. A `by_class` array, [row or 1, class], says what a row would weigh in each class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from leastcost.costs.names import class_name, encode_labels, label_counts
from leastcost.errors import ConfigError, DataError, listed, nearest


def balanced_weights(y: Any) -> np.ndarray:
    """One weight a row, `n / (K · n_k)`. In a 2-D `y`, each distinct set of labels is a class."""
    labels = pd.DataFrame(y.toarray() if issparse(y) else y)
    if labels.empty:
        raise DataError("There are no labels to weigh. Pass one label, or one row of labels, for each row.")
    if nulls := int(labels.isna().any(axis=1).sum()):
        raise DataError(f"{nulls:,} rows have a null label. Drop or label them before computing weights.")
    if labels.shape[1] == 1:
        codes = encode_labels(labels.iloc[:, 0], [str(name) for name in label_counts(labels.iloc[:, 0])])
    else:
        codes = labels.groupby([column for _, column in labels.items()], sort=False).ngroup().to_numpy()
    return balanced(np.bincount(codes))[codes]


def balanced(counts: np.ndarray) -> np.ndarray:
    return counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))


def inverse_counts(counts: np.ndarray) -> np.ndarray:
    """`1 / n_k`, scaled so that the classes' weights, not the rows', average 1."""
    inverse = 1 / np.maximum(counts, 1)
    return inverse / inverse[counts > 0].mean()


BY_COUNTS = {"balanced": balanced, "inverse_counts": inverse_counts}


def from_costs(costs: np.ndarray) -> np.ndarray:
    """What is at stake in each class: the sum, over actions, of the cost above the cheapest one."""
    return (costs - costs.min(axis=1, keepdims=True)).sum(axis=1)


def given_by_class(weights: Mapping[Any, float], classes: Sequence[str], key: str = "weights") -> np.ndarray:
    named = {class_name(label): weight for label, weight in weights.items()}
    if missing := [name for name in classes if name not in named]:
        strays = [name for name in named if name not in classes]
        hint = nearest(strays[0], missing) if strays else ""
        raise ConfigError(f"`{key}` has no entry for class {listed(missing)}. Give one for each class.{hint}")
    return checked([named[name] for name in classes], f"`{key}`")


def checked(weights: Any, origin: str) -> np.ndarray:
    given = pd.Series(weights)
    if given.dtype.kind in "mM":
        raise DataError(f"{origin} has dates or durations, not weights. Each must be a number, 0 or more.")
    values = pd.to_numeric(given, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if bad := np.count_nonzero(~np.isfinite(values) | (values < 0)):
        raise DataError(
            f"{origin} has {bad:,} null, negative or non-numeric weights. Each must be a number, 0 or more."
        )
    if not values.any():
        raise DataError(f"{origin} has only zero weights. At least one must be above zero.")
    return values


def of_rows(by_class: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's weight in its own class."""
    return np.broadcast_to(by_class, (len(y), by_class.shape[1]))[np.arange(len(y)), y]


def of_mean_one(by_class: np.ndarray, y: np.ndarray) -> np.ndarray:
    mean = of_rows(by_class, y).mean()
    if mean == 0:
        raise ConfigError("Every action costs the same, so the costs give no weights. Correct the costs.")
    return by_class / mean


def mean_by_class(values: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(y, values, classes) / np.maximum(np.bincount(y, minlength=classes), 1)
