"""The blend's neural network: a small one for each fold, and their mean for new rows."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from leastcost.learners.blend.basis import Basis, Shape
from leastcost.learners.blend.layers import Layers, Stack, best, copies, forward, log_priors
from leastcost.learners.blend.member import FoldModels, TrainingRows

BATCH = 128
RATE = 6e-3
DECAY = 0.7
MOST_STEPS = 2000
PATIENCE = 6


def network(rows: TrainingRows, shapes: Sequence[Shape], hidden: Sequence[int]) -> FoldModels:
    basis = Basis.fit(rows.X, rows.cardinalities, shapes)
    Z = basis.transform(rows.X)
    stack = best(_descent(Z, rows, hidden), Z, rows, PATIENCE)
    return FoldModels([Layers(basis, copy) for copy in copies(stack)], Layers(basis, stack))


def _descent(Z: np.ndarray, rows: TrainingRows, hidden: Sequence[int]) -> Iterator[Stack]:
    """A running mean of the networks that AdamW passes through, about once an epoch. Folds move in step."""
    rng = np.random.default_rng(rows.seed)
    stack: Stack = []
    for wide, narrow in pairwise([Z.shape[1], *hidden, rows.n_classes]):
        stack.append(rng.standard_normal((rows.n_folds, wide, narrow), np.float32) / wide**0.5)
        stack.append(np.zeros((rows.n_folds, 1, narrow), np.float32))
    # Drawing rows by weight is steadier than weighting the rows of a small batch.
    draw_weights = rows.weights * ~np.array(rows.held)
    stack[-2:] = stack[-2] / 10, log_priors(rows, draw_weights)
    means, firsts, seconds = ([np.zeros_like(part) for part in stack] for _ in range(3))
    states = list(zip(stack, means, firsts, seconds, strict=True))
    epoch = int(np.clip(len(Z) / BATCH, 10, 100))
    for done in range(0, MOST_STEPS, epoch):
        batches = np.stack([rng.choice(len(Z), (epoch, BATCH), p=p / p.sum()) for p in draw_weights], axis=1)
        for step, batch in enumerate(batches, done + 1):
            rate = RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            gradients = _gradients(stack, Z[batch], rows.y[batch])
            for (part, mean, first, second), gradient in zip(states, gradients, strict=True):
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
    *inputs, scores = forward(stack, Z)
    error = (softmax(scores, axis=2) - (y[..., None] == np.arange(scores.shape[2]))) / y.shape[1]
    gradients: Stack = []
    for layer, signal in reversed(list(enumerate(inputs))):
        gradients[:0] = signal.mT @ error, error.sum(axis=1, keepdims=True)
        if layer:
            error = error @ stack[2 * layer].mT * (signal > 0)
    return gradients
