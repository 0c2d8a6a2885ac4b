"""MetaCost's fits: a model on each resample, their answers pooled for every row, and the final model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from leastcost.errors import ConfigError, DataError
from leastcost.learners.base import count_rows
from leastcost.learners.metacost.boosted import BoostingPath
from leastcost.learners.metacost.draws import Resampling
from leastcost.learners.metacost.general import GeneralPath
from leastcost.learners.metacost.linear import LogisticPath
from leastcost.learners.metacost.tallies import VoteTotals, merged
from leastcost.learners.weighted_fit import fit_classifier, for_any_labels, seeded

BLOCK = 5
MANY_ROWS = 10_000


@dataclass(frozen=True)
class BaggedProbabilities:
    """`probabilities` is [row, class], with the classes in sorted order.

    `never_left_out` counts the rows that, without `q`, had to be estimated by all models.
    """

    probabilities: np.ndarray
    never_left_out: int


def estimate(
    estimator: Any, X: Any, y: Any, resampling: Resampling, n_jobs: int | None = None
) -> BaggedProbabilities:
    """Each row's class probabilities, from all resamples."""
    return combine([fastest_path(estimator, X, y, resampling).tally(range(resampling.n_estimators), n_jobs)])


def fit_final(estimator: Any, X: Any, labels: np.ndarray, seed: int, n_jobs: int | None = None) -> Any:
    """The model of the new labels. They are nearly separable, which scikit-learn's solvers find slow."""
    if type(estimator) is LogisticRegression and len(labels) >= MANY_ROWS:
        linear = LogisticPath.serving(GeneralPath(seeded(estimator, seed), X, labels, Resampling()))
        if linear:
            model = linear.warmed(n_jobs).set_params(warm_start=True)
            return model.fit(X, labels).set_params(warm_start=estimator.warm_start)
    return fit_classifier(estimator, X, labels, seed=seed)[0]


def blocks(resampling: Resampling) -> list[range]:
    """The resamples, in pieces that can be tallied on different machines."""
    resamples = range(resampling.n_estimators)
    return [resamples[start : start + BLOCK] for start in resamples[::BLOCK]]


def fastest_path(
    estimator: Any, X: Any, y: Any, resampling: Resampling, groups: np.ndarray | None = None
) -> GeneralPath | LogisticPath:
    """A way to fit the resamples. Its `tally` gives one block's part of the estimate."""
    y = np.asarray(y)
    if not len(y) or count_rows(X) != len(y):
        raise DataError(f"MetaCost got {count_rows(X):,} rows and {len(y):,} labels. Give one label a row.")
    if resampling.p and not hasattr(estimator, "predict_proba"):
        raise ConfigError(
            f"{type(estimator).__name__} has no predict_proba, which MetaCost needs when p is true. "
            "Set p=False to count the models' votes instead."
        )
    X = X.tocsr() if sparse.issparse(X) else X
    general = GeneralPath(for_any_labels(estimator), X, y, resampling, groups)
    return LogisticPath.serving(general) or BoostingPath.serving(general) or general


def combine(tallies: Iterable[VoteTotals]) -> BaggedProbabilities:
    """The estimate from the tallies of all blocks, in any order."""
    whole = merged(tallies)
    p = whole.totals / whole.totals.sum(axis=1, keepdims=True)
    return BaggedProbabilities(p, whole.never_left_out)
