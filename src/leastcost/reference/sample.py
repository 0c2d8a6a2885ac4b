"""A few of the holdout's rows as the model takes them, on which monitoring tries a change of a feature."""

import base64
import io
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

MOST_ROWS, FEWEST_ROWS = 3000, 300
MOST_NUMBERS = 300_000


class SampledRows(NamedTuple):
    """`bins` is [row, feature], and the `weights` add up to 1."""

    matrix: np.ndarray
    bins: np.ndarray
    costs: np.ndarray
    weights: np.ndarray


class HoldoutSample(BaseModel, frozen=True):
    """A NumPy archive in base64, which scoring has no need to unpack."""

    archive: str

    @classmethod
    def draw(
        cls, matrix: np.ndarray, bins: np.ndarray, costs: np.ndarray, weights: np.ndarray, actions: np.ndarray
    ) -> Self:
        """Of the decided rows. Those of a rare action are drawn more often, and weigh less."""
        width = matrix.shape[1] + (costs[0].size if len(costs) > 1 else 0)
        size = int(np.clip(MOST_NUMBERS // width, FEWEST_ROWS, MOST_ROWS))
        rows = np.flatnonzero((actions >= 0) & (weights > 0))
        weights = weights[rows]
        if len(rows) > size:
            importance = weights / np.sqrt(np.bincount(actions[rows], weights))[actions[rows]]
            # Priority sampling (Duffield, Lund and Thorup, 2007).
            priority = importance / (1 - np.random.default_rng(0).random(len(rows)))
            *chosen, first_out = np.argsort(-priority)[: size + 1]
            rows, weights = rows[chosen], (weights / np.minimum(importance / priority[first_out], 1))[chosen]
        costs = costs if len(costs) == 1 else costs[rows]
        drawn = SampledRows(matrix[rows], bins[rows], costs, weights / weights.sum())
        np.savez_compressed(archive := io.BytesIO(), **drawn._asdict())
        return cls(archive=base64.b64encode(archive.getvalue()).decode())

    def rows(self) -> SampledRows:
        with np.load(io.BytesIO(base64.b64decode(self.archive))) as arrays:
            return SampledRows(**arrays)
