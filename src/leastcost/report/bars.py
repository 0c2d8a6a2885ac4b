"""Bars that the browser draws, so that names wrap at any width and show in any script."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Bar:
    """Where a bar starts, its width and where zero is, in percent of the track."""

    start: float
    width: float
    zero: float


def bars(values: Sequence[float | None]) -> list[Bar]:
    """Bars on one scale that includes zero. A missing value has no width."""
    sizes = [value if value is not None and math.isfinite(value) else 0.0 for value in values]
    low, high = min([0.0, *sizes]), max([0.0, *sizes])

    def position(value: float) -> float:
        return 100 * (value - low) / (high - low) if high > low else 0.0

    zero = position(0)
    return [Bar(min(position(size), zero), abs(position(size) - zero), zero) for size in sizes]
