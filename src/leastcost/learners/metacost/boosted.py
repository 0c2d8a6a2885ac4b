"""The approximate path for the built-in booster: one stopping round, one set of bins, and few easy rows."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from leastcost.learners.builtin.boosting import Boosting
from leastcost.learners.builtin.target_statistics import TargetStatistics
from leastcost.learners.builtin.xgboost_trees import Grower, stopping_rows
from leastcost.learners.metacost.general import GeneralPath

# The largest class is thinned to about this many rows for each row of the others, but to no fewer than that.
ROWS_PER_RARE_ROW, LEAST_ROWS = 4, 4000
PILOT = {"eta": 0.3, "max_depth": 4}
PILOT_ROUNDS = 20
# On so few rows a tree's time goes into its bins, and a mean of many trees does not need fine ones.
THINNED = {"max_bin": 64}


@dataclass
class BoostingPath(GeneralPath):
    """A resample keeps each row by its `chance`, and weighs it by the inverse, so no sum is biased.

    The mean of the resamples damps noise as the penalty and the target statistics would, so it has neither.
    """

    name: ClassVar[str] = "boosting"

    def __post_init__(self) -> None:
        super().__post_init__()
        booster, seed = self.estimator, self.resampling.seed
        self.grower = Grower(len(self.classes), booster.cardinalities, seed, 1, booster.params)
        self.chance = self._chances()
        if self.chance.min() < 1:
            self.grower = replace(self.grower, params={**THINNED, **(booster.params or {})})
        rows = self._kept(self.chance, seed)
        X, y, weights = self.X[rows], self.codes[rows], 1 / self.chance[rows]
        self.bins = self.grower.bin(X, y)
        held = stopping_rows(y, None if self.groups is None else self.groups[rows], seed)
        self.rounds = booster.rounds or self.grower.cross_fit(X, y, weights, held, self.bins).rounds

    @classmethod
    def serving(cls, general: GeneralPath) -> Self | None:
        served = general.resampling.fast and type(general.estimator) is Boosting and len(general.classes) > 1
        return (
            cls(general.estimator, general.X, general.y, general.resampling, general.groups)
            if served
            else None
        )

    def fit(self, counts: np.ndarray, seed: int) -> Any:
        rows = self._kept(self.chance * (counts > 0), seed)
        if len(np.unique(self.codes[rows])) < 2:
            return super().fit(counts, seed)
        grower = replace(self.grower, seed=seed)
        binned = grower.bin(self.X[rows], self.codes[rows], counts[rows] / self.chance[rows], self.bins)
        model = clone(self.estimator)
        model.classes_, model.trees_ = self.classes, grower.grow(binned, self.rounds)
        model.statistics_ = TargetStatistics([], [])
        return model

    def _chances(self) -> np.ndarray:
        """Half of the largest class's places go evenly, and half by how much a small booster doubts a row."""
        sizes = np.bincount(self.codes)
        common, places = self.codes == sizes.argmax(), ROWS_PER_RARE_ROW * (sizes.sum() - sizes.max())
        share = max(places, LEAST_ROWS) / sizes.max()
        if share > 0.5:
            return np.ones(len(common))
        even = np.where(common, share, 1)
        rows, pilot = self._kept(even, self.resampling.seed + 1), replace(self.grower, params=PILOT)
        trees = pilot.grow(pilot.bin(self.X[rows], self.codes[rows], 1 / even[rows]), PILOT_ROUNDS)
        doubt = 1 + 1e-9 - trees.probabilities(self.X)[:, sizes.argmax()]
        return np.where(common, np.minimum(1, share * (1 + doubt / doubt[common].mean()) / 2), 1)

    @staticmethod
    def _kept(chance: np.ndarray, seed: int) -> np.ndarray:
        return np.flatnonzero(np.random.default_rng(seed).random(len(chance)) < chance)
