"""A random forest of bounded size."""

import numpy as np
from joblib import Parallel, delayed
from sklearn.tree import DecisionTreeClassifier

from leastcost.learners.trees.tree import Tree
from leastcost.learners.trees.tree_ensemble import FlatTree

N_TREES = 100
MOST_DRAWS = 100_000
MOST_LEAVES = 2048
LEAST_ROWS_IN_LEAF = 2


class Forest(Tree):
    """The mean of trees that each see a resample of the rows, and a few of the columns at each split.

    Rows are drawn in proportion to their weights: as weights inside a pure leaf they would change nothing.
    """

    def _grow(self, X: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> list[FlatTree]:
        draw_weights = None if weights is None else weights / np.sum(weights, dtype=np.float64)

        def grow(rng: np.random.Generator) -> FlatTree:
            drawn = rng.choice(len(X), min(len(X), MOST_DRAWS), p=draw_weights)
            rows, times = np.unique(drawn, return_counts=True)
            tree = DecisionTreeClassifier(
                criterion="entropy",
                max_features="sqrt",
                min_samples_leaf=LEAST_ROWS_IN_LEAF,
                max_leaf_nodes=MOST_LEAVES,
                random_state=rng.integers(2**32),
            )
            return FlatTree.of(tree.fit(X[rows], codes[rows], times), len(self.classes_))

        streams = np.random.default_rng(self.random_state).spawn(N_TREES)
        return Parallel(self.n_jobs or -1, require="sharedmem")(map(delayed(grow), streams))
