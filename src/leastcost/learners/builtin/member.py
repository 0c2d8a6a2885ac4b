"""What the members of a blend share: the rows that they learn from, and what they leave behind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from leastcost.learners.base import Plain


@dataclass(frozen=True)
class Sample:
    """Training rows. `y` and `folds` hold codes from 0, and `kept` is the share left of each class."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    n_folds: int
    kept: np.ndarray
    cardinalities: tuple[int, ...]
    seed: int

    @property
    def n_classes(self) -> int:
        return len(self.kept)

    @property
    def held(self) -> list[np.ndarray]:
        """A mask for each fold."""
        return [self.folds == fold for fold in range(self.n_folds)]

    @property
    def priors(self) -> np.ndarray:
        """The share of the weight in each class, never quite zero."""
        totals = np.bincount(self.y, self.weights, self.n_classes) + 1e-3
        return totals / totals.sum()

    @property
    def fair(self) -> np.ndarray:
        """Weights for validation: none for a class that lies in one fold, which no model could know."""
        counts = np.zeros((self.n_classes, self.n_folds))
        np.add.at(counts, (self.y, self.folds), 1)
        return self.weights * (np.count_nonzero(counts, axis=1) > 1)[self.y]

    def loss(self, out_of_fold: np.ndarray) -> float:
        """The log loss of out-of-fold probabilities."""
        return float(-self.fair @ np.log(np.maximum(out_of_fold[np.arange(len(self.y)), self.y], 1e-12)))

    def thinned(self, most: int) -> Self:
        """About `most` rows, reached by cutting the largest classes down to one size."""
        if len(self.y) <= most:
            return self
        counts = np.bincount(self.y, minlength=self.n_classes)
        ordered = np.sort(counts)
        ceiling = np.max((most - np.cumsum(ordered) + ordered) / np.arange(len(counts), 0, -1))
        chances = ceiling / np.maximum(counts, ceiling)
        keep = np.random.default_rng(self.seed).random(len(self.y)) < chances[self.y]
        keep[np.unique(self.folds, return_index=True)[1]] = True
        X, y, weights, folds = (part[keep] for part in (self.X, self.y, self.weights, self.folds))
        return replace(self, X=X, y=y, weights=weights, folds=folds, kept=self.kept * chances)


class MemberModel(Protocol):
    def probabilities(self, X: np.ndarray) -> np.ndarray: ...

    def dump(self) -> Plain: ...

    @classmethod
    def load(cls, plain: Plain) -> Self: ...


@dataclass(frozen=True)
class FoldModels:
    """A model fitted without each fold, and the `final` one that answers for new rows."""

    by_fold: Sequence[MemberModel]
    final: MemberModel
