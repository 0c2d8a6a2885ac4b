"""The blend's sparse linear member: logistic regression with a weight for every code of every category."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from leastcost.learners.blend.basis import ranks, squashed
from leastcost.learners.blend.layers import Layers
from leastcost.learners.blend.logistic import additive
from leastcost.learners.blend.member import FoldModels, TrainingRows
from leastcost.learners.trees.target_statistics import codes_of
from leastcost.serialization import Serializable

PENALTIES = (100, 30, 10, 4, 2, 1)
SWEEPS = 3


@dataclass(frozen=True)
class SparseLinear(Serializable):
    """A regression on the other columns, plus a table [code, class] of effects for each of `columns`."""

    rest: Layers
    columns: list[int]
    effects: list[np.ndarray]
    STORED_NAMES = ("rest", "columns", "effects")

    @classmethod
    def cross(cls, rows: TrainingRows) -> FoldModels:
        columns = np.flatnonzero(rows.many_codes).tolist()
        shape = ranks if any(rows.monotone) else squashed
        rest = additive(rows.for_one_hot(np.equal(rows.many_codes, 0)), [shape])
        starts = [*rest.by_fold, rest.final]
        scores = np.stack([_scores(start, columns, rows.X).T for start in starts])
        effects, least = [], np.inf
        for tried in _backfit(scores, columns, rows):
            loss = rows.loss(softmax(scores[rows.folds, :, np.arange(len(rows.y))], axis=1))
            if loss >= least:
                break
            effects, least = [table.astype(np.float32) for table in tried], loss
        *by_fold, final = (
            cls(start, columns, [table[copy].T.copy() for table in effects])
            for copy, start in enumerate(starts)
        )
        return FoldModels(by_fold, final)

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        scores = _scores(self.rest, self.columns, X)
        for j, table in zip(self.columns, self.effects, strict=True):
            scores += table[codes_of(X[:, j], len(table) - 1)]
        return softmax(scores, axis=1)

    @property
    def work(self) -> float:
        return self.rest.work + 0.03 * len(self.columns)


def _scores(rest: Layers, columns: list[int], X: np.ndarray) -> np.ndarray:
    return np.log(rest.probabilities(np.delete(X, columns, axis=1)) + 1e-12)


def _backfit(scores: np.ndarray, columns: list[int], rows: TrainingRows) -> Iterator[list[np.ndarray]]:
    """The tables [copy, class, code] under each penalty, which it adds to `scores` [copy, class, row].

    The codes of a column share no rows, so one Newton step for all of them takes only two sums.
    """
    weights = rows.weights_by_copy[:, None]
    truth = rows.y == np.arange(rows.n_classes)[:, None]
    sizes = [rows.cardinalities[j] + 1 for j in columns]
    codes = [codes_of(rows.X[:, j], size - 1) for j, size in zip(columns, sizes, strict=True)]
    tables = [np.zeros((*scores.shape[:2], size)) for size in sizes]
    for penalty in PENALTIES:
        for code, table in [*zip(codes, tables, strict=True)] * SWEEPS:
            p = softmax(scores, axis=1)
            gradient = _sums(weights * (truth - p), code, table.shape[2])
            curvature = _sums(weights * p * (1 - p), code, table.shape[2])
            # All classes move at once, which may double the curvature that one alone would meet.
            step = ((gradient - penalty * table) / (2 * curvature + penalty)).clip(-1, 1)
            table += step
            scores += step[:, :, code]
        yield tables


def _sums(values: np.ndarray, codes: np.ndarray, size: int) -> np.ndarray:
    return np.apply_along_axis(lambda each: np.bincount(codes, each, size), -1, values)
