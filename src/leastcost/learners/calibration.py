"""Calibration: a weighted sum of log scores plus an offset for each class, fitted on out-of-fold scores."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

SMALLEST = 1e-7


@dataclass(frozen=True)
class Calibration:
    """Turns scores of shape [source, row, class] into probabilities of shape [row, class]."""

    slopes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(
        cls, scores: np.ndarray, y: np.ndarray, start: np.ndarray, weights: np.ndarray | None = None
    ) -> "Calibration":
        """Least log loss with non-negative slopes, drawn toward `start` and zero offsets."""
        sources, rows, classes = scores.shape
        centre = np.concatenate([start, np.zeros(classes)])
        # Offsets set the class shares, which even a few rows tell well, so they are held more loosely.
        strength = np.concatenate([np.ones(sources), np.full(classes, 0.1)])
        true, counted = (np.arange(rows), y), np.ones(rows) if weights is None else weights

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            log_p = log_softmax(np.tensordot(theta[:sources], scores, 1) + theta[sources:], axis=1)
            error = np.exp(log_p)
            error[true] -= 1
            error *= counted[:, None]
            gap = theta - centre
            gradient = np.concatenate([np.tensordot(scores, error, 2), error.sum(axis=0)])
            return float(0.5 * strength @ gap**2 - (counted * log_p[true]).sum()), gradient + strength * gap

        bounds = [(0, None)] * sources + [(None, None)] * classes
        theta = minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(theta[:sources], theta[sources:])

    def apply(self, scores: np.ndarray) -> np.ndarray:
        # Sums over a few classes are several times faster when each class's rows lie together.
        return softmax(np.asfortranarray(np.tensordot(self.slopes, scores, 1)) + self.offsets, axis=1)
