"""Target statistics: for each category, how much more common each class is in it than overall."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from leastcost.features.category import FEW_VALUES
from leastcost.learners.folds import cross_predict
from leastcost.serialization import Serializable

MOST_CLASSES = 8
# A category with more codes is read through their target statistics, or a weight for each.
FEW_CODES = 32
BLOCKS, ORDERED_SMOOTHING = 48, 20


@dataclass(frozen=True)
class TargetStatistics(Serializable):
    """A table [code, statistic] for each of the matrix's `columns`. Its last row is for nulls."""

    columns: list[int]
    tables: list[np.ndarray]
    STORED_NAMES = ("columns", "tables")

    def transform(self, X: np.ndarray) -> np.ndarray:
        """The matrix, with the statistics after its own columns."""
        if not self.columns:
            return X
        pairs = zip(self.columns, self.tables, strict=True)
        return np.hstack([X, *(table[codes_of(X[:, j], len(table) - 1)] for j, table in pairs)])

    def in_place_of_codes(self, X: np.ndarray) -> np.ndarray:
        wide = self.transform(X)
        wide[:, self.columns] = 0
        return wide

    @property
    def origins(self) -> list[int]:
        """The matrix column of each statistic."""
        return [j for j, table in zip(self.columns, self.tables, strict=True) for _ in table.T]


@dataclass(frozen=True)
class FoldTotals:
    """For each of `columns`, sums of weight [fold, code, class], from which any folds can be left out.

    The first class stands for all rows. The others are the largest classes but the very largest, which they
    imply. A category is drawn toward the priors as if it had `smoothing` more rows. If `counted`, its size
    is a statistic too, which tells a category that is ordinary from one of which little is known.
    """

    columns: list[int]
    sums: list[np.ndarray]
    smoothing: float
    counted: bool
    large: list[int]

    @classmethod
    def of(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        folds: np.ndarray,
        cardinalities: tuple[int, ...],
        smoothing: float,
        counted: bool = False,
    ) -> Self:
        columns, sums = [j for j, codes in enumerate(cardinalities) if codes > 2], []
        parts = [weights, *(weights * each for each in indicators(y).T)] if columns else []
        for j in columns:
            shape = folds.max() + 1, cardinalities[j] + 1
            cells = folds * shape[1] + codes_of(X[:, j], cardinalities[j])
            by_class = [np.bincount(cells, part, np.prod(shape)).reshape(shape) for part in parts]
            sums.append(np.dstack(by_class))
        return cls(columns, sums, smoothing, counted, large_categories(cardinalities))

    def statistics(self, *without: int) -> TargetStatistics:
        """Of all folds but these."""
        tables = []
        for by_fold in self.sums:
            sizes, classes = np.hsplit(np.delete(by_fold, without, axis=0).sum(axis=0), [1])
            excess = classes - sizes * classes.sum(axis=0) / (sizes.sum() or 1)
            table = excess / (sizes + self.smoothing)
            tables.append((np.hstack([table, sizes]) if self.counted else table).astype(np.float32))
        return TargetStatistics(self.columns, tables)

    def cross_fitted(self, X: np.ndarray, folds: np.ndarray, held: np.ndarray | None = None) -> np.ndarray:
        """The matrix in which no row's statistics know the labels of its own fold, or of the `held` rows.

        The codes of a large category are blanked. Its rare values are in the order of their spelling, and a
        tree that cut there would take every new value for one of those that sort last.
        """
        if not self.columns:
            return X
        without = [] if held is None else np.unique(folds[held]).tolist()
        wide = cross_predict(folds, lambda _, own: self.statistics(folds[own[0]], *without).transform(X[own]))
        wide[:, self.large] = 0
        return wide


def ordered_statistics(
    X: np.ndarray, y: np.ndarray, cardinalities: tuple[int, ...], time: np.ndarray, maturity: float
) -> tuple[TargetStatistics, np.ndarray]:
    """The statistics of all rows, and the matrix in which each row has those of earlier, mature rows alone.

    They stand in place of the codes of each category with many, from which a learner would learn the future.
    """
    blocks = np.unique(np.ceil(BLOCKS * rankdata(time, "max") / len(time)), return_inverse=True)[1]
    starts, ends = pd.Series(time).groupby(blocks).agg(["min", "max"]).to_numpy().T
    many = tuple(codes if codes > FEW_CODES else 0 for codes in cardinalities)
    totals = FoldTotals.of(X, y, np.ones(len(y)), blocks, many, ORDERED_SMOOTHING)

    def encode(_: np.ndarray, own: np.ndarray) -> np.ndarray:
        start = starts[blocks[own[0]]]
        unknown = np.flatnonzero((ends >= start) | (ends > start - maturity))
        return totals.statistics(*unknown).in_place_of_codes(X[own])

    return totals.statistics(), cross_predict(blocks, encode)


def large_categories(cardinalities: tuple[int, ...]) -> list[int]:
    """The columns whose new values get the last code. The column after each has the values' frequencies."""
    pairs = enumerate(pairwise(cardinalities))
    return [j for j, (codes, following) in pairs if codes > FEW_VALUES and not following]


def indicators(codes: np.ndarray) -> np.ndarray:
    """A column for each class that has statistics."""
    return codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[1 : MOST_CLASSES + 1]


def codes_of(column: np.ndarray, null: int) -> np.ndarray:
    return np.where(np.isnan(column), null, column).astype(np.intp)
