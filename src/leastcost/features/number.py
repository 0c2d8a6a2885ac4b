"""Numbers, booleans and durations as a column of the matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from leastcost.columns.schema import kind_of
from leastcost.columns.values import as_numbers
from leastcost.serialization import Serializable

# Learners sum squares in float32, which values past this would overflow.
LARGEST = 1e15
# A column this many times further from zero than it is wide has only a few thousand float32 steps.
FAR = 4096
# A few values are absurd if they lie this many times further out than all the rest, as 999999999 for
# "unknown" does. Where training met none, a new value has to be further out still.
GAP, MOST_ABSURD, UNHEARD_OF = 100, 0.1, 1000


@dataclass(frozen=True)
class Number(Serializable):
    """(value - origin) * scale. The two infinities become `low` and `high`, just past the training range.

    A finite value outside the `fence` is absurd, and counts as null.
    """

    kind: str
    origin: float = 0.0
    scale: float = 1.0
    low: float = -1.0
    high: float = 1.0
    fence: tuple[float, ...] | None = None
    STORED_NAMES = ("kind", "origin", "scale", "low", "high", "fence")

    @classmethod
    def fit(cls, column: pa.ChunkedArray, y: np.ndarray) -> "Number":
        kind = kind_of(column.type).replace("category", "number")
        values = _finite(as_numbers(column))
        if not len(values):
            return cls(kind)
        fence = _fence(values)
        if fence and (absurd := _outside(as_numbers(column), fence)).any():
            column = column.filter(~absurd)
            values = _finite(as_numbers(column))
        first, middle, last = map(float, np.quantile(values, [0.01, 0.5, 0.99], method="lower"))
        width = last - first or float(values.max()) - float(values.min())
        origin = middle if abs(middle) > FAR * width else 0.0
        values = _finite(as_numbers(column, origin)) if origin else values
        sizes = np.abs(values)
        typical = float(np.quantile(sizes[sizes > 0], 0.5, method="lower")) if sizes.any() else 1.0
        scale = 1.0 if 1e-6 < typical < 1e12 else 2.0 ** min(1000, -int(np.log2(typical)))
        with np.errstate(over="ignore"):
            ends = np.array([values.min(), values.max()]) * scale
        low, high = ends.clip(-LARGEST, LARGEST).astype(np.float32)
        margin = (high - low) / 10 or 1
        return cls(kind, origin, scale, float(low - margin), float(high + margin), fence)

    @property
    def cardinalities(self) -> tuple[int, ...]:
        return (0,)

    def write(self, column: pa.ChunkedArray, out: np.ndarray) -> None:
        if (kind := kind_of(column.type)) not in (self.kind, "null") and {kind, self.kind} & {
            "duration",
            "time",
        }:
            raise pa.ArrowInvalid("their units differ")
        values, (low, high) = as_numbers(column, self.origin), self._ordinary
        if (
            self.scale == 1
            and len(values)
            and low <= np.fmin.reduce(values).item()
            and np.fmax.reduce(values).item() <= high
        ):
            out[0] = values
            return
        with np.errstate(over="ignore", invalid="ignore"):
            out[0] = values if self.scale == 1 else np.multiply(values, self.scale, dtype=np.float64)
        if (np.abs(out[0]) > LARGEST).any():
            np.clip(out[0], -LARGEST, LARGEST, out=out[0])
            out[0, values == np.inf] = self.high
            out[0, values == -np.inf] = self.low
        if self.fence:
            out[0, _outside(values, np.subtract(self.fence, self.origin))] = np.nan

    @cached_property
    def _ordinary(self) -> list[float]:
        """The range of the values that need no mending."""
        return np.subtract(self.fence or (-np.inf, np.inf), self.origin).clip(-LARGEST, LARGEST).tolist()

    def describe(self, value: float) -> str:
        """A value of the matrix, as the column had it."""
        return f"{value / self.scale + self.origin:.6g}"

    def absurd(self, column: pa.ChunkedArray) -> np.ndarray:
        values = as_numbers(column)
        return values[_outside(values, self.fence)] if self.fence else values[:0]


def _fence(values: np.ndarray) -> tuple[float, float] | None:
    middle = float(np.quantile(values, 0.5, method="lower"))
    with np.errstate(over="ignore"):
        distances = np.abs(values - middle)
        # Where most values are equal, such as 0, the others are no oddities.
        distances = distances[distances > 0]
        few = int(min(MOST_ABSURD * len(values), len(distances) / 2))
        if not few:
            return None
        furthest = np.sort(np.partition(distances, -few - 1)[-few - 1 :])
        gaps = np.flatnonzero(furthest[1:] > GAP * furthest[:-1])
        reach = furthest[gaps[0]] * GAP if len(gaps) else furthest[-1] * UNHEARD_OF
    return (middle - float(reach), middle + float(reach)) if np.isfinite(reach) else None


def _outside(values: np.ndarray, fence: Any) -> np.ndarray:
    outside = (values < np.float64(fence[0])) | (values > np.float64(fence[1]))
    return outside & np.isfinite(values) if outside.any() else outside


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)].astype(np.float64, copy=False)
