"""One fully grown decision tree."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from leastcost.features.category import FEW_VALUES
from leastcost.learners.base import BuiltIn
from leastcost.learners.trees.target_statistics import large_categories
from leastcost.learners.trees.tree_ensemble import FlatTree, TreeEnsemble


@dataclass(eq=False, repr=False)
class Tree(BuiltIn):
    """Splits until each leaf is pure. Nulls go where they fit best, and category codes count as numbers."""

    ensemble_: TreeEnsemble = field(init=False)
    STORED_NAMES = ("classes", "grove")

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.ensemble_ = TreeEnsemble.of(
            self._grow(self._pooled(X), codes, sample_weight), X.shape[1], self.n_jobs
        )
        return self

    def _pooled(self, X: np.ndarray) -> np.ndarray:
        """The rare values of a large category share a code, since their own tell only their spelling."""
        X = X.copy() if (large := large_categories(self.cardinalities)) else X
        for j in large:
            if len(known := X[~np.isnan(X[:, j]), j : j + 2]):
                codes, frequencies = known.T
                rare = frequencies <= frequencies[codes >= min(FEW_VALUES, codes.max())].max()
                X[:, j] = np.minimum(X[:, j], codes[rare].min())
        return X

    def _grow(self, X: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> list[FlatTree]:
        tree = DecisionTreeClassifier(random_state=self.random_state % 2**32).fit(X, codes, weights)
        return [FlatTree.of(tree, len(self.classes_))]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.ensemble_.probabilities(X)
