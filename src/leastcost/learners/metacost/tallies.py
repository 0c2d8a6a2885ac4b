"""Running totals of the models' answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leastcost.errors import DataError

# Totals are whole numbers of this unit. Unlike floats, they add up the same in any order, so the
# result does not depend on how the resamples are shared out. It leaves room for 8 million models.
UNIT = 2.0**-40


@dataclass
class VoteTotals:
    """`totals` is [row, class]. `models` is keyed by resample, and empty unless they were asked for."""

    totals: np.ndarray
    never_left_out: int = 0
    models: dict[int, Any] = field(default_factory=dict)

    def add(self, rows: np.ndarray | slice, answers: np.ndarray) -> None:
        if not np.isfinite(answers).all():
            raise DataError(
                "A model fitted on one of MetaCost's resamples gave probabilities that are not numbers. "
                "Look for constant or infinite features, or count votes instead with p=False."
            )
        self.totals[rows] += np.rint(answers / UNIT).astype(np.int64)


def merged(tallies: Iterable[VoteTotals]) -> VoteTotals:
    """Their sum, taking one at a time and changing none."""
    remaining = iter(tallies)
    first = next(remaining)
    whole = VoteTotals(first.totals.copy(), first.never_left_out, dict(first.models))
    for part in remaining:
        whole.totals += part.totals
        whole.models.update(part.models)
    return whole
