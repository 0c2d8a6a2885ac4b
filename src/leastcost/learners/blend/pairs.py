"""Pairs of category columns, such as merchant and device, whose combinations say more than the two apart."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from leastcost.learners.trees.target_statistics import FoldTotals, codes_of, indicators

# The columns with most codes are tried, and the best pairs kept, each with its most frequent combinations.
MOST_COLUMNS, MOST_PAIRS, MOST_COMBINATIONS = 12, 32, 20_000
# In standard errors: to believe that pairs matter at all, and then to keep one.
SURE, LIKELY = 4.0, 1.0
MOST_ROWS = 100_000
SMOOTHING = 4


@dataclass(frozen=True)
class Pair:
    """`keys` are the known combinations, sorted: the first code times `base`, plus the second.

    `codes` numbers them by frequency, as for any category, and ends with the code for all others.
    """

    first: int
    second: int
    base: int
    keys: np.ndarray
    codes: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, first: int, second: int, base: int) -> Self:
        keys, counts = np.unique(_keys(X, first, second, base), return_counts=True)
        codes = np.argsort(-counts, kind="stable").argsort()
        kept = codes < MOST_COMBINATIONS
        return cls(first, second, base, keys[kept], np.append(codes[kept], kept.sum()).astype(np.float32))

    def transform(self, X: np.ndarray) -> np.ndarray:
        keys = _keys(X, self.first, self.second, self.base)
        places = np.searchsorted(self.keys, keys)
        return self.codes[np.where(self.keys.take(places, mode="clip") == keys, places, -1)]


@dataclass(frozen=True)
class Pairs:
    """Adds a category column to the matrix for each pair."""

    pairs: list[Pair]

    @classmethod
    def fit(cls, X: np.ndarray, y: np.ndarray, cardinalities: tuple[int, ...], folds: np.ndarray) -> Self:
        """The pairs whose out-of-fold target statistics tell of `y` what those of single columns do not."""
        widest = np.argsort(cardinalities, kind="stable")[::-1][:MOST_COLUMNS].tolist()
        columns, base = [j for j in widest if cardinalities[j] > 2], max(cardinalities, default=0) + 1
        some = slice(None, None, len(X) // MOST_ROWS + 1)
        tried = cls([Pair.fit(X[some], first, second, base) for first, second in combinations(columns, 2)])
        if not tried.pairs or not np.ptp(y[some]):
            return cls([])
        evidence = tried._evidence(X[some], y[some], cardinalities, folds[some])
        best = np.argsort(-evidence, kind="stable")[: MOST_PAIRS if evidence.max() > SURE else 0]
        kept = [tried.pairs[at] for at in best if evidence[at] > LIKELY]
        return cls([Pair.fit(X, pair.first, pair.second, base) for pair in kept])

    def _evidence(
        self, X: np.ndarray, y: np.ndarray, cardinalities: tuple[int, ...], folds: np.ndarray
    ) -> np.ndarray:
        """Each pair's partial covariance with the classes, given the single columns, in standard errors."""
        X, classes, n_pairs = self.transform(X), indicators(y), len(self.pairs)
        totals = FoldTotals.of(X, y, np.ones(len(y)), folds, cardinalities + self.cardinalities, SMOOTHING)
        statistics = totals.cross_fitted(X, folds)[:, X.shape[1] :].reshape(len(y), -1, classes.shape[1])
        total, variance = np.zeros(n_pairs), np.full(n_pairs, 1e-9)
        for own, truth in zip(statistics.transpose(2, 0, 1), classes.T, strict=True):
            singles = np.column_stack([own[:, :-n_pairs], np.ones(len(y))])
            left = np.column_stack([own[:, -n_pairs:], truth]).astype(np.float64)
            left -= singles @ np.linalg.lstsq(singles, left)[0]
            products = left[:, :-1] * left[:, -1:]
            total, variance = total + products.sum(axis=0), variance + (products**2).sum(axis=0)
        # Two rows of one combination each enter the other's statistic, so every product counts twice.
        return total / np.sqrt(2 * variance)

    @property
    def cardinalities(self) -> tuple[int, ...]:
        return tuple(len(pair.codes) for pair in self.pairs)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([X, *(pair.transform(X) for pair in self.pairs)]) if self.pairs else X

    def dump(self) -> list[list]:
        return [[pair.first, pair.second, pair.base, pair.keys, pair.codes] for pair in self.pairs]

    @classmethod
    def load(cls, plain: list[list]) -> Self:
        return cls([Pair(*fields) for fields in plain])


def _keys(X: np.ndarray, first: int, second: int, base: int) -> np.ndarray:
    return codes_of(X[:, first], base - 1) * base + codes_of(X[:, second], base - 1)
