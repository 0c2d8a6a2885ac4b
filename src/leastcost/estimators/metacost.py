"""MetaCost (Domingos, 1999) around any classifier."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from leastcost.costs.decisions import least, risks
from leastcost.errors import LeastcostWarning
from leastcost.estimators.base import Wrapper, seed_of
from leastcost.learners.base import probabilities
from leastcost.learners.metacost.ensemble import Resampling, estimate, fit_final
from leastcost.training.strategies.metacost import ONE_LABEL


class MetaCostClassifier(Wrapper):
    """Relabels each training row with its action of least risk, and fits `estimator` on the new labels.

    The risks come from `n_estimators` models, each fitted on `n_samples` rows drawn with replacement.
    With `p` their probabilities are averaged, and otherwise their votes. With `q` all models count
    for a row, and otherwise only those that did not see it. `fast=False` turns approximate paths off.

    Fitted, `relabelled_` has the new labels, `probabilities_` the estimate behind them, and
    `never_left_out_` the number of rows for which `q=False` had to use all models.
    """

    def __init__(
        self,
        estimator: Any,
        costs: Any = None,
        n_estimators: int = 50,
        n_samples: int | None = None,
        p: bool = True,
        q: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        *,
        fast: bool = True,
    ):
        self.estimator = estimator
        self.costs = costs
        self.n_estimators = n_estimators
        self.n_samples = n_samples
        self.p = p
        self.q = q
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.fast = fast

    def fit(self, X: Any, y: Any) -> Self:
        X = self._read_rows(X, reset=True)
        labels, _ = self._read_labels(X, y)
        costs, seed = self._costs_of(X), seed_of(self.random_state)
        resampling = Resampling(self.n_estimators, self.n_samples, self.p, self.q, self.fast, seed)
        with self._naming_small_classes(labels):
            found = estimate(self.estimator, X, labels, resampling, n_jobs=self.n_jobs)
        self.probabilities_, self.never_left_out_ = found.probabilities, found.never_left_out
        self.relabelled_ = self.actions_[least(risks(found.probabilities, costs))]
        if (self.relabelled_ == self.relabelled_[0]).all():
            warnings.warn(ONE_LABEL.format(str(self.relabelled_[0])), LeastcostWarning, stacklevel=2)
        with self._naming_small_classes(self.relabelled_):
            self.estimator_ = fit_final(self.estimator, X, self.relabelled_, seed, self.n_jobs)
        return self

    def predict(self, X: Any) -> np.ndarray:
        X = self._read_rows(X, reset=False)
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The final model's shares: good for ranking, not true probabilities.

        The columns are `classes_` where the actions are the classes, and otherwise `actions_`.
        """
        X = self._read_rows(X, reset=False)
        columns = self.classes_ if set(self.actions_) <= set(self.classes_) else self.actions_
        return probabilities(self.estimator_, X, columns)
