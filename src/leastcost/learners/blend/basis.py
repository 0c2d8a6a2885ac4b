"""Numeric columns reshaped by their own quantiles, for the blend's members that need one scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from leastcost.learners.dense import DenseEncoder
from leastcost.serialization import Plain

RANK_QUANTILES = np.linspace(0, 1, 65)
RAMP_QUANTILES = np.array([0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1])
MOST_STEPS = 16
# Shapes after the first are left out where they would make more curves than this.
MOST_CURVES = 2000


@dataclass(frozen=True)
class Curve:
    """A broken line through the points (`knots`, `values`), level beyond its ends, applied to one column."""

    column: int
    knots: np.ndarray
    values: np.ndarray

    def at(self, x: np.ndarray) -> np.ndarray:
        if len(self.knots) != 2:
            return np.interp(x, self.knots, self.values)
        # The same line, several times as fast.
        (low, high), (first, last) = self.knots, self.values
        return (x.clip(low, high) - low) * ((last - first) / (high - low)) + first


Lines = list[tuple[np.ndarray, np.ndarray]]


def ranks(ordered: np.ndarray) -> Lines:
    """The normal score of a value's rank. For skewed amounts it is near the logarithm, so ratios survive."""
    knots = _quantiles(ordered, RANK_QUANTILES)
    middle = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / 2
    return [(knots, ndtri(middle / len(ordered)).clip(-3, 3))]


def squashed(ordered: np.ndarray) -> Lines:
    """Straight through the bulk of the values and logarithmic in the tails, with unit deviation."""
    low, median, high = np.quantile(ordered, [0.25, 0.5, 0.75])
    # An interquartile range that is nearly nothing would turn the column into a flag.
    spread = max((high - low) / 1.35, 1e-9) if high > low else 1.0
    bent = np.arcsinh((ordered - median) / spread)
    steps = np.linspace(bent[0] - 1, bent[-1] + 1, 65)
    return [(median + spread * np.sinh(steps), steps / (bent.std() or 1))]


def straight(ordered: np.ndarray) -> Lines:
    """The standardised value. Only here does the difference between two large columns survive."""
    ends = ordered[[0, -1]] + np.array([-1, 1])
    return [(ends, ends)]


def ramps(ordered: np.ndarray) -> Lines:
    """A rise from 0 to 1 between each two neighbouring quantiles. Weighted sums of them draw any curve."""
    knots = _quantiles(ordered, RAMP_QUANTILES)
    return [(knots[k : k + 2], np.array([0.0, 1.0])) for k in range(len(knots) - 1) if len(knots) > 2]


def steps(ordered: np.ndarray) -> Lines:
    """A flag for each value of a column that has few: such numbers are often the codes of categories."""
    values = np.unique(ordered)
    return [(values, flag) for flag in np.eye(len(values))] if 2 < len(values) <= MOST_STEPS else []


def _quantiles(ordered: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    return np.unique(ordered[np.rint(quantiles * (len(ordered) - 1)).astype(int)])


Shape = Callable[[np.ndarray], Lines]


@dataclass(frozen=True)
class Basis:
    """Columns out: a centred one for each curve, then the null flags and one-hot codes of `DenseEncoder`."""

    dense: DenseEncoder
    curves: list[Curve]

    @classmethod
    def fit(cls, X: np.ndarray, cardinalities: tuple[int, ...], shapes: Sequence[Shape]) -> Self:
        dense = DenseEncoder.fit(X, cardinalities)
        columns = np.sort(dense.transform(X).T[: len(dense.means)].astype(np.float64, order="C"))
        curves: list[Curve] = []
        for shape in shapes:
            more = [
                Curve(column, knots, heights - np.interp(ordered, knots, heights).mean())
                for column, ordered in enumerate(columns)
                for knots, heights in shape(ordered)
            ]
            if not curves or len(curves) + len(more) <= MOST_CURVES:
                curves += more
        return cls(dense, curves)

    def transform(self, X: np.ndarray) -> np.ndarray:
        dense = self.dense.transform(X)
        numbers = np.ascontiguousarray(dense[:, : len(self.dense.means)].T, dtype=np.float64)
        Z = np.empty((len(self.curves) + dense.shape[1] - len(numbers), len(X)), dtype=np.float32)
        for place, curve in enumerate(self.curves):
            Z[place] = curve.at(numbers[curve.column])
        Z[len(self.curves) :] = dense[:, len(numbers) :].T
        return np.ascontiguousarray(Z.T)

    @property
    def work(self) -> float:
        bent = sum(len(curve.knots) > 2 for curve in self.curves)
        return 0.2 + 0.04 * bent + 0.006 * (len(self.curves) + self.dense.width)

    def dump(self) -> Plain:
        return {
            "dense": self.dense.dump(),
            "columns": np.array([curve.column for curve in self.curves], dtype=np.int64),
            "ends": np.cumsum([len(curve.knots) for curve in self.curves], dtype=np.int64),
            "knots": np.concatenate([[], *(curve.knots for curve in self.curves)]),
            "values": np.concatenate([[], *(curve.values for curve in self.curves)]),
        }

    @classmethod
    def load(cls, plain: Plain) -> Self:
        knots, values = (np.split(plain[part], plain["ends"]) for part in ["knots", "values"])
        return cls(DenseEncoder.load(plain["dense"]), list(map(Curve, plain["columns"], knots, values)))
