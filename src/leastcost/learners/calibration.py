"""Calibration: a weighted sum of log scores plus an offset for each class, fitted on out-of-fold scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from leastcost.serialization import Serializable

SMALLEST = 1e-7


@dataclass(frozen=True)
class Calibrator(Serializable):
    """Turns a classifier's scores into probabilities, and undoes the weights `by_class` that it had.

    `floor` stands in for a score of zero, which forests and votes give freely.
    """

    slopes: np.ndarray
    offsets: np.ndarray
    floor: float
    STORED_NAMES = ("slopes", "offsets", "floor")

    @classmethod
    def fit(
        cls, scores: np.ndarray, y: np.ndarray, by_class: np.ndarray | None, recency: np.ndarray | None = None
    ) -> tuple[Self, np.ndarray]:
        """The calibrator for these out-of-fold scores, and the probabilities that it makes of them."""
        floor = float(np.clip(0.3 * scores[scores > 0].min(), SMALLEST, 1e-2))
        scored, weights = ~np.isnan(scores).any(axis=1), np.ones(len(y)) if recency is None else recency
        sources = _sources(scores, by_class, floor)[:, scored]
        calibrator = cls(*_least_loss(sources, y[scored], weights[scored]), floor)
        return calibrator, calibrator.apply(scores, by_class)

    def apply(self, scores: np.ndarray, by_class: np.ndarray | None) -> np.ndarray:
        summed = np.tensordot(self.slopes, _sources(scores, by_class, self.floor), 1)
        # Sums over a few classes are several times faster when each class's rows lie together.
        return softmax(np.asfortranarray(summed) + self.offsets, axis=1)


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


def _least_loss(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For scores [source, row, class]: non-negative slopes drawn toward 1, and offsets drawn toward 0."""
    sources, rows, classes = scores.shape
    centre, true = np.concatenate([np.ones(sources), np.zeros(classes)]), (np.arange(rows), y)
    # Offsets set the class shares, which even a few rows tell well, so they are held more loosely.
    strength = np.concatenate([np.ones(sources), np.full(classes, 0.1)])

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(np.tensordot(theta[:sources], scores, 1) + theta[sources:], axis=1)
        error = np.exp(log_p)
        error[true] -= 1
        error *= weights[:, None]
        gap = theta - centre
        gradient = np.concatenate([np.tensordot(scores, error, 2), error.sum(axis=0)])
        return float(0.5 * strength @ gap**2 - (weights * log_p[true]).sum()), gradient + strength * gap

    bounds = [(0, None)] * sources + [(None, None)] * classes
    theta = minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=bounds).x
    return theta[:sources], theta[sources:]
