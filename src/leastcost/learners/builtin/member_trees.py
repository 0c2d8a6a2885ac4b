"""The blend's tree members: boosters and extremely randomised trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from leastcost.learners.base import Plain
from leastcost.learners.builtin.basis import Basis
from leastcost.learners.builtin.boosting import Grower, Trees
from leastcost.learners.builtin.grove import Grove, Sapling
from leastcost.learners.builtin.member import Rows

TREES_PER_FOLD = 40
# Leaves grow with the data, which bounds the size of a stored tree.
ROWS_PER_LEAF_ROW = 4000


@dataclass(frozen=True)
class Boosters:
    """Boosted trees, stopped at the round where the folds' joint held-out loss is least."""

    trees: list[Trees]

    @classmethod
    def fit(cls, rows: Rows, **params: Any) -> Self:
        grower = Grower(rows.n_classes, rows.levels, rows.seed, n_jobs=1, params=params)
        binned = grower.bin(rows.X, rows.y)
        return cls(grower.cross_fit(rows.X, rows.y, rows.weights, rows.held, binned).trees)

    def probabilities(self, X: np.ndarray, folds: Sequence[int]) -> np.ndarray:
        return np.mean([self.trees[fold].probabilities(X) for fold in folds], axis=0)

    def dump(self) -> Plain:
        return {"boosters": [trees.dump() for trees in self.trees]}

    @classmethod
    def load(cls, plain: Plain) -> Self:
        return cls([Trees.load(raw) for raw in plain["boosters"]])


@dataclass(frozen=True)
class ExtraTrees:
    """Trees with random cuts. They cut ranks, so that a long tail does not draw the cuts to itself."""

    basis: Basis
    groves: list[Grove]

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        basis = Basis.fit(rows.X, rows.levels, ["ranks"])
        Z = basis.transform(rows.X)
        rng = np.random.RandomState(rows.seed)
        tree = ExtraTreeClassifier(
            criterion="entropy",
            max_features=0.33,
            min_samples_leaf=1 + len(Z) // ROWS_PER_LEAF_ROW,
            random_state=rng,
        )
        groves = []
        for held in rows.held:
            train = np.asfortranarray(Z[~held]), rows.y[~held], rows.weights[~held]
            grown = (tree.fit(*train, check_input=False) for _ in range(TREES_PER_FOLD))
            groves.append(Grove.of((Sapling.of(one, rows.n_classes) for one in grown), Z.shape[1], n_jobs=1))
        return cls(basis, groves)

    def probabilities(self, X: np.ndarray, folds: Sequence[int]) -> np.ndarray:
        Z = self.basis.transform(X)
        return np.mean([self.groves[fold].probabilities(Z) for fold in folds], axis=0)

    def dump(self) -> Plain:
        return {"basis": self.basis.dump(), "groves": [grove.dump() for grove in self.groves]}

    @classmethod
    def load(cls, plain: Plain) -> Self:
        return cls(Basis.load(plain["basis"]), [Grove.load(grove) for grove in plain["groves"]])
