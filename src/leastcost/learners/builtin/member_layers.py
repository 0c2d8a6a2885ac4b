"""The blend's smooth members, kept as layers of weights: logistic regressions and small neural networks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from leastcost.learners.base import Plain
from leastcost.learners.builtin.basis import Basis
from leastcost.learners.builtin.member import Rows

# Weights [fold, in, out] and biases [fold, 1, out], in turn for each layer.
Stack = list[np.ndarray]

PENALTIES = (300, 60, 12, 2.5, 0.5, 0.1, 0.02)
HIDDEN = (64, 64)
BATCH = 128
RATE = 3e-3
DECAY = 0.1
MOST_STEPS = 1500
PATIENCE = 4


@dataclass(frozen=True)
class Layers:
    """Dense layers with rectifiers between them and a softmax at the end. One layer is a logistic regression."""

    basis: Basis
    stack: Stack

    @classmethod
    def logistic(cls, rows: Rows, shapes: Sequence[str]) -> Self:
        """The penalty is eased step by step for as long as the held-out loss falls."""
        basis = Basis.fit(rows.X, rows.levels, shapes)
        Z = basis.transform(rows.X)
        return cls(basis, _best(_penalty_path(Z, rows), Z, rows, patience=1))

    @classmethod
    def network(cls, rows: Rows) -> Self:
        basis = Basis.fit(rows.X, rows.levels, ["squashed"])
        Z = basis.transform(rows.X)
        return cls(basis, _best(_descent(Z, rows), Z, rows, PATIENCE))

    def probabilities(self, X: np.ndarray, folds: Sequence[int]) -> np.ndarray:
        # In float32, the rounding of a matrix product would depend visibly on the number of rows.
        Z = self.basis.transform(X).astype(np.float64)
        return np.mean([_answer(self.stack, Z, fold) for fold in folds], axis=0)

    def dump(self) -> Plain:
        return {"basis": self.basis.dump(), "stack": self.stack}

    @classmethod
    def load(cls, plain: Plain) -> Self:
        return cls(Basis.load(plain["basis"]), plain["stack"])


def _forward(stack: Stack, Z: np.ndarray) -> list[np.ndarray]:
    """The input of each layer, and then the scores."""
    signals = [Z]
    for layer in range(0, len(stack), 2):
        signal = signals[-1] @ stack[layer] + stack[layer + 1]
        signals.append(signal if layer == len(stack) - 2 else np.maximum(signal, 0))
    return signals


def _answer(stack: Stack, Z: np.ndarray, fold: int) -> np.ndarray:
    return softmax(_forward([part[fold] for part in stack], Z)[-1], axis=1)


def _best(stacks: Iterator[Stack], Z: np.ndarray, rows: Rows, patience: int) -> Stack:
    """The stack of least held-out loss, giving up after `patience` in a row that are no better."""
    held_out = np.empty((len(Z), rows.n_classes))
    tests = [(held, Z[held]) for held in rows.held]
    best, least, waited = [], np.inf, 0
    for stack in stacks:
        for fold, (held, test) in enumerate(tests):
            held_out[held] = _answer(stack, test, fold)
        loss, waited = rows.loss(held_out), waited + 1
        if loss < least:
            best, least, waited = [part.copy() for part in stack], loss, 0
        if waited == patience:
            break
    return best


def _fold_biases(rows: Rows) -> np.ndarray:
    """Log class shares [fold, 1, class] outside each fold."""
    totals = np.array([np.bincount(rows.y[~held], rows.weights[~held], rows.n_classes) for held in rows.held])
    return np.log((totals + 0.5) / (totals + 0.5).sum(axis=1, keepdims=True))[:, None].astype(np.float32)


def _penalty_path(Z: np.ndarray, rows: Rows) -> Iterator[Stack]:
    """Logistic regressions under each penalty. All folds are solved as one, to share the passes over Z."""
    shape = rows.n_classes, rows.n_folds, -1
    weights = (rows.weights * ~np.array(rows.held)).astype(np.float32)
    truth = (rows.y == np.arange(rows.n_classes)[:, None, None]) * weights
    start = _fold_biases(rows).transpose(2, 0, 1)
    ones = np.ones((len(Z), 1), dtype=np.float32)
    inputs = np.hstack([Z, ones])

    def loss(theta: np.ndarray, penalties: np.ndarray) -> tuple[float, np.ndarray]:
        coef = theta.reshape(-1, inputs.shape[1])
        log_p = log_softmax((coef.astype(np.float32) @ inputs.T).reshape(shape) + start, axis=0)
        error = np.exp(log_p) * weights - truth
        gradient = error.reshape(len(coef), -1) @ inputs + penalties * coef
        return 0.5 * np.sum(penalties * coef**2) - np.sum(truth * log_p, dtype=np.float64), gradient.ravel()

    theta = np.zeros(rows.n_classes * rows.n_folds * inputs.shape[1])
    for penalty in PENALTIES:
        penalties = np.append(np.full(Z.shape[1], penalty), 0.01)
        options = {"maxiter": 60, "ftol": 1e-5}
        theta = minimize(loss, theta, (penalties,), "L-BFGS-B", jac=True, options=options).x
        coef = theta.reshape(shape).transpose(1, 2, 0).astype(np.float32)
        yield [coef[:, :-1], coef[:, -1:] + start.transpose(1, 2, 0)]


def _descent(Z: np.ndarray, rows: Rows) -> Iterator[Stack]:
    """A running mean of the networks that AdamW passes through, about once an epoch. Folds move in step."""
    rng = np.random.default_rng(rows.seed)
    stack: Stack = []
    for wide, narrow in pairwise([Z.shape[1], *HIDDEN, rows.n_classes]):
        stack.append(rng.standard_normal((rows.n_folds, wide, narrow), np.float32) / wide**0.5)
        stack.append(np.zeros((rows.n_folds, 1, narrow), np.float32))
    stack[-2:] = stack[-2] / 10, _fold_biases(rows)
    means, firsts, seconds = ([np.zeros_like(part) for part in stack] for _ in range(3))
    # Drawing rows by weight is steadier than weighting the rows of a small batch.
    chances = [rows.weights * ~held for held in rows.held]
    epoch = int(np.clip(len(Z) / BATCH, 10, 100))
    for done in range(0, MOST_STEPS, epoch):
        batches = np.stack([rng.choice(len(Z), (epoch, BATCH), p=p / p.sum()) for p in chances], axis=1)
        for step, batch in enumerate(batches, done + 1):
            rate = RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            gradients = _gradients(stack, Z[batch], rows.y[batch])
            for part, mean, first, second, gradient in zip(
                stack, means, firsts, seconds, gradients, strict=True
            ):
                # The tiny terms keep idle weights' moments from becoming subnormal, which is very slow.
                first += 0.1 * (gradient - first + 1e-20)
                second += 0.01 * (gradient**2 - second + 1e-16)
                part -= rate * first / np.sqrt(second)
                mean += max(0.03, 4 / (step + 3)) * (part - mean)
            for weights in stack[::2]:
                weights *= 1 - RATE * DECAY
        yield means


def _gradients(stack: Stack, Z: np.ndarray, y: np.ndarray) -> Stack:
    """Of the mean log loss of a batch [fold, row, column]."""
    *inputs, scores = _forward(stack, Z)
    error = (softmax(scores, axis=2) - (y[..., None] == np.arange(scores.shape[2]))) / y.shape[1]
    gradients: Stack = []
    for layer, signal in reversed(list(enumerate(inputs))):
        gradients[:0] = signal.mT @ error, error.sum(axis=1, keepdims=True)
        if layer:
            error = error @ stack[2 * layer].mT * (signal > 0)
    return gradients
