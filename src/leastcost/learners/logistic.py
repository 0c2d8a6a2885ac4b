"""Logistic regression on imputed, standardised and one-hot columns."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from leastcost.learners.base import BuiltIn, Plain
from leastcost.learners.dense import Dense

# Newton's method takes few steps, but each costs the square of the number of coefficients.
MOST_NEWTON_COEFFICIENTS = 400
ROWS_AT_ONCE = 16_384


@dataclass(eq=False, repr=False)
class Logistic(BuiltIn):
    """Multinomial logistic regression with an L2 penalty; `C` is as in scikit-learn."""

    C: float = 1.0

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.dense_ = Dense.fit(X, self.cardinalities)
        self.coef_, self.intercept_ = fit_linear(self.dense_.transform(X), codes, sample_weight, self.C)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = np.empty((len(X), len(self.classes_)))
        for start in range(0, len(X), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            scores[rows] = self.dense_.transform(X[rows]) @ self.coef_.T
        return softmax(scores + self.intercept_, axis=1)

    def dump(self) -> Plain:
        return {
            "classes": self.classes_,
            "dense": self.dense_.dump(),
            "coef": self.coef_,
            "intercept": self.intercept_,
        }

    @classmethod
    def load(cls, plain: Plain) -> Self:
        model = cls()
        model.classes_, model.dense_ = plain["classes"], Dense.load(plain["dense"])
        model.coef_, model.intercept_ = plain["coef"], plain["intercept"]
        return model


def fit_linear(
    dense: np.ndarray, codes: np.ndarray, sample_weight: np.ndarray | None = None, C: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients [class, column] and intercepts [class], for a softmax over the classes present."""
    classes, width = len(np.unique(codes)), dense.shape[1]
    coef, intercept = np.zeros((classes, width)), np.zeros(classes)
    if classes > 1:
        free = 1 if classes == 2 else classes
        solver = "newton-cholesky" if free * width <= MOST_NEWTON_COEFFICIENTS else "newton-cg"
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(solver=solver, tol=1e-6)
            model.set_params(**{"alpha": 1 / C} if hasattr(model, "alpha") else {"C": C})
            model.fit(dense.astype(np.float64), codes, sample_weight)
        coef[-free:], intercept[-free:] = model.coef_, model.intercept_
    return coef, intercept
