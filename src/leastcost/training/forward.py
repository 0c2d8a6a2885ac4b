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
        return cls(sample, folds, replace(plan.cost_blind(), select=None))

    def scores(self, recency: Recency, train: Dataset, test: Dataset, rough: bool = False) -> np.ndarray:
        plan = replace(self.plan, recency=recency, rough=rough)
        return fit(train, plan, Prepared()).model.predictor.scores(test.X)

    def log_losses(self, recency: Recency, without: Collection[str] = ()) -> np.ndarray:
        """Of each test row, by rough models that lack these columns."""
        losses = [np.zeros(0)]
        for train, test in self.folds:
            p = self.scores(recency, train.without(without), test.without(without), rough=True)
            losses.append(-np.log(np.maximum(p[np.arange(len(test)), test.y], 1e-6)))
        return np.concatenate(losses)
