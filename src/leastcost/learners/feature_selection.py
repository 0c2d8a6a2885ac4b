"""What a learner sees of the feature matrix: the selected columns, made dense for a user's own class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.svm import LinearSVC

from leastcost.learners.dense import DenseEncoder
from leastcost.learners.trees.target_statistics import TargetStatistics
from leastcost.learners.weighted_fit import fit_weighted
from leastcost.serialization import Serializable

SELECTORS: dict[str, Callable[[int], Any]] = {
    "linear_svc": lambda seed: LinearSVC(penalty="l1", dual=False, tol=1e-3, random_state=seed),
    "extra_trees": lambda seed: ExtraTreesClassifier(random_state=seed),
}


def select_columns(
    selector: str, X: np.ndarray, y: np.ndarray, weights: Any, cardinalities: tuple[int, ...], seed: int
) -> np.ndarray:
    """The columns of `X` that have at least one dense column of average importance or more."""
    dense = DenseEncoder.fit(X, cardinalities)
    chooser = SelectFromModel(SELECTORS[selector](seed), threshold="mean")
    fit_weighted(chooser, dense.transform(X), y, np.ones(len(y)) if weights is None else weights, seed)
    one_hot = np.repeat(np.arange(X.shape[1]), dense.cardinalities)
    origins = np.concatenate([np.flatnonzero(dense.cardinalities == 0), dense.flagged, one_hot])
    return np.unique(origins[chooser.get_support()])


@dataclass(frozen=True)
class FeatureView(Serializable):
    """With `trend`, a last column holds each row's period. A row with none is taken for the newest, 0.

    Values are clipped to `bounds` [low or high, column], so that none lies past an encoded infinity.
    """

    columns: np.ndarray | None = None
    dense: DenseEncoder | None = None
    trend: bool = False
    bounds: np.ndarray | None = None
    statistics: TargetStatistics | None = None
    STORED_NAMES = ("columns", "dense", "trend", "bounds", "statistics")

    def transform(self, X: np.ndarray, periods: np.ndarray | None = None) -> np.ndarray:
        X = X if self.bounds is None else X.clip(*self.bounds)
        kept = X if self.columns is None else X[:, self.columns]
        return self.finish(self.statistics.in_place_of_codes(kept) if self.statistics else kept, periods)

    def finish(self, kept: np.ndarray, periods: np.ndarray | None) -> np.ndarray:
        """Of the selected columns, which have their statistics already."""
        kept = kept if self.dense is None else self.dense.transform(kept)
        if not self.trend:
            return kept
        periods = np.zeros(len(kept)) if periods is None else periods
        return np.column_stack([kept, periods.astype(np.float32)])
