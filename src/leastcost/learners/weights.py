"""The kinds of weights. A `by_class` array, [row or 1, class], says what a row would weigh in each class."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from leastcost.costs.names import class_name, encode_labels, label_counts
from leastcost.costs.table import balanced
from leastcost.errors import ConfigError, DataError, listed, nearest

POWERS = (1.0, 0.5, 1.5, 0.0, 0.75, 1.25)
MOST_CLASSES_MOVED_ALONE = 4


def balanced_weights(y: Any) -> np.ndarray:
    """Sample weights that balance the classes: `n / (K · n_k)` for a row of class `k`.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_labels)
        The labels. In two dimensions, each distinct set of labels is a class.

    Returns
    -------
    ndarray of shape (n_samples,)

    Examples
    --------
    >>> balanced_weights(["no", "no", "yes"]).tolist()
    [0.75, 0.75, 1.5]
    """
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


def inverse_counts(counts: np.ndarray) -> np.ndarray:
    """`1 / n_k`, scaled so that the classes' weights, not the rows', average 1."""
    inverse = 1 / np.maximum(counts, 1)
    return inverse / inverse[counts > 0].mean()


BY_COUNTS = {"balanced": balanced, "inverse_counts": inverse_counts}


def class_weights(
    kind: Any, y: np.ndarray, classes: Sequence[str], stakes: np.ndarray, cost: Callable, prior: Any = 1
) -> np.ndarray:
    """A `by_class` array of the named or given kind. `stakes` and `cost` are as for `search_weights`."""
    if isinstance(kind, Mapping):
        return given_by_class(kind, classes)[None] * prior
    if kind in BY_COUNTS:
        return BY_COUNTS[kind](np.bincount(y, minlength=len(classes)))[None]
    return search_weights(stakes * prior, y, cost) if kind == "tuned" else of_mean_one(stakes * prior, y)


def search_weights(stakes: np.ndarray, y: np.ndarray, cost: Callable[[np.ndarray], float]) -> np.ndarray:
    """Tries powers of the classes' mean `stakes`, then halves and doubles the costliest classes in turn.

    `cost` cross-validates an array of [1, class] weights. The best one is returned.
    """
    means = np.maximum(mean_by_class(of_rows(of_mean_one(stakes, y), y), y, stakes.shape[1]), 1e-6)
    options = [of_mean_one(means[None] ** power, y) for power in POWERS]
    lowest, best = min(((cost(option), option) for option in options), key=lambda pair: pair[0])
    for code in np.argsort(-means)[: min(MOST_CLASSES_MOVED_ALONE, len(means) - 1)]:
        for factor in (0.5, 2.0):
            moved = of_mean_one(np.where(np.arange(len(means)) == code, best * factor, best), y)
            if (found := cost(moved)) < lowest:
                lowest, best = found, moved
                break
    return best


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
