"""One fully grown decision tree."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from leastcost.learners.base import BuiltIn
from leastcost.learners.trees.tree_ensemble import FlatTree, TreeEnsemble


@dataclass(eq=False, repr=False)
class Tree(BuiltIn):
    """Splits until each leaf is pure. Nulls go where they fit best, and category codes count as numbers."""

    ensemble_: TreeEnsemble = field(init=False)
    STORED_NAMES = ("classes", "grove")

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.ensemble_ = TreeEnsemble.of(self._grow(X, codes, sample_weight), X.shape[1], self.n_jobs)
        return self

    def _grow(self, X: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> list[FlatTree]:
        tree = DecisionTreeClassifier(random_state=self.random_state % 2**32).fit(X, codes, weights)
        return [FlatTree.of(tree, len(self.classes_))]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.ensemble_.probabilities(X)
