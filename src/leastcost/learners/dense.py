"""The feature matrix as linear models need it: no nulls, one scale, and a column for each category."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leastcost.serialization import Serializable

# Rarer codes get no column of their own, which bounds the width of the result.
MOST_CATEGORIES = 64
# Keeps a wild value in a new row within the range of float32.
MOST_DEVIATIONS = 1e6


@dataclass(frozen=True)
class DenseEncoder(Serializable):
    """Columns out: the standardised numbers, a flag for each column that had nulls, then one-hot codes."""

    cardinalities: np.ndarray
    medians: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    flagged: np.ndarray
    STORED_NAMES = ("levels", "medians", "means", "scales", "flagged")

    @classmethod
    def fit(cls, X: np.ndarray, cardinalities: tuple[int, ...] = ()) -> Self:
        widths = np.minimum(np.array(cardinalities or [0] * X.shape[1], dtype=np.int64), MOST_CATEGORIES)
        summaries = np.array([_summary(X[:, j]) for j in np.flatnonzero(widths == 0)]).reshape(-1, 3)
        medians, means, scales = summaries.T.copy()
        return cls(widths, medians, means, scales, np.flatnonzero(np.isnan(X).any(axis=0)))

    @property
    def width(self) -> int:
        return len(self.means) + len(self.flagged) + int(self.cardinalities.sum())

    def transform(self, X: np.ndarray) -> np.ndarray:
        dense = np.zeros((len(X), self.width), dtype=np.float32)
        # A few rows at a time, so that the float64 steps stay in the cache.
        for start in range(0, len(X), 2048):
            self._fill(dense[start : start + 2048], X[start : start + 2048])
        return dense

    def _fill(self, dense: np.ndarray, X: np.ndarray) -> None:
        numbers = X[:, self.cardinalities == 0].astype(np.float64)
        np.copyto(numbers, self.medians, where=np.isnan(numbers))
        numbers -= self.means
        numbers /= self.scales
        flags, codes = len(self.means), len(self.means) + len(self.flagged)
        dense[:, :flags] = numbers.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS, out=numbers)
        dense[:, flags:codes] = np.isnan(X[:, self.flagged])
        for j in np.flatnonzero(self.cardinalities):
            rows = np.flatnonzero(X[:, j] < self.cardinalities[j])
            dense[rows, codes + X[rows, j].astype(np.intp)] = 1
            codes += self.cardinalities[j]


def _summary(column: np.ndarray) -> tuple[float, float, float]:
    """The median, then the mean and the deviation once nulls are filled with it."""
    values = column.astype(np.float64)
    null = np.isnan(values)
    median = 0.0 if null.all() else float(np.median(values[~null]))
    values[null] = median
    return median, float(values.mean()), float(values.std()) if np.ptp(values) else 1.0
