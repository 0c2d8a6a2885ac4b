"""Any classifier, calibrated, under the minimum-cost rule."""

from typing import Any, Self

import numpy as np

from leastcost.errors import DataError, listed
from leastcost.estimators.base import RiskClassifier, Wrapper, seed_of, wrapped_has
from leastcost.learners.base import as_margins
from leastcost.learners.cross_fitting import class_scores, cross_fit
from leastcost.learners.folds import make_folds
from leastcost.learners.needs import is_frozen, require_own_rows
from leastcost.learners.weighted_fit import fit_classifier


class MinimumCostClassifier(Wrapper, RiskClassifier):
    """Calibrates a classifier's probabilities, and takes the action of least expected cost.

    Parameters
    ----------
    estimator : scikit-learn classifier
        A FrozenEstimator is not fitted again, so give `fit` rows that it has not seen.
    costs : Costs, or any table that it takes
    calibrate : bool
        Whether to calibrate, on five folds.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_, actions_ : ndarray
        The columns of `predict_proba`, and all that `predict` can return.
    estimator_, calibrator_, costs_
        The fitted clone, its calibration or None, and the cost table.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> model = MinimumCostClassifier(DummyClassifier(), [[0, 20], [1, 0]])  # a miss costs 20
    >>> model.fit([[0]] * 100, [0] * 90 + [1] * 10).predict([[0]])
    array([1])
    """

    def __init__(self, estimator: Any, costs: Any = None, *, calibrate: bool = True, random_state: Any = 0):
        self.estimator = estimator
        self.costs = costs
        self.calibrate = calibrate
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X = self._read_rows(X, reset=True)
        labels, codes = self._read_labels(X, y)
        self._costs_of(X)
        if is_frozen(self.estimator) and not np.array_equal(self.estimator.classes_, self.classes_):
            raise DataError(
                f"The frozen model knows {listed(self.estimator.classes_.tolist())}, but the labels "
                f"hold {listed(self.classes_.tolist())}. Give rows of each of its classes, and of no other."
            )
        seed = seed_of(self.random_state)
        with self._naming_small_classes(labels):
            if self.calibrate:
                require_own_rows(self.estimator, "Calibration")
                folds = make_folds(codes, seed=seed)
                crossed = cross_fit(self.estimator, X, labels, self.classes_, folds, seed=seed)
                self.estimator_, self.calibrator_ = crossed.classifier, crossed.calibrator
                self._margin_scale = crossed.margin_scale
            else:
                self.estimator_, _ = fit_classifier(self.estimator, X, labels, seed=seed)
                self.calibrator_, self._margin_scale = None, 1.0
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._read_rows(X, reset=False)
        scores = class_scores(self.estimator_, X, self.classes_, self._margin_scale)
        return self.calibrator_.apply(scores, None) if self.calibrator_ else scores

    @wrapped_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of `predict_proba`, or its logarithms for more than two classes. No cost enters."""
        return as_margins(self.predict_proba(X))
