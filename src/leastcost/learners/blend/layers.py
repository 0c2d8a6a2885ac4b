"""What the blend's smooth members are kept as: layers of weights over reshaped columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from leastcost.learners.blend.basis import Basis
from leastcost.learners.blend.member import TrainingRows
from leastcost.serialization import Serializable

# Weights [copy, in, out] and biases [copy, 1, out], in turn for each layer. Copy f has not seen fold f.
Stack = list[np.ndarray]


@dataclass(frozen=True)
class Layers(Serializable):
    """Dense layers with rectifiers between them and a softmax at the end, averaged over the copies."""

    basis: Basis
    stack: Stack
    STORED_NAMES = ("basis", "stack")

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        # In float32, the rounding of a matrix product would depend visibly on the number of rows.
        return answer(self.stack, self.basis.transform(X).astype(np.float64))

    @property
    def work(self) -> float:
        layers = zip(self.stack[::2], self.stack[1::2], strict=True)
        return self.basis.work + sum(weights.size / 15_000 + biases.size / 300 for weights, biases in layers)


def forward(stack: Stack, Z: np.ndarray) -> list[np.ndarray]:
    """The input of each layer, and then the scores."""
    signals = [Z]
    for layer in range(0, len(stack), 2):
        signal = signals[-1] @ stack[layer] + stack[layer + 1]
        signals.append(signal if layer == len(stack) - 2 else np.maximum(signal, 0))
    return signals


def answer(stack: Stack, Z: np.ndarray) -> np.ndarray:
    return softmax(forward(stack, Z)[-1], axis=2).mean(axis=0)


def copies(stack: Stack) -> list[Stack]:
    return [[part[copy, None] for part in stack] for copy in range(len(stack[0]))]


def best(stacks: Iterator[Stack], Z: np.ndarray, rows: TrainingRows, patience: int) -> Stack:
    """The stack of least out-of-fold loss, giving up after `patience` in a row that are no better."""
    out_of_fold = np.empty((len(Z), rows.n_classes))
    tests = [(held, Z[held]) for held in rows.held]
    chosen, least, waited = [], np.inf, 0
    for stack in stacks:
        for copy, (held, test) in zip(copies(stack), tests, strict=False):
            out_of_fold[held] = answer(copy, test)
        loss, waited = rows.loss(out_of_fold), waited + 1
        # A loss that only creeps down, as on separable classes, is not worth more steps.
        if loss < least * (1 - 1e-3):
            chosen, least, waited = [part.copy() for part in stack], loss, 0
        if waited == patience:
            break
    return chosen


def log_priors(rows: TrainingRows, weights: np.ndarray) -> np.ndarray:
    """Biases [copy, 1, class] that give the class shares under each copy's row weights."""
    totals = np.array([np.bincount(rows.y, each, rows.n_classes) for each in weights]) + 0.5
    return np.log(totals / totals.sum(axis=1, keepdims=True))[:, None].astype(np.float32)
