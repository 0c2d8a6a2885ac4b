"""The penalised logistic loss of many resamples at once, over one shared copy of the rows.

Coefficients are [resample, output, column]. Two classes have one output, and more have one each.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse
from scipy.linalg import eigh

T = TypeVar("T")

# One thread's piece of work. It is fixed, so that sums do not depend on the number of threads.
SPAN = 4096
# Scores held at a time: few enough to stay in the cache between the two matrix products.
CACHED = 2**16
# Keeps probabilities clear of subnormal numbers, on which matrix products crawl.
LEAST_SCORE = -40


@dataclass(frozen=True)
class Resamples:
    """`counts` is [resample, row] and `present` is [resample, class]. `tilt` is added to the gradient."""

    counts: np.ndarray
    present: np.ndarray
    tilt: np.ndarray | None = None

    def __getitem__(self, chosen: np.ndarray | slice) -> "Resamples":
        tilt = None if self.tilt is None else self.tilt[chosen]
        return Resamples(self.counts[chosen], self.present[chosen], tilt)

    @property
    def strength(self) -> np.ndarray:
        """scikit-learn fits two classes with one output, which doubles the penalty of a softmax."""
        two_of_many = (self.present.sum(axis=1) == 2) & (self.present.shape[1] > 2)
        return np.where(two_of_many, 2.0, 1.0)[:, None, None]

    def project(self, coef: np.ndarray) -> np.ndarray:
        """Onto where each optimum lies: zero for absent classes, and summing to zero over the rest."""
        if coef.shape[1] == 1:
            return coef
        present = self.present[:, :, None]
        return (coef - coef.mean(axis=1, where=present, keepdims=True)) * present


@dataclass(frozen=True)
class Likelihood:
    """`rows` are `(X - centre) @ basis`, then a column of ones if there is an intercept.

    That basis decorrelates the columns and keeps the penalty diagonal, so that float32 is
    precise enough however the user's columns are scaled.
    """

    rows: np.ndarray
    codes: np.ndarray
    n_classes: int
    penalty: np.ndarray
    centre: np.ndarray
    basis: np.ndarray
    pool: Executor

    @classmethod
    def of(cls, X: Any, codes: np.ndarray, C: float, intercept: bool, pool: Executor) -> Self:
        n, width = X.shape
        centre = np.asarray(X.mean(axis=0, dtype=np.float64)).ravel() if intercept else np.zeros(width)

        def centred(span: slice) -> np.ndarray:
            return (X[span].toarray() if sparse.issparse(X) else X[span]) - centre

        def scatter(span: slice) -> np.ndarray:
            part = centred(span)
            return part.T @ part

        spread = (sum(pool.map(scatter, _spans(n))) + np.eye(width) / C) / n
        scale = 1 / np.sqrt(spread.diagonal())
        _, basis = eigh(np.diag(scale**2), spread * np.outer(scale, scale) + 1e-12 * np.eye(width))
        basis *= scale[:, None]
        rows = np.ones((n, width + intercept), dtype=np.float32)

        def rotate(span: slice) -> None:
            rows[span, :width] = centred(span) @ basis

        list(pool.map(rotate, _spans(n)))
        penalty = np.append((basis**2).sum(axis=0) / C, [0.0] * intercept)
        return cls(rows, codes, int(codes.max()) + 1, penalty, centre, basis, pool)

    @property
    def shape(self) -> tuple[int, int]:
        """Of one resample's coefficients."""
        return (1 if self.n_classes == 2 else self.n_classes), self.rows.shape[1]

    @property
    def has_intercept(self) -> bool:
        return self.rows.shape[1] > len(self.centre)

    def original(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One resample's coefficients and intercepts, for the columns of X."""
        width = len(self.centre)
        slopes = coef[:, :width] @ self.basis.T
        return slopes, coef[:, width:].sum(axis=1) - slopes @ self.centre

    def across(self, work: Callable[[slice], T]) -> Iterator[T]:
        spans = _spans(len(self.rows))
        return self.pool.map(work, spans) if len(spans) > 1 else map(work, spans)

    def probabilities(
        self, coef: np.ndarray, batch: Resamples, span: slice
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Probabilities [resample, output, row], for a few rows of `span` at a time."""
        resamples, outputs, width = coef.shape
        flat = coef.reshape(-1, width).astype(np.float32)
        step = int(np.clip(CACHED // len(flat), 256, 2048))
        for start in range(span.start, span.stop, step):
            piece = slice(start, min(start + step, span.stop))
            scores = (flat @ self.rows[piece].T).reshape(resamples, outputs, -1)
            yield piece, _sigmoid(scores) if outputs == 1 else _softmax(scores, batch.present)

    def gradient(self, coef: np.ndarray, batch: Resamples) -> np.ndarray:
        def part(span: slice) -> np.ndarray:
            total = np.zeros(coef.shape)
            for piece, errors in self.probabilities(coef, batch, span):
                errors -= self._labels(piece).astype(np.float32)
                errors *= batch.counts[:, None, piece].astype(np.float32)
                total += (errors.reshape(-1, errors.shape[2]) @ self.rows[piece]).reshape(coef.shape)
            return total

        gradient = batch.project(sum(self.across(part)) + batch.strength * self.penalty * coef)
        return gradient if batch.tilt is None else gradient + batch.tilt

    def misses(self, coef: np.ndarray, one: Resamples) -> np.ndarray:
        """How far each row's probabilities are from its label. Never zero."""

        def part(span: slice) -> np.ndarray:
            return np.abs(self._probabilities_of_one(coef, one, span) - self._labels(span)).sum(axis=0)

        return np.concatenate(list(self.across(part)), dtype=np.float64) + 1e-12

    def influence(self, coef: np.ndarray, inverse: np.ndarray, one: Resamples) -> np.ndarray:
        """Each row's leverage, were a resample to move its scores two deviations toward a boundary."""
        outputs, width = self.shape
        blocks = inverse.reshape(outputs, width, outputs, width).astype(np.float32)

        def part(span: slice) -> np.ndarray:
            rows, probabilities = self.rows[span], self._probabilities_of_one(coef, one, span)
            variance = np.abs([np.einsum("ij,ij->i", rows @ blocks[k, :, k], rows) for k in range(outputs)])
            growth = np.exp(np.minimum(2 * np.sqrt(variance), -LEAST_SCORE))
            curvature = np.minimum(probabilities * (1 - probabilities + 1e-7) * growth, 0.25)
            return (variance * curvature).sum(axis=0)

        return np.concatenate(list(self.across(part)), dtype=np.float64)

    def inverse_hessian(self, coef: np.ndarray, one: Resamples) -> np.ndarray:
        """For a batch of one resample, over its flattened coefficients."""
        outputs, width = self.shape

        def part(span: slice) -> np.ndarray:
            probabilities = self._probabilities_of_one(coef, one, span).astype(np.float64)

            def block(curvature: np.ndarray) -> np.ndarray:
                curvature = curvature * one.counts[0, span]
                felt = np.flatnonzero(curvature > 1e-12)
                scaled = self.rows[span][felt] * np.sqrt(curvature[felt])[:, None]
                return scaled.T @ scaled

            if outputs == 1:
                return block(probabilities[0] * (1 - probabilities[0]))
            blocks = np.zeros((outputs, width, outputs, width))
            for j, k in combinations(range(outputs), 2):
                between = block(probabilities[j] * probabilities[k])
                blocks[j, :, k] = blocks[k, :, j] = -between
                blocks[j, :, j] += between
                blocks[k, :, k] += between
            return blocks.reshape(outputs * width, -1)

        hessian = sum(self.across(part)) + np.diag(np.tile(self.penalty * one.strength.item(), outputs))
        # Adding the same to every output changes no probability. `project` removes that direction,
        # so it can be given any curvature that makes the matrix invertible.
        if outputs > 1:
            hessian += np.kron(np.outer(one.present, one.present), np.eye(width))
        return np.linalg.inv(hessian + np.diag(1e-12 * hessian.diagonal() + 1e-10))

    def _labels(self, span: slice) -> np.ndarray:
        """Whether each row has each output's class, as [output, row]."""
        return self.codes[span] == np.arange(self.n_classes)[-self.shape[0] :, None]

    def _probabilities_of_one(self, coef: np.ndarray, one: Resamples, span: slice) -> np.ndarray:
        return np.hstack([probabilities[0] for _, probabilities in self.probabilities(coef, one, span)])


def _spans(rows: int) -> list[slice]:
    return [slice(start, min(start + SPAN, rows)) for start in range(0, rows, SPAN)]


def _sigmoid(scores: np.ndarray) -> np.ndarray:
    np.exp(scores.clip(LEAST_SCORE, -LEAST_SCORE, out=scores), out=scores)
    scores /= scores + 1
    return scores


def _softmax(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    scores[~present] = -np.inf
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(np.maximum(scores, LEAST_SCORE, out=scores), out=scores)
    scores[~present] = 0
    scores *= 1 / scores.sum(axis=1, keepdims=True)
    return scores
