"""Numbers by id, from a table that may be too large to hold: one slice of the ids at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from leastcost.columns.identity import row_keys
from leastcost.columns.values import plain
from leastcost.costs.names import encode_labels
from leastcost.io.source import Source

# Sorting and grouping hold each number about this many times.
COPIES = 5
NULL_KEY = 0


@dataclass(frozen=True)
class IdSlice:
    """One of `count` even slices of all possible ids."""

    number: int
    count: int

    @classmethod
    def enough_for(cls, numbers: int, budget_bytes: int) -> list[Self]:
        count = max(1, math.ceil(8 * COPIES * numbers / budget_bytes))
        return [cls(number, count) for number in range(count)]

    def holds(self, keys: np.ndarray) -> np.ndarray:
        return keys % np.uint64(self.count) == self.number


@dataclass(frozen=True)
class Lookup:
    """A row for each id, in order of key. The last row stands for every id that is absent.

    `values` is NaN there, and for an id whose rows disagree.
    """

    keys: np.ndarray
    values: np.ndarray
    rows: np.ndarray

    @classmethod
    def read(
        cls,
        source: Source,
        id_column: str,
        columns: Sequence[str],
        numbers: Callable[[pa.Table], np.ndarray],
        ids: IdSlice,
        width: int = 1,
    ) -> Self:
        """`numbers` makes a [row, width] matrix of a table. Rows with a null id or a NaN are passed over."""
        all_keys, all_values = [np.empty(0, np.uint64)], [np.empty((0, width))]
        for table in source.batches([id_column, *columns]):
            keys, values = row_keys(table, id_column), numbers(table)
            kept = ids.holds(keys) & (keys != NULL_KEY) & ~np.isnan(values).any(axis=1)
            all_keys.append(keys[kept])
            all_values.append(values[kept])
        values = np.concatenate(all_values)
        keys, first, owner, rows = np.unique(
            np.concatenate(all_keys), return_index=True, return_inverse=True, return_counts=True
        )
        agreed = np.vstack([values[first], np.full(width, np.nan)])
        agreed[owner[(values != agreed[owner]).any(axis=1)]] = np.nan
        return cls(keys, agreed, np.append(rows, 0))

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each key's values, and the number of rows that it had."""
        at = np.searchsorted(self.keys, keys)
        at[np.searchsorted(self.keys, keys, side="right") == at] = len(self.keys)
        return self.values[at], self.rows[at]


def class_codes(labels: pa.ChunkedArray, classes: Sequence[str]) -> np.ndarray:
    """Labels as numbers to look up: each one's place in `classes`, and NaN for a null."""
    labels = plain(labels)
    known = ~labels.is_null(nan_is_null=True).to_numpy()
    codes = np.full(len(labels), np.nan)
    codes[known] = encode_labels(labels.filter(known), classes)
    return codes
