"""Numbers, booleans and durations as a column of the matrix."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from leastcost.columns.schema import kind_of
from leastcost.columns.values import as_numbers
from leastcost.serialization import Serializable

# Learners sum squares in float32, which values past this would overflow.
LARGEST = 1e15
# A column this many times further from zero than it is wide has only a few thousand float32 steps.
FAR = 4096


@dataclass(frozen=True)
class Number(Serializable):
    """(value - origin) * scale. The two infinities become `low` and `high`, just past the training range."""

    kind: str
    origin: float = 0.0
    scale: float = 1.0
    low: float = -1.0
    high: float = 1.0
    STORED_NAMES = ("kind", "origin", "scale", "low", "high")

    @classmethod
    def fit(cls, column: pa.ChunkedArray) -> "Number":
        kind = kind_of(column.type)
        values = _finite(as_numbers(column))
        if not len(values):
            return cls(kind)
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
        return cls(kind, origin, scale, float(low - margin), float(high + margin))

    @property
    def cardinalities(self) -> tuple[int, ...]:
        """For each of its matrix columns, the number of codes, or 0 for a number."""
        return (0,)

    def write(self, column: pa.ChunkedArray, out: np.ndarray) -> None:
        """Fills `out`, which has a row for each output."""
        kinds = {kind_of(column.type), self.kind} - {"null"}
        if len(kinds) > 1 and kinds & {"duration", "time"}:
            raise pa.ArrowInvalid("their units differ")
        with np.errstate(over="ignore", invalid="ignore"):
            values = as_numbers(column, self.origin)
            out[0] = values if self.scale == 1 else np.multiply(values, self.scale, dtype=np.float64)
        if (np.abs(out[0]) > LARGEST).any():
            np.clip(out[0], -LARGEST, LARGEST, out=out[0])
            out[0, values == np.inf] = self.high
            out[0, values == -np.inf] = self.low


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)].astype(np.float64, copy=False)
