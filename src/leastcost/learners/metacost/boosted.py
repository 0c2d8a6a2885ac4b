"""The approximate path for the built-in booster: one stopping round, one set of bins, and few easy rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from leastcost.learners.metacost.draws import Resampling
from leastcost.learners.metacost.general import GeneralPath
from leastcost.learners.trees.boosting import Boosting
from leastcost.learners.trees.case_control import row_inclusion
from leastcost.learners.trees.target_statistics import TargetStatistics
from leastcost.learners.trees.xgboost_trees import BoosterTrainer, stopping_rows
from leastcost.thinning import draw

# The largest class is thinned to about this many rows for each row of the others, but to no fewer than that.
PER_RARE_ROW, LEAST_ROWS = 4, 4000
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
    """A resample keeps each row with probability `inclusion`, and its inverse as a weight, to bias no sum.

    The mean of the resamples damps noise as the penalty and the target statistics would, so it has neither.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        booster, seed = self.estimator, self.resampling.seed
        self.trainer = BoosterTrainer(len(self.classes), booster.cardinalities, seed, 1, booster.params)
        self.inclusion = row_inclusion(lambda: self.X, self.codes, self.trainer, PER_RARE_ROW, LEAST_ROWS)
        if self.inclusion.min() < 1:
            self.trainer = replace(self.trainer, params={**THINNED, **(booster.params or {})})
        rows = draw(self.inclusion, seed)
        X, y, weights = self.X[rows], self.codes[rows], 1 / self.inclusion[rows]
        self.bins = self.trainer.bin(X, y)
        held = stopping_rows(y, None if self.groups is None else self.groups[rows], seed)
        self.rounds = booster.rounds or self.trainer.cross_fit(X, y, weights, held, self.bins).rounds

    @classmethod
    def serving(cls, general: GeneralPath) -> Self | None:
        if not general.resampling.fast or type(general.estimator) is not Boosting or len(general.classes) < 2:
            return None
        return cls(general.estimator, general.X, general.y, general.resampling, general.groups)

    def fit(self, counts: np.ndarray, seed: int) -> Any:
        rows = draw(self.inclusion * (counts > 0), seed)
        if len(np.unique(self.codes[rows])) < 2:
            return super().fit(counts, seed)
        trainer = replace(self.trainer, seed=seed)
        binned = trainer.bin(self.X[rows], self.codes[rows], counts[rows] / self.inclusion[rows], self.bins)
        model = clone(self.estimator)
        model.classes_, model.trees_ = self.classes, trainer.grow(binned, self.rounds)
        model.statistics_ = TargetStatistics([], [])
        return model
