"""How much to believe each member of a blend, learned from their out-of-fold answers."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# Penalties, in units of log loss: on slopes that differ, on a sum of slopes away from 1, and on offsets.
TOWARD_EQUAL = 5.0
TOWARD_ONE = 40.0
TOWARD_ZERO = 0.1
LEAST_SLOPE = 0.02
# Rarer classes than this are stressed no further.
LEAST_SHARE = 1e-4


class Pool(NamedTuple):
    """A slope for each member's log probabilities, and an offset for each class."""

    slopes: np.ndarray
    offsets: np.ndarray


def fit_pool(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Pool:
    """Slopes and offsets for log probabilities [member, row, class].

    Costly classes tend to be rare, so decisions turn on small probabilities, which log loss hardly sees.
    The pool is therefore fitted as if the classes were halfway to balanced, and shifted back.
    """
    totals = np.bincount(y, weights, scores.shape[2])
    priors = np.maximum(totals / (totals.sum() or 1), LEAST_SHARE)
    # On this scale the rows count for as much against the penalties as they truly tell.
    stress = np.average(priors**0.5, weights=1 - priors) / priors**0.5
    slopes, offsets = _least_loss(scores + np.log(stress), y, weights * stress[y])
    return Pool(slopes, offsets + (slopes.sum() - 1) * np.log(stress))


def fit_pool_within(
    budget: float, work: np.ndarray, scores: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> Pool:
    """The same, less the members that gain least for their `work`, until the others' fits the `budget`."""
    kept, slopes = np.arange(len(scores)), np.zeros(len(scores))
    while True:
        pool = fit_pool(scores[kept], y, weights)
        kept, own = kept[pool.slopes > 0], pool.slopes[pool.slopes > 0]
        if len(kept) < 2 or work[kept].sum() <= budget:
            slopes[kept] = own
            return Pool(slopes, pool.offsets)
        # Near the least loss, doing without a member costs about the square of its slope.
        kept = np.delete(kept, np.argmin(own**2 / work[kept]))


def _least_loss(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and offsets of least penalised log loss.

    A class with no weight has no say and gets no offset. A member that hardly matters is dropped.
    """
    members, offsets = len(scores), np.zeros(scores.shape[2])
    equal = np.full(members, 1 / members)
    judged = np.bincount(y, weights, len(offsets)) > 0
    if judged.sum() < 2:
        return equal, offsets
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

    bounds: list[tuple[float | None, float | None]] = [(0, None)] * members + [(None, None)] * len(truth)
    solve = partial(minimize, loss, jac=True, method="L-BFGS-B", options={"ftol": 1e-8})
    theta = solve(np.concatenate([equal, offsets[judged]]), bounds=bounds).x
    for member in np.flatnonzero(theta[:members] < LEAST_SLOPE):
        bounds[member] = 0, 0
    theta = solve(theta, bounds=bounds).x
    offsets[judged] = theta[members:]
    return theta[:members], offsets
