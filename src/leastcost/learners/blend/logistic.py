"""The blend's logistic regressions: on curves of each column, and on nearness to chosen rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax

from leastcost.learners.blend.basis import Basis, Shape
from leastcost.learners.blend.layers import Layers, Stack, answer, best, copies, log_priors
from leastcost.learners.blend.member import FoldModels, TrainingRows
from leastcost.serialization import Serializable

PENALTIES = (300, 60, 12, 2.5, 0.5, 0.1, 0.02)
CENTRES = 300
# The kernel falls to 1/e at the mean squared distance between centres, divided by this.
SHARPNESS = 2.0
# Brings the kernel's columns to the size that PENALTIES suit.
GAIN = 3.0


def additive(rows: TrainingRows, shapes: Sequence[Shape]) -> FoldModels[Layers]:
    basis = Basis.fit(rows.X, rows.cardinalities, shapes)
    # Each curve rises, so the signs of its weights settle a column's direction.
    of_numbers = np.array(rows.monotone)[basis.dense.cardinalities == 0]
    stack = _regress(basis.transform(rows.X), rows, [of_numbers[curve.column] for curve in basis.curves])
    *by_fold, final = (Layers(basis, copy) for copy in copies(stack))
    return FoldModels(by_fold, final)


@dataclass(frozen=True)
class Kernel(Serializable):
    """Logistic regression with a Gaussian kernel, in Nyström's approximation by a few `centres`."""

    basis: Basis
    centres: np.ndarray
    width: float
    stack: Stack
    STORED_NAMES = ("basis", "centres", "width", "stack")

    @classmethod
    def cross(cls, rows: TrainingRows, shapes: Sequence[Shape]) -> FoldModels:
        basis = Basis.fit(rows.X, rows.cardinalities, shapes)
        Z = basis.transform(rows.X)
        # Drawn evenly, hardly a centre would lie among a rare class.
        draw_weights = rows.priors[rows.y] ** -0.5
        rng = np.random.default_rng(rows.seed)
        centres = rng.choice(Z, min(CENTRES, len(Z)), replace=False, p=draw_weights / draw_weights.sum())
        width = 2 * float(centres.var(axis=0, dtype=np.float64).sum()) / SHARPNESS or 1.0
        sizes, axes = np.linalg.eigh(_nearness(centres, centres, width))
        whitening = GAIN * axes[:, sizes > 1e-4] / np.sqrt(sizes[sizes > 1e-4])
        near = _nearness(Z, centres, width)
        mean = near.mean(axis=0, keepdims=True)
        weights, biases = _regress(((near - mean) @ whitening).astype(np.float32), rows)
        stack = [whitening @ weights, biases - mean @ whitening @ weights]
        *by_fold, final = (cls(basis, centres, width, copy) for copy in copies(stack))
        return FoldModels(by_fold, final)

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        return answer(self.stack, _nearness(self.basis.transform(X), self.centres, self.width))

    @property
    def work(self) -> float:
        return self.basis.work + len(self.centres) * (0.015 + self.centres.shape[1] / 15_000)


def _nearness(Z: np.ndarray, centres: np.ndarray, width: float) -> np.ndarray:
    Z, centres = Z.astype(np.float64), centres.astype(np.float64)
    distances = (Z**2).sum(axis=1, keepdims=True) - 2 * Z @ centres.T + (centres**2).sum(axis=1)
    return np.exp(-distances / width)


def _regress(Z: np.ndarray, rows: TrainingRows, signs: Sequence[int] = ()) -> Stack:
    """A copy for each fold and a last one for all rows. The penalty eases while validation loss falls."""
    return best(_penalty_path(Z, rows, signs), Z, rows, patience=1)


def _penalty_path(Z: np.ndarray, rows: TrainingRows, signs: Sequence[int]) -> Iterator[Stack]:
    """The regressions under each penalty. All copies are solved as one, to share the passes over Z."""
    weights = rows.weights_by_copy
    shape = rows.n_classes, len(weights), -1
    truth = (rows.y == np.arange(rows.n_classes)[:, None, None]) * weights
    start = log_priors(rows, weights).transpose(2, 0, 1)
    inputs = np.hstack([Z, np.ones((len(Z), 1), dtype=np.float32)])

    def loss(theta: np.ndarray, penalties: np.ndarray) -> tuple[float, np.ndarray]:
        coef = theta.reshape(-1, inputs.shape[1])
        log_p = log_softmax((coef.astype(np.float32) @ inputs.T).reshape(shape) + start, axis=0)
        error = np.exp(log_p) * weights - truth
        gradient = error.reshape(len(coef), -1) @ inputs + penalties * coef
        return 0.5 * np.sum(penalties * coef**2) - np.sum(truth * log_p, dtype=np.float64), gradient.ravel()

    theta = np.zeros(rows.n_classes * len(weights) * inputs.shape[1])
    bounds = None
    if any(signs):
        rising = np.pad(signs, (0, inputs.shape[1] - len(signs)))
        wanted = np.repeat([-rising, rising], len(weights), axis=0).ravel()
        bounds = Bounds(np.where(wanted > 0, 0, -np.inf), np.where(wanted < 0, 0, np.inf))
    for penalty in PENALTIES:
        penalties = np.append(np.full(Z.shape[1], penalty), 0.01)
        options = {"maxiter": 60, "ftol": 1e-5}
        theta = minimize(loss, theta, (penalties,), "L-BFGS-B", jac=True, bounds=bounds, options=options).x
        coef = theta.reshape(shape).transpose(1, 2, 0).astype(np.float32, order="C")
        yield [coef[:, :-1], coef[:, -1:] + start.transpose(1, 2, 0)]
