"""Target statistics: for each category, how much more common each class is in it than overall."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leastcost.learners.base import Plain
from leastcost.learners.folds import cross_predict

# A category is drawn toward the priors as if it had this many more rows.
SMOOTHING = 20
MOST_CLASSES = 8


@dataclass(frozen=True)
class TargetStatistics:
    """A table [code, class] for each of the matrix's `columns`. Its last row is for nulls."""

    columns: list[int]
    tables: list[np.ndarray]

    @classmethod
    def fit(cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray, cardinalities: tuple[int, ...]) -> Self:
        """`y` is [row, class], from `indicators`."""
        priors, tables = weights @ y / (weights.sum() or 1), []
        columns = [j for j, codes in enumerate(cardinalities) if codes > 2]
        for j in columns:
            codes, size = _codes(X[:, j], cardinalities[j]), cardinalities[j] + 1
            excess = [
                np.bincount(codes, weights * (each - prior), size)
                for each, prior in zip(y.T, priors, strict=True)
            ]
            tables.append((excess / (np.bincount(codes, weights, size) + SMOOTHING)).T.astype(np.float32))
        return cls(columns, tables)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """The matrix, with the statistics after its own columns."""
        pairs = zip(self.columns, self.tables, strict=True)
        return (
            np.hstack([X, *(table[_codes(X[:, j], len(table) - 1)] for j, table in pairs)])
            if self.columns
            else X
        )

    def dump(self) -> Plain:
        return {"columns": self.columns, "tables": self.tables}

    @classmethod
    def load(cls, plain: Plain | None) -> Self:
        return cls(plain["columns"], plain["tables"]) if plain else cls([], [])


def indicators(codes: np.ndarray) -> np.ndarray:
    """A column for each of the largest classes but the very largest, which the others imply."""
    return codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[1 : MOST_CLASSES + 1]


def cross_fitted(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, cardinalities: tuple[int, ...], folds: np.ndarray
) -> np.ndarray:
    """The training matrix, in which no row's statistics know the labels of its own fold."""
    if max(cardinalities, default=0) <= 2:
        return X

    def transform(_: np.ndarray, test: np.ndarray) -> np.ndarray:
        return TargetStatistics.fit(X, y, weights * (folds != folds[test[0]]), cardinalities).transform(
            X[test]
        )

    return cross_predict(folds, transform)


def _codes(column: np.ndarray, null: int) -> np.ndarray:
    return np.where(np.isnan(column), null, column).astype(np.intp)
