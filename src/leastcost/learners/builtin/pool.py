"""How much to believe each member of a blend, learned from their out-of-fold answers."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from leastcost.learners.calibration import Calibration

# Penalties, in units of log loss: on slopes that differ, on a sum of slopes away from 1, and on offsets.
TOWARD_EQUAL = 20.0
TOWARD_ONE = 10.0
TOWARD_ZERO = 0.1
LEAST_SLOPE = 0.01


def fit_pool(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Calibration:
    """The slopes and offsets of least penalised log loss, for log probabilities [member, row, class].

    A class with no weight has no say and gets no offset. Slopes too small to matter become zero.
    """
    members, offsets = len(scores), np.zeros(scores.shape[2])
    equal = np.full(members, 1 / members)
    judged = np.bincount(y, weights, len(offsets)) > 0
    if judged.sum() < 2:
        return Calibration(equal, offsets)
    # With classes before rows, the sums over classes run along whole rows of memory.
    scores = np.ascontiguousarray(scores[:, :, judged].mT)
    truth = (y == np.flatnonzero(judged)[:, None]) * weights

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, shifts = theta[:members], theta[members:]
        log_p = log_softmax(np.tensordot(slopes, scores, 1) + shifts[:, None], axis=0)
        error = np.exp(log_p) * weights - truth
        uneven, excess = slopes - slopes.mean(), slopes.sum() - 1
        penalty = TOWARD_EQUAL * uneven @ uneven + TOWARD_ONE * excess**2 + TOWARD_ZERO * shifts @ shifts
        by_slope = np.tensordot(scores, error, 2) + TOWARD_EQUAL * uneven + TOWARD_ONE * excess
        by_shift = error.sum(axis=1) + TOWARD_ZERO * shifts
        return penalty / 2 - np.vdot(truth, log_p), np.concatenate([by_slope, by_shift])

    bounds = [(0, None)] * members + [(None, None)] * len(truth)
    theta = np.concatenate([equal, offsets[judged]])
    theta = minimize(loss, theta, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-8}).x
    offsets[judged] = theta[members:]
    return Calibration(np.where(theta[:members] < LEAST_SLOPE, 0, theta[:members]), offsets)
