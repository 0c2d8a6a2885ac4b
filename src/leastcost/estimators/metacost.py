"""MetaCost (Domingos, 1999) around any classifier."""

import warnings
from typing import Any, Self

import numpy as np

from leastcost.errors import LeastcostWarning
from leastcost.estimators.base import Wrapper, seed_of, wrapped_has
from leastcost.learners.base import margins, probabilities
from leastcost.learners.metacost.boosted import for_new_labels
from leastcost.learners.metacost.ensemble import Resampling, estimate, fit_final
from leastcost.learners.needs import require_labels, require_own_rows, require_refits
from leastcost.learners.weighted_fit import without_class_weights
from leastcost.policy.decisions import least, risks
from leastcost.training.strategies.metacost import ONE_LABEL


class MetaCostClassifier(Wrapper):
    """Relabels each training row with its action of least expected cost, and fits on the new labels.

    Parameters
    ----------
    estimator : scikit-learn classifier
    costs : Costs, or any table that it takes
    n_estimators, n_samples : int
        The number of resamples, and the rows drawn with replacement for each: by default, as many as `X` has.
    p, q, fast : bool
        With `p` the models' probabilities are averaged, else their votes. With `q` all models judge a row,
        else only those that did not see it. `fast` allows approximate shortcuts.
    random_state, n_jobs : int or None

    Attributes
    ----------
    classes_, actions_, relabelled_, probabilities_ : ndarray
        The classes, all that `predict` can return, the new labels, and the estimate behind them.
    estimator_, costs_, never_left_out_
        The final model, the cost table, and the number of rows for which `q=False` had to use all models.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = MetaCostClassifier(LogisticRegression(), [[0, 9], [1, 0]], random_state=0)  # a miss costs 9
    >>> model.fit([[0], [5], [5], [5]] * 20, [0, 0, 0, 1] * 20).relabelled_[:4]
    array([0, 1, 1, 1])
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
        require_refits(self.estimator, "MetaCost")
        require_own_rows(self.estimator, "MetaCost")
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
            require_labels(self.estimator, self.relabelled_, "actions to learn")
            absent = set(self.classes_.tolist()) - set(self.relabelled_.tolist())
            final = for_new_labels(without_class_weights(self.estimator, absent), resampling)
            self.estimator_ = fit_final(final, X, self.relabelled_, seed, self.n_jobs)
        return self

    def predict(self, X: Any) -> np.ndarray:
        X = self._read_rows(X, reset=False)
        return np.ravel(self.estimator_.predict(X))

    @wrapped_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """The final model's shares: good for ranking, not true probabilities.

        The columns are `classes_` where the actions are the classes, and otherwise `actions_`.
        """
        X = self._read_rows(X, reset=False)
        return probabilities(self.estimator_, X, self._columns)

    @wrapped_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """The final model's margins, for the columns of `predict_proba`."""
        X = self._read_rows(X, reset=False)
        return margins(self.estimator_, X, self._columns)

    @property
    def _columns(self) -> np.ndarray:
        return self.classes_ if set(self.actions_) <= set(self.classes_) else self.actions_
