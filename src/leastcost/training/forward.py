"""Quick models on forward folds, by which all choices that depend on time are made."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leastcost.training.dataset import Dataset
from leastcost.training.fit import Prepared, fit
from leastcost.training.plan import Plan
from leastcost.training.recency import Recency
from leastcost.training.splits import forward_folds

MOST_ROWS = 20_000
FEWEST_CLASS_ROWS = 10


@dataclass(frozen=True)
class ForwardFolds:
    """`folds` are the rows of the `sample` to train on and to test."""

    sample: Dataset
    folds: list[tuple[Dataset, Dataset]]
    plan: Plan

    @classmethod
    def of(cls, data: Dataset, plan: Plan) -> Self:
        sample = data.thinned(np.arange(len(data)), MOST_ROWS, plan.seed)
        sample, fewest = replace(sample, prior_ratio=np.ones(len(data.classes))), data.counts.min()
        folds = [(sample.take(train), sample.take(test)) for train, test in forward_folds(sample)]
        folds = [
            (train, test) for train, test in folds if train.counts.min() >= min(fewest, FEWEST_CLASS_ROWS)
        ]
        return cls(sample, folds, replace(plan.cost_blind(), select=None, compared=False))

    def scores(self, recency: Recency, train: Dataset, test: Dataset, rough: bool = False) -> np.ndarray:
        plan = replace(self.plan, recency=recency, rough=rough)
        return fit(train, plan, Prepared()).model.predictor.scores(test.X)

    def log_losses(self, recency: Recency, without: Collection[str] = ()) -> np.ndarray:
        """Of each test row, by rough models that lack these columns."""
        losses = [np.zeros(0)]
        for train, test in self.folds:
            p = self.scores(recency, train.without(without), test.without(without), rough=True)
            losses.append(_log_losses(p, test.y))
        return np.concatenate(losses)

    def calibrated_losses(self, recency: Recency, train: Dataset, test: Dataset) -> np.ndarray:
        plan = replace(
            self.plan, recency=replace(recency, base_rate=False), decide="minimum_cost", rough=True
        )
        predictor = fit(replace(train, capacity={}), plan, Prepared()).model.predictor
        return _log_losses(predictor.probabilities(test.X), test.y)


def _log_losses(p: np.ndarray, y: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(p[np.arange(len(y)), y], 1e-6))
