"""The approximate path for the built-in booster: one stopping round, one set of bins, and few easy rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from leastcost.learners.metacost.draws import Resampling
from leastcost.learners.metacost.general import GeneralPath
from leastcost.learners.trees.boosting import Boosting
from leastcost.learners.trees.case_control import chances
from leastcost.learners.trees.target_statistics import TargetStatistics
from leastcost.learners.trees.xgboost_trees import Grower, stopping_rows
from leastcost.thinning import draw

# The largest class is thinned to about this many rows for each row of the others, but to no fewer than that.
ROWS_PER_RARE_ROW, LEAST_ROWS = 4, 4000
# On so few rows a tree's time goes into its bins, and a mean of many boosters needs no fine bins or steps.
THINNED = {"max_bin": 64, "eta": 0.25}
# New labels have no noise to step around, and small steps would close in on them for a thousand rounds.
NEW_LABELS = {"eta": 0.5}


def for_new_labels(estimator: Any, resampling: Resampling) -> Any:
    """The learner as it is best fitted on MetaCost's labels."""
    if not resampling.fast or type(estimator) is not Boosting:
        return estimator
    return replace(estimator, params={**NEW_LABELS, **(estimator.params or {})})


@dataclass
class BoostingPath(GeneralPath):
    """A resample keeps each row by its `chance`, and weighs it by the inverse, so no sum is biased.

    The mean of the resamples damps noise as the penalty and the target statistics would, so it has neither.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        booster, seed = self.estimator, self.resampling.seed
        self.grower = Grower(len(self.classes), booster.cardinalities, seed, 1, booster.params)
        self.chance = chances(lambda: self.X, self.codes, self.grower, ROWS_PER_RARE_ROW, LEAST_ROWS)
        if self.chance.min() < 1:
            self.grower = replace(self.grower, params={**THINNED, **(booster.params or {})})
        rows = draw(self.chance, seed)
        X, y, weights = self.X[rows], self.codes[rows], 1 / self.chance[rows]
        self.bins = self.grower.bin(X, y)
        held = stopping_rows(y, None if self.groups is None else self.groups[rows], seed)
        self.rounds = booster.rounds or self.grower.cross_fit(X, y, weights, held, self.bins).rounds

    @classmethod
    def serving(cls, general: GeneralPath) -> Self | None:
        served = general.resampling.fast and type(general.estimator) is Boosting and len(general.classes) > 1
        if not served:
            return None
        return cls(general.estimator, general.X, general.y, general.resampling, general.groups)

    def fit(self, counts: np.ndarray, seed: int) -> Any:
        rows = draw(self.chance * (counts > 0), seed)
        if len(np.unique(self.codes[rows])) < 2:
            return super().fit(counts, seed)
        grower = replace(self.grower, seed=seed)
        binned = grower.bin(self.X[rows], self.codes[rows], counts[rows] / self.chance[rows], self.bins)
        model = clone(self.estimator)
        model.classes_, model.trees_ = self.classes, grower.grow(binned, self.rounds)
        model.statistics_ = TargetStatistics([], [])
        return model
