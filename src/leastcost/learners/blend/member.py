"""What the members of a blend share: the rows that they learn from, and what they leave behind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from leastcost.learners.base import BuiltIn
from leastcost.learners.blend.pairs import SMOOTHING, Pairs
from leastcost.learners.trees.case_control import row_inclusion
from leastcost.learners.trees.target_statistics import FEW_CODES, FoldTotals
from leastcost.learners.trees.xgboost_trees import BoosterTrainer
from leastcost.serialization import Plain
from leastcost.thinning import class_inclusion, common_size, draw

# Members that take one-hot codes get about so many in all, each column's most frequent.
MOST_ONE_HOT = 160


@dataclass(frozen=True)
class TrainingRows:
    """Training rows. `y` and `folds` hold codes from 0, and `kept` is the share left of each class.

    The last columns are the codes of `pairs` of categories. `many_codes` has their cardinalities and
    those of the large categories, and 0 for the rest. Their `totals` are of all rows, thinned out or not.
    """

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    n_folds: int
    kept: np.ndarray
    cardinalities: tuple[int, ...]
    seed: int
    pairs: Pairs
    many_codes: tuple[int, ...]
    totals: FoldTotals
    monotone: tuple[int, ...]

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray, folds: np.ndarray, blend: BuiltIn) -> Self:
        """With the settings and the classes of the `blend`."""
        cardinalities = blend.cardinalities or (0,) * X.shape[1]
        pairs = Pairs.fit(X, y, cardinalities, folds)
        many = (*(codes if codes > FEW_CODES else 0 for codes in cardinalities), *pairs.cardinalities)
        X, weights = pairs.transform(X), weights / weights.mean()
        totals = FoldTotals.of(X, y, weights, folds, many, SMOOTHING, counted=True)
        cardinalities += pairs.cardinalities
        kept, seed = np.ones(len(blend.classes_)), blend.random_state % 2**32
        monotone = blend.monotone + (0,) * (X.shape[1] - len(blend.monotone))
        n_folds = int(folds.max()) + 1
        return cls(X, y, weights, folds, n_folds, kept, cardinalities, seed, pairs, many, totals, monotone)

    @property
    def n_classes(self) -> int:
        return len(self.kept)

    @property
    def held(self) -> list[np.ndarray]:
        """A mask for each fold."""
        return [self.folds == fold for fold in range(self.n_folds)]

    @property
    def weights_by_copy(self) -> np.ndarray:
        """[copy, row], for a copy of a model without each fold and a last one with all rows."""
        return np.vstack([self.weights * ~np.array(self.held), self.weights]).astype(np.float32)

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

    def for_one_hot(self, wanted: np.ndarray | slice) -> Self:
        """These columns, with the cardinalities cut down to MOST_ONE_HOT."""
        codes = np.array(self.cardinalities)[wanted]
        most = max(4, common_size(codes, MOST_ONE_HOT))
        cut, monotone = np.minimum(codes, int(most)).tolist(), np.array(self.monotone)[wanted].tolist()
        return replace(self, X=self.X[:, wanted], cardinalities=tuple(cut), monotone=tuple(monotone))

    def case_control(self) -> Self:
        """Without most of the easy rows, if one class is far larger than the others."""
        trainer = BoosterTrainer(self.n_classes, seed=self.seed, n_jobs=1)
        inclusion = row_inclusion(lambda: self.totals.cross_fitted(self.X, self.folds), self.y, trainer)
        sizes = np.bincount(self.y, minlength=self.n_classes)
        shares = (np.bincount(self.y, inclusion, self.n_classes) + 1) / (sizes + 1)
        return replace(self, weights=self.weights * shares[self.y] / inclusion)._drawn(inclusion, shares)

    def thinned(self, most: int) -> Self:
        """About `most` rows, reached by cutting the largest classes down to one size."""
        if len(self.y) <= most:
            return self
        shares = class_inclusion(np.bincount(self.y, minlength=self.n_classes), most)
        return self._drawn(shares[self.y], shares)

    def _drawn(self, inclusion: np.ndarray, shares: np.ndarray) -> Self:
        if inclusion.min() == 1:
            return self
        one_of_each_fold = np.unique(self.folds, return_index=True)[1]
        keep = np.union1d(draw(inclusion, self.seed + len(inclusion)), one_of_each_fold)
        X, y, weights, folds = (part[keep] for part in (self.X, self.y, self.weights, self.folds))
        return replace(self, X=X, y=y, weights=weights, folds=folds, kept=self.kept * shares)


class MemberModel(Protocol):
    def probabilities(self, X: np.ndarray) -> np.ndarray: ...

    @property
    def work(self) -> float:
        """About how many microseconds a row takes. It is counted, since timing would make fits differ."""

    def dump(self) -> Plain: ...

    @classmethod
    def load(cls, plain: Plain) -> Self: ...


Kind = TypeVar("Kind", bound=MemberModel, covariant=True)


@dataclass(frozen=True)
class FoldModels(Generic[Kind]):
    """A model fitted without each fold, and the `final` one that answers for new rows."""

    by_fold: Sequence[Kind]
    final: Kind
