"""A category that training never met is averaged out: the row gets the mean answer over the known ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastcost.serialization import Serializable

STAND_INS = 20


@dataclass(frozen=True)
class StandIns(Serializable):
    """`codes` is [draw, column]: for each of the matrix's `columns`, codes as frequent as in training.

    A new value is encoded as a null. Where training had no null, a tree would send it down whichever
    branch is its default, which may be that of the riskiest category.
    """

    columns: list[int]
    codes: np.ndarray
    STORED_NAMES = ("columns", "codes")

    @classmethod
    def fit(cls, X: np.ndarray, cardinalities: tuple[int, ...]) -> Self:
        columns = [j for j, codes in enumerate(cardinalities) if codes and not np.isnan(X[:, j]).any()]
        quantiles = np.quantile(X[:, columns], (np.arange(STAND_INS) + 0.5) / STAND_INS, 0, method="nearest")
        return cls(columns, np.random.default_rng(0).permuted(quantiles, axis=0))

    def averaged(
        self, answer: Callable[[np.ndarray, np.ndarray | slice], np.ndarray], X: np.ndarray
    ) -> np.ndarray:
        """The answers [row, output]. `answer` is given some rows, and where they are in `X`."""
        answers, missing = answer(X, slice(None)), np.isnan(X[:, self.columns])
        if len(rows := np.flatnonzero(missing.any(axis=1))):
            answers[rows], filled = 0, X[rows]
            draws, counts = np.unique(self.codes * missing.any(axis=0), axis=0, return_counts=True)
            for codes, count in zip(draws, counts, strict=True):
                filled[:, self.columns] = np.where(missing[rows], codes, filled[:, self.columns])
                answers[rows] += answer(filled, rows) * (count / len(self.codes))
        return answers


NO_STAND_INS = StandIns([], np.zeros((0, 0)))
