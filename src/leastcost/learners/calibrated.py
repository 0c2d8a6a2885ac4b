"""Any classifier, made to give honest probabilities: weights undone, then calibrated out of fold."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from leastcost.learners.base import BuiltIn, Plain, probabilities, votes
from leastcost.learners.blend.learner import Blend
from leastcost.learners.calibration import SMALLEST, Calibration
from leastcost.learners.folds import cross_predict
from leastcost.learners.weighted_fit import fit_classifier, has_contrast


@dataclass(frozen=True)
class Calibrator:
    """`floor` stands in for a score of zero, which forests and votes give freely."""

    calibration: Calibration
    floor: float

    @classmethod
    def fit(
        cls, scores: np.ndarray, y: np.ndarray, by_class: np.ndarray | None, recency: np.ndarray | None = None
    ) -> tuple[Self, np.ndarray]:
        """The calibrator for these out-of-fold scores, and the probabilities that it makes of them."""
        floor = float(np.clip(0.3 * scores[scores > 0].min(), SMALLEST, 1e-2))
        sources = _sources(scores, by_class, floor)
        scored = ~np.isnan(scores).any(axis=1)
        weights = None if recency is None else recency[scored]
        calibration = Calibration.fit(sources[:, scored], y[scored], np.ones(len(sources)), weights)
        return cls(calibration, floor), calibration.apply(sources)

    def apply(self, scores: np.ndarray, by_class: np.ndarray | None) -> np.ndarray:
        return self.calibration.apply(_sources(scores, by_class, self.floor))

    def dump(self) -> Plain:
        return {"slopes": self.calibration.slopes, "offsets": self.calibration.offsets, "floor": self.floor}

    @classmethod
    def load(cls, plain: Plain) -> Self:
        return cls(Calibration(plain["slopes"], plain["offsets"]), plain["floor"])


class CrossFitted(NamedTuple):
    classifier: Any
    route: str
    calibrator: Calibrator | None
    out_of_fold: np.ndarray
    margin_scale: float = 1.0


def margin_scale(model: Any, X: Any) -> float:
    """The spread of a model's margins, if it has no probabilities. Their own unit means nothing."""
    if hasattr(model, "predict_proba") or not hasattr(model, "decision_function"):
        return 1.0
    return float(np.std(model.decision_function(X))) or 1.0


def class_scores(model: Any, X: Any, classes: np.ndarray, margin_scale: float = 1.0) -> np.ndarray:
    """The model's belief in each of the sorted `classes`, from the finest output that it has."""
    if hasattr(model, "predict_proba"):
        return probabilities(model, X, classes)
    if hasattr(model, "decision_function"):
        margins = model.decision_function(X) / margin_scale
        margins = np.column_stack([np.zeros(len(margins)), margins]) if margins.ndim == 1 else margins
        if margins.shape[1] == len(model.classes_):
            aligned = np.zeros((len(margins), len(classes)))
            aligned[:, np.searchsorted(classes, model.classes_)] = softmax(margins, axis=1)
            return aligned
    return votes(model, X, classes)


def cross_fit(
    estimator: Any,
    X: Any,
    y: np.ndarray,
    classes: np.ndarray,
    folds: np.ndarray,
    weights: np.ndarray | None = None,
    by_class: np.ndarray | None = None,
    seed: int = 0,
    recency: np.ndarray | None = None,
) -> CrossFitted:
    """Fit on all rows, undo `by_class`, and calibrate out of fold, where rows weigh only their `recency`."""
    if isinstance(estimator, BuiltIn) and has_fit_parameter(estimator, "folds") and has_contrast(y, weights):
        model, scores = clone(estimator).fit(X, y, weights, folds=folds), np.zeros((len(y), len(classes)))
        scores[:, np.searchsorted(classes, model.classes_)] = vars(model).pop("out_of_fold_")
        route = "none" if weights is None else "sample_weight"
        if isinstance(model, Blend) and weights is None:
            return CrossFitted(model, route, None, scores)
        scale = 1.0
    else:
        model, route = fit_classifier(estimator, X, y, weights, seed)
        scale = margin_scale(model, X)

        def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            some = None if weights is None else weights[train]
            part, _ = fit_classifier(estimator, _safe_indexing(X, train), y[train], some, seed)
            return class_scores(part, _safe_indexing(X, test), classes, scale)

        scores = cross_predict(folds, predict)
    calibrator, p = Calibrator.fit(scores, np.searchsorted(classes, y), by_class, recency)
    return CrossFitted(model, route, calibrator, p, scale)


def _sources(scores: np.ndarray, by_class: np.ndarray | None, floor: float) -> np.ndarray:
    """Log scores, and minus the log weights: with both slopes at 1, that is the division that undoes them.

    The second slope is fitted too, because a learner takes up only as much of a row's weight as
    its features reveal. A weight of zero counts as a thousandth of the row's largest.
    """
    log_scores = np.log(np.maximum(scores, floor))
    if by_class is None:
        return log_scores[None]
    relative = by_class / np.maximum(by_class.max(axis=1, keepdims=True), 1e-300)
    log_weights = np.log(np.where(relative == 0, 1e-3, relative))
    return np.stack([log_scores, np.broadcast_to(-log_weights, scores.shape)])
