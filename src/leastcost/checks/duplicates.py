"""Rows that were written more than once. A copy on the other side of a split would flatter the model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.identity import row_keys
from leastcost.columns.values import select

# Rows are copies if they repeat this many times as often as they would with each column shuffled.
BEYOND_CHANCE = 10
# More equal rows than this share of all are a common pattern.
MOST_COPIES = 0.01


def copies(frame: pd.DataFrame, columns: Sequence[str], has_id: bool) -> np.ndarray:
    """A mask of the rows to drop: those that repeat an earlier one in all `columns`.

    Without an id, equal rows may be different cases. They go only if every row repeats, as where a file
    is there twice, and then in proportion.
    """
    keys = pd.Series(row_keys(frame, None, columns))
    if has_id:
        return keys.duplicated().to_numpy()
    counts = keys.value_counts()
    times = np.gcd.reduce(counts) if counts.median() <= BEYOND_CHANCE and len(counts) > BEYOND_CHANCE else 1
    return (keys.groupby(keys).cumcount() % times > 0).to_numpy()


def near_copies(frame: pd.DataFrame, columns: Sequence[str]) -> np.ndarray | None:
    """A group for each set of rows that are equal in `columns`, or None if chance explains those."""
    random, keys = np.random.default_rng(0), np.zeros((2, len(frame)), np.uint64)
    for name, column in select(frame, columns).items():
        hashes = row_keys(pa.table({name: column}), None, [name])
        keys += np.array([hashes, random.permutation(hashes)])
    _, groups, sizes = np.unique(keys[0], return_inverse=True, return_counts=True)
    common = sizes[groups] > max(MOST_COPIES * len(frame), BEYOND_CHANCE)
    groups = np.where(common, len(sizes) + np.arange(len(frame)), groups)
    repeats, if_shuffled = (len(frame) - len(np.unique(each)) for each in (groups, keys[1]))
    return groups if repeats > BEYOND_CHANCE * (if_shuffled + 1) else None
