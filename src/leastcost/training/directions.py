"""Columns with which the probability may move only one way: under `monotone`, and a user's own scores."""

from collections.abc import Collection

import numpy as np
from scipy.stats import rankdata

from leastcost.config import ScoreColumns
from leastcost.config.monotone import signs
from leastcost.errors import ConfigError, DataError, listed, nearest
from leastcost.features.number import Number
from leastcost.training.dataset import Dataset
from leastcost.training.plan import Plan


def directions(data: Dataset, plan: Plan) -> np.ndarray:
    """For each matrix column: 1 if the second class may only rise with it, -1 if only fall, or else 0."""
    if isinstance(plan.learner, ScoreColumns) and len(data.classes) == 2:
        return np.array([_trend(column, data.y) for column in data.X.T])
    by_column = signs(plan.monotone, data.table.classes) if plan.monotone and plan.has_probabilities else {}
    return np.array([by_column.get(name, 0) for name in data.features.sources])


def bounds(X: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """[low or high, column]: the training range of the columns that have a direction."""
    ends = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])
    return np.where((signs != 0) & ~np.isnan(ends), ends, np.array([[-np.inf], [np.inf]], X.dtype))


def check_directions(data: Dataset, plan: Plan, columns: Collection[str]) -> None:
    """`columns` are those that may be features. One that never varies has no direction to break."""
    classes = data.table.classes
    key, named = "monotone", list(signs(plan.monotone, classes)) if plan.monotone else []
    if isinstance(plan.learner, ScoreColumns):
        key, named = "learner.scores", list(plan.learner.columns)
        if len(named) != len(classes) and (len(named), len(classes)) != (1, 2):
            raise ConfigError(
                f"`learner.scores` names {listed(named)}, but the classes are {listed(classes)}. "
                "Name a column for each class."
            )
    for name in named:
        if name not in columns:
            raise DataError(
                f"`{key}` names {name!r}, which is absent, excluded or has another role."
                + (nearest(name, columns) or " Name a feature.")
            )
        if name in data.features.encoders and not isinstance(data.features.encoders[name], Number):
            raise DataError(
                f"`{key}` names {name!r}, which is a {data.features.kinds[name]}, not a number. "
                "Store it as numbers."
            )


def _trend(scores: np.ndarray, y: np.ndarray) -> int:
    ranks = rankdata(scores[known := ~np.isnan(scores)])
    return 1 if (ranks - (len(ranks) + 1) / 2) @ y[known] >= 0 else -1
