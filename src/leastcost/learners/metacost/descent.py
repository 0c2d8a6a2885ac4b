"""Finds the optimum of every resample together, starting from the fit to all rows."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from leastcost.learners.metacost.likelihood import Likelihood, Resamples
from leastcost.thinning import draw

# The loss that a fit may leave ungained, for each row.
TOLERANCE = 1e-8
MEMORY = 20
SHARED_STEPS = 60
STEPS_PER_HESSIAN = 5
MOST_HESSIANS = 40
MOST_CUTS = 12
SKETCH_ROWS_PER_COEFFICIENT = 100
LEAST_SKETCH_ROWS = 2000
LEAST_ROWS_TO_SAMPLE = 16_000
ROUGH_SHARE, ROUGH_FITS = 16, 3
SKETCH_ROUNDS = 5
SKETCH_STEPS = 20
# How many Newton steps far a move on the sketch may go. Beyond that, all rows take over.
TRUSTED_REACH = 8


@dataclass(frozen=True)
class Sketch:
    """The rows that shape the curvature, and a sample of the rest weighted to stand for them all."""

    loss: Likelihood
    kept: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, loss: Likelihood, influence: np.ndarray, size: int) -> "Sketch":
        # A few outliers can hold nearly all the influence, and none of them can be kept more than once.
        ordered = np.sort(influence)
        below = np.cumsum(ordered)[::-1][:size]
        inclusion = np.minimum(1, influence * np.max((size - np.arange(size)) / below))
        kept = draw(inclusion, seed=0)
        thinned = replace(loss, rows=loss.rows[kept], codes=loss.codes[kept])
        return cls(thinned, kept, (1 / inclusion[kept]).astype(np.float32))

    def matching(self, batch: Resamples, coef: np.ndarray, gradient: np.ndarray) -> Resamples:
        """The batch on the kept rows, tilted to have the true `gradient` at `coef`."""
        thinned = Resamples(batch.counts.take(self.kept, axis=1) * self.weights, batch.present)
        return replace(thinned, tilt=gradient - self.loss.gradient(coef, thinned))


@dataclass(frozen=True)
class Start:
    """The fit to all rows. A resample's optimum is near it, and its curvature is much the same."""

    coef: np.ndarray
    inverse_hessian: np.ndarray
    sketch: Sketch | None


def all_rows(loss: Likelihood) -> Resamples:
    return Resamples(np.ones((1, len(loss.rows)), np.uint8), np.ones((1, loss.n_classes), bool))


def solve_all_rows(loss: Likelihood, slack: float) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients to within `slack` times the tolerance, and the inverse Hessian there."""
    coef = np.zeros((1, *loss.shape))
    if loss.has_intercept:
        logs = np.log(np.bincount(loss.codes))
        coef[0, :, -1] = logs[1] - logs[0] if loss.n_classes == 2 else logs - logs.mean()
    if len(loss.rows) >= LEAST_ROWS_TO_SAMPLE:
        coef = _solve_roughly(loss, coef)
    return _newton(loss, coef, all_rows(loss), enough=slack * TOLERANCE * len(loss.rows))[:2]


def _solve_roughly(loss: Likelihood, coef: np.ndarray) -> np.ndarray:
    """The many early steps need only a sample, which favours small classes and the last fit's misses."""
    size = max(len(loss.rows) // ROUGH_SHARE, LEAST_SKETCH_ROWS)
    need = 1 / np.bincount(loss.codes)[loss.codes]
    for refit in range(ROUGH_FITS):
        if refit:
            misses = loss.misses(coef, all_rows(loss))
            need = need / need.sum() + misses / misses.sum()
        rough = Sketch.of(loss, need, size)
        weighted = replace(all_rows(loss), counts=rough.weights[None])
        coef, *_ = _newton(rough.loss, coef, weighted, enough=1e3 * TOLERANCE * len(loss.rows))
    return coef


def fit_all_rows(loss: Likelihood) -> Start:
    # Resamples stray from it by about one unit of loss for each coefficient, so closer is no help.
    coef, inverse = solve_all_rows(loss, slack=1e3)
    size = max(SKETCH_ROWS_PER_COEFFICIENT * coef.size, LEAST_SKETCH_ROWS)
    if len(loss.rows) < 5 * size:
        return Start(coef, inverse, None)
    return Start(coef, inverse, Sketch.of(loss, loss.influence(coef, inverse, all_rows(loss)), size))


def fit_resamples(loss: Likelihood, start: Start, batch: Resamples) -> tuple[np.ndarray, np.ndarray]:
    """Each resample's coefficients, and whether they converged."""
    coef = batch.project(start.coef.repeat(len(batch.counts), axis=0))
    enough = TOLERANCE * batch.counts[0].sum()
    inverse, left = start.inverse_hessian, np.arange(len(coef))
    if start.sketch:
        left = _descend_sketch(loss, start.sketch, coef, batch, inverse, enough)
    converged = np.ones(len(coef), dtype=bool)
    if len(left):
        coef[left], converged[left] = _descend(loss, coef[left], batch[left], inverse, SHARED_STEPS, enough)
    for slow in np.flatnonzero(~converged):
        one = slice(slow, slow + 1)
        coef[one], _, converged[slow] = _newton(loss, coef[one], batch[one], enough)
    return coef, converged


def _descend_sketch(
    loss: Likelihood, sketch: Sketch, coef: np.ndarray, batch: Resamples, inverse: np.ndarray, enough: float
) -> np.ndarray:
    """Moves `coef` in place, and returns the resamples that have yet to converge.

    Most steps read only the sketch. Each round reads all rows once, to correct it and to test convergence.
    """
    left, converged = np.arange(len(coef)), np.zeros(len(coef), dtype=bool)
    for _ in range(SKETCH_ROUNDS):
        gradient = loss.gradient(coef[left], batch[left])
        newton = _direction(gradient, deque(), inverse, batch[left])
        gain = -_dot(gradient, newton).ravel()
        going = gain >= enough
        converged[left[~going]] = True
        left, newton = left[going], newton[going]
        if not len(left):
            break
        tilted = sketch.matching(batch[left], coef[left], gradient[going])
        close = max(enough / 4, gain[going].min() / 1000)
        reached, _ = _descend(sketch.loss, coef[left], tilted, inverse, SKETCH_STEPS, close)
        # Where the sketch has few rows, as in a rare category, nothing in it holds the tilt back.
        move = reached - coef[left]
        trusted = (_dot(move, move) <= TRUSTED_REACH**2 * _dot(newton, newton)).ravel()
        left = left[trusted]
        coef[left] = reached[trusted]
        if not len(left):
            break
    return np.flatnonzero(~converged)


def _newton(
    loss: Likelihood, coef: np.ndarray, one: Resamples, enough: float
) -> tuple[np.ndarray, np.ndarray, bool]:
    """One resample alone, with its own Hessian, renewed every few steps until a new one finds no gain."""
    for _ in range(MOST_HESSIANS):
        inverse = loss.inverse_hessian(coef, one)
        gradient = loss.gradient(coef, one).ravel()
        if gradient @ inverse @ gradient < enough:
            return coef, inverse, True
        coef, _ = _descend(loss, coef, one, inverse, STEPS_PER_HESSIAN, enough / 10)
    return coef, inverse, False


def _descend(
    loss: Likelihood, coef: np.ndarray, batch: Resamples, inverse: np.ndarray, steps: int, enough: float
) -> tuple[np.ndarray, np.ndarray]:
    """L-BFGS preconditioned by `inverse`, for all resamples in step. One that has converged drops out."""
    result, converged = coef.copy(), np.zeros(len(coef), dtype=bool)
    active = np.arange(len(coef))
    gradient = loss.gradient(coef, batch)
    history: deque[_Pair] = deque(maxlen=MEMORY)
    for _ in range(steps):
        move = _direction(gradient, history, inverse, batch)
        done = -_dot(gradient, move).ravel() < enough
        if done.any():
            converged[active[done]] = True
            if done.all():
                break
            active, batch = active[~done], batch[~done]
            coef, gradient, move = coef[~done], gradient[~done], move[~done]
            history = deque((pair[~done] for pair in history), MEMORY)
        move, reached = _step(loss, coef, gradient, move, batch)
        history.append(_Pair.of(move, reached - gradient))
        coef, gradient = coef + move, reached
        result[active] = coef
    return result, converged


def _step(
    loss: Likelihood, coef: np.ndarray, gradient: np.ndarray, move: np.ndarray, batch: Resamples
) -> tuple[np.ndarray, np.ndarray]:
    """Each move, cut back until it no longer overshoots, and the gradient where it ends.

    Slopes decide, since near the optimum float32 cannot tell one loss from the next.
    """
    # Far from the data the loss is nearly flat, and its curvature says little.
    move = move * np.minimum(1, (4 + np.sqrt(_dot(coef, coef))) / np.sqrt(_dot(move, move)))
    reached = loss.gradient(coef + move, batch)
    for _ in range(MOST_CUTS):
        down, up = -_dot(gradient, move), _dot(reached, move)
        over = (up > 0.9 * down).ravel()
        if not over.any():
            break
        move[over] *= np.maximum(down / (down + up), 0.25)[over]
        reached[over] = loss.gradient(coef[over] + move[over], batch[over])
    return move, reached


@dataclass(frozen=True)
class _Pair:
    """A move, and the change that it made in the gradient."""

    move: np.ndarray
    change: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, move: np.ndarray, change: np.ndarray) -> "_Pair":
        curvature = _dot(move, change)
        return cls(move, change, 1 / np.where(curvature > 0, curvature, np.inf))

    def __getitem__(self, chosen: np.ndarray) -> "_Pair":
        return _Pair(self.move[chosen], self.change[chosen], self.weight[chosen])


def _direction(
    gradient: np.ndarray, history: deque[_Pair], inverse: np.ndarray, batch: Resamples
) -> np.ndarray:
    """The two-loop recursion of L-BFGS."""
    move, amounts = -gradient, []
    for pair in reversed(history):
        amounts.append(pair.weight * _dot(pair.move, move))
        move -= amounts[-1] * pair.change
    move = batch.project((move.reshape(len(move), -1) @ inverse).reshape(move.shape))
    for pair, amount in zip(history, reversed(amounts), strict=True):
        move += (amount - pair.weight * _dot(pair.change, move)) * pair.move
    return move


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("bkj,bkj->b", a, b)[:, None, None]
