"""Means of per-row quantities, with what it takes to tell a change from noise."""

from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import ndtr

from leastcost.metrics.additive import Additive


class Mean(BaseModel, frozen=True):
    """`rows` is the number of equally weighted rows that would give the mean this precisely."""

    value: float
    variance: float
    rows: float

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> Self:
        if not weights.any():
            return cls(value=0, variance=0, rows=0)
        shares = weights / weights.sum()
        value = shares @ values
        squares = (values - value) ** 2
        variance, error = shares @ squares, shares**2 @ squares
        rows = variance / error if error else effective_rows(weights)
        return cls(value=value, variance=variance, rows=rows)

    @classmethod
    def share(cls, count: float, rows: float) -> Self:
        return cls(value=count / rows, variance=count / rows * (1 - count / rows), rows=rows)

    def p_value_of_gap(self, other: "Mean") -> float:
        """The two-sided p-value of the gap between two samples' means.

        Rare events are skewed, and the pooled variance alone overrates a small sample with a few too many.
        """
        gap, rows = abs(self.value - other.value), self.rows + other.rows
        pooled = (self.variance * self.rows + other.variance * other.rows) / rows
        pooled += gap**2 * self.rows * other.rows / rows**2
        variance = max(pooled, (self.variance + other.variance) / 2)
        if not variance:
            return 1.0
        return float(2 * ndtr(-gap / np.sqrt(variance / self.rows + variance / other.rows)))


class Moments(Additive, frozen=True):
    """What gives the mean of each column of a [row, column] matrix that arrives in pieces."""

    rows: int = 0
    sums: list[float] = []
    squares: list[float] = []

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        values = np.asarray(values, dtype=np.float64)
        sums, squares = values.sum(axis=0), np.square(values).sum(axis=0)
        return cls(rows=len(values), sums=sums.tolist(), squares=squares.tolist())

    def means(self) -> list[Mean]:
        """One for each column, or none before the first row."""
        if not self.rows:
            return []
        values = np.divide(self.sums, self.rows)
        variances = np.maximum(np.divide(self.squares, self.rows) - values**2, 0)
        return [Mean(value=m, variance=v, rows=self.rows) for m, v in zip(values, variances, strict=True)]


def effective_rows(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())
