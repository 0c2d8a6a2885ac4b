"""Logistic regression on imputed, standardised and one-hot columns."""

import warnings
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from leastcost.learners.base import BuiltIn
from leastcost.learners.dense import DenseEncoder

# Newton's method takes few steps, but each costs the square of the number of coefficients.
MOST_NEWTON_COEFFICIENTS = 400
ROWS_AT_ONCE = 16_384


@dataclass(eq=False, repr=False)
class Logistic(BuiltIn):
    """Multinomial, with an L2 penalty. `coef_` is [class, column]."""

    dense_: DenseEncoder = field(init=False)
    coef_: np.ndarray = field(init=False)
    intercept_: np.ndarray = field(init=False)
    STORED_NAMES = ("classes", "dense", "coef", "intercept")

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.dense_ = DenseEncoder.fit(X, self.cardinalities)
        classes, width = len(self.classes_), self.dense_.width
        self.coef_, self.intercept_ = np.zeros((classes, width)), np.zeros(classes)
        if classes > 1:
            free = 1 if classes == 2 else classes
            solver = "newton-cholesky" if free * width <= MOST_NEWTON_COEFFICIENTS else "newton-cg"
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model = LogisticRegression(solver=solver, tol=1e-6)
                model.fit(self.dense_.transform(X).astype(np.float64), codes, sample_weight)
            self.coef_[-free:], self.intercept_[-free:] = model.coef_, model.intercept_
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = np.empty((len(X), len(self.classes_)))
        for start in range(0, len(X), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            scores[rows] = self.dense_.transform(X[rows]) @ self.coef_.T
        return softmax(scores + self.intercept_, axis=1)
