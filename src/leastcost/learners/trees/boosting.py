"""The `boosting` learner: gradient-boosted trees over numbers, category codes and their target statistics."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from leastcost.learners.base import BuiltIn
from leastcost.learners.folds import first_folds, make_folds
from leastcost.learners.trees.case_control import row_inclusion
from leastcost.learners.trees.target_statistics import FoldTotals, TargetStatistics
from leastcost.learners.trees.xgboost_trees import BoosterTrainer, FittedBooster, FoldBoosters, stopping_rows
from leastcost.thinning import class_inclusion, draw

DEPTH = 5
# The L2 penalty grows with the smallest class, so that noise is damped and a rare class is still learned.
ROWS_PER_PENALTY, MOST_PENALTY = 100, 50
# Rows of the smallest class that are enough to stop and to calibrate on.
ENOUGH_ROWS = 2000
# With fewer rows in the second largest class, target statistics are mostly noise.
FEWEST_ROWS = 100
SMOOTHING = 20
# Over all columns. Each node of a tree takes time and memory for each bin, however few rows it has.
BINS = 50_000
MOST_THINNED_ROWS = 500_000


@dataclass(eq=False, repr=False)
class Boosting(BuiltIn):
    """XGBoost's own splits of a category overfit noisy labels, so they serve only where rows are few.

    `rounds` fixes the number of rounds, which is otherwise chosen by early stopping and left in
    `rounds_`. `params` override the XGBoost parameters. Without `all_folds`, large data is predicted in
    only its first folds, and the other rows of `out_of_fold_` are NaN. If `thinned`, the trees learn from a
    case-control sample of large data.
    """

    rounds: int | None = None
    params: Mapping[str, Any] | None = None
    all_folds: bool = True
    thinned: bool = False
    trees_: FittedBooster = field(init=False)
    statistics_: TargetStatistics = field(init=False)
    STORED_NAMES = ("classes", "booster", "statistics")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, folds: Any = None, groups: Any = None) -> Self:
        """Given `folds`, it also leaves raw out-of-fold probabilities in `out_of_fold_`."""
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        penalty = np.clip(counts.min() / ROWS_PER_PENALTY, 1, MOST_PENALTY)
        few = np.sort(counts)[:-1].max(initial=0) < FEWEST_ROWS
        params = ({} if few else {"max_depth": DEPTH, "reg_lambda": penalty}) | dict(self.params or {})
        params.setdefault("max_bin", int(np.clip(BINS // max(X.shape[1], 1), 16, 256)))
        native, cardinalities = (self.cardinalities, ()) if few else ((), self.cardinalities)
        trainer = BoosterTrainer(len(counts), native, self.random_state, self.n_jobs, params, self.monotone)
        weights = np.ones(len(X)) if sample_weight is None else sample_weight
        inner = make_folds(codes, groups, seed=self.random_state) if folds is None else folds
        totals = FoldTotals.of(X, codes, weights, inner, cardinalities, SMOOTHING)
        rows: np.ndarray | slice = slice(None)
        if self.thinned:
            inclusion = row_inclusion(lambda: totals.cross_fitted(X, inner), codes, trainer)
            inclusion *= class_inclusion(np.bincount(codes, inclusion), MOST_THINNED_ROWS)[codes]
            rows, weights = draw(inclusion, self.random_state), weights / inclusion
        without = partial(totals.cross_fitted, X[rows], inner[rows])
        binned, self.rounds_ = trainer.bin(without(), codes[rows], weights[rows]), self.rounds

        def cross_fit(held: list[np.ndarray]) -> FoldBoosters:
            masks = [mask[rows] for mask in held]
            return trainer.cross_fit(without, codes[rows], weights[rows], masks, binned, self.rounds)

        if folds is not None:
            held = first_folds(folds, 1 if self.all_folds else ENOUGH_ROWS / counts.min())
            self.rounds_, by_fold = cross_fit(held)
            self.out_of_fold_ = np.full((len(X), len(counts)), np.nan)
            for mask, trees in zip(held, by_fold, strict=True):
                unseen = totals.statistics(folds[mask][0]).transform(X[mask])
                self.out_of_fold_[mask] = trees.probabilities(unseen)[:, : len(counts)]
        elif self.rounds is None:
            self.rounds_ = cross_fit(stopping_rows(codes, groups, self.random_state)).rounds
        self.statistics_ = totals.statistics()
        self.trees_ = trainer.grow(binned, self.rounds_ or 0)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        if len(self.classes_) == 1 or not len(X):
            return np.ones((len(X), len(self.classes_)))
        return self.trees_.probabilities(self.statistics_.transform(X))
