"""What all learners share: the built-in contract, and answers aligned by class."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from leastcost.serialization import Plain, Serializable


@dataclass(eq=False, repr=False)
class BuiltIn(Serializable, ClassifierMixin, BaseEstimator):
    """A classifier over the matrix that `Features` makes, whose fitted fields are stored as plain data.

    The matrix is float32, with NaN for a null and no infinities. `cardinalities[j]` is 0 for a numeric
    column. For a category it is the number of codes, and code 0 is the most frequent.
    Empty `cardinalities` means that all columns are numeric. `y` holds integers; `classes_` is those present.
    `n_jobs` is the number of threads, all cores for None, and never changes the result. `monotone[j]` is 1 or
    -1 if the second of two classes may only rise or fall with column j. The blend and the booster heed it.
    """

    cardinalities: tuple[int, ...] = ()
    random_state: int = 0
    n_jobs: int | None = None
    monotone: tuple[int, ...] = field(default=(), kw_only=True)
    classes_: np.ndarray = field(init=False)

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        raise NotImplementedError

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    @classmethod
    def load(cls, plain: Plain) -> Self:
        model = cls()
        model.__dict__.update(cls._loaded_fields(plain))
        return model


@dataclass(eq=False, repr=False)
class Constant(BuiltIn):
    """Gives every row the class shares of the training rows. Stands in where only one class is present."""

    priors_: np.ndarray = field(init=False)
    STORED_NAMES = ("classes", "shares")

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        counts = np.bincount(codes, sample_weight)
        self.priors_ = counts / counts.sum()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.tile(self.priors_, (count_rows(X), 1))


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def votes(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """The model's answer as one-hot rows, with a column for each of the sorted `classes`."""
    return np.eye(len(classes))[np.searchsorted(classes, np.ravel(model.predict(X)))]


def margins(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Its `decision_function` for the sorted `classes`, with those that it never saw far below the others."""
    if not hasattr(model, "decision_function"):
        return as_margins(probabilities(model, X, classes))
    seen = model.decision_function(X)
    if seen.ndim == 1 and len(model.classes_) < len(classes):
        seen = np.column_stack([-seen, seen])
    return aligned(seen, model, classes, float(np.finfo(np.float32).min))


def as_margins(p: np.ndarray) -> np.ndarray:
    """Log probabilities, or for two classes the log odds of the second."""
    log_p = np.log(np.maximum(p, np.finfo(np.float64).tiny))
    return log_p[:, 1] - log_p[:, 0] if p.shape[1] == 2 else log_p


def probabilities(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """The model's probabilities, with a column for each of the sorted `classes`, seen by it or not."""
    return aligned(np.asarray(model.predict_proba(X), dtype=np.float64), model, classes)


def aligned(answers: np.ndarray, model: Any, classes: np.ndarray, absent: float = 0.0) -> np.ndarray:
    """A model's answers for its own classes, with `absent` for the other `classes`."""
    if len(model.classes_) == len(classes):
        return answers
    wide = np.full((len(answers), len(classes)), absent)
    wide[:, np.searchsorted(classes, model.classes_)] = answers
    return wide
