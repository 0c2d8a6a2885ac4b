"""Any classifier, made to give honest probabilities: weights undone, then calibrated out of fold."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from leastcost.learners.base import BuiltIn, aligned, probabilities, votes
from leastcost.learners.blend.learner import Blend
from leastcost.learners.calibration import Calibrator
from leastcost.learners.folds import cross_predict
from leastcost.learners.weighted_fit import fit_classifier, has_contrast


class CalibratedFit(NamedTuple):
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
            return aligned(softmax(margins, axis=1).astype(np.float64), model, classes)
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
) -> CalibratedFit:
    """Fit on all rows, undo `by_class`, and calibrate out of fold, where rows weigh only their `recency`."""
    if isinstance(estimator, BuiltIn) and has_fit_parameter(estimator, "folds") and has_contrast(y, weights):
        model = clone(estimator).fit(X, y, weights, folds=folds)
        scores = aligned(vars(model).pop("out_of_fold_"), model, classes)
        route = "none" if weights is None else "sample_weight"
        if isinstance(model, Blend) and weights is None:
            return CalibratedFit(model, route, None, scores)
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
    return CalibratedFit(model, route, calibrator, p, scale)
