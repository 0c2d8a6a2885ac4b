"""How each input column is binned: finely enough that whatever a model can tell apart, a profile can."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import BaseModel

from leastcost.columns.values import Frame, plain, select
from leastcost.features.category import FEW_VALUES, MOST_VALUES, Category
from leastcost.features.matrix import Features

# A rare class is decided in the tails.
_TAIL = np.array([0, 0.001, 0.002, 0.005, 0.01])
QUANTILES = np.concatenate([_TAIL, np.arange(1, 40) / 40, 1 - _TAIL])
FREQUENT = 0.005
RARE_BINS = 16


class Histogram(BaseModel, frozen=True):
    """The share of the holdout in each bin of an input `column`. Findings call it by its `name`.

    A bin includes its upper edge, and the last holds the nulls. A category's value is its position among
    those of training, so its last bin but one holds the unseen, of which `usually_unseen` are no surprise.
    """

    name: str
    column: str
    edges: list[float]
    shares: list[float]
    category: bool
    usually_unseen: float

    def bins(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), len(self.edges) + 1, np.searchsorted(self.edges, values))

    def count(self, bins: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(bins, weights, minlength=len(self.edges) + 2)


def outputs_of(features: Features, column: str) -> slice:
    """Where an input column lies in the matrix."""
    first = features.sources.index(column)
    return slice(first, first + len(features.encoders[column].cardinalities))


def values_of(features: Features, rows: Frame, matrix: np.ndarray) -> Iterator[np.ndarray]:
    """What is binned of each input column, with NaN for a null."""
    columns, first = select(rows, features.encoders), 0
    for name, encoder in features.encoders.items():
        if isinstance(encoder, Category):
            positions = encoder.positions(plain(columns[name]))
            yield np.where(positions > len(encoder.values), np.nan, positions)
        else:
            yield matrix[:, first].astype(np.float64)
        first += len(encoder.cardinalities)


def encode(encoder: Category, values: np.ndarray) -> np.ndarray:
    """The matrix columns of a category that has these values."""
    positions = np.rint(np.nan_to_num(values, nan=len(encoder.values) + 1)).astype(np.intp)
    return np.column_stack([lookup[positions] for lookup in encoder.lookups])


def describe(
    features: Features, frame: pd.DataFrame, weights: np.ndarray, learned_from: np.ndarray
) -> tuple[list[Histogram], np.ndarray, np.ndarray]:
    """The histograms, with the rows' matrix and their bins, as they would be for rows that are new."""
    matrix, described = features.transform(frame), []
    bins = np.empty((len(matrix), len(features.encoders)), np.int16)
    weights = weights / weights.sum()
    columns = zip(features.encoders, values_of(features, frame, matrix), strict=True)
    for at, (name, values) in enumerate(columns):
        encoder, usual = features.encoders[name], 0.0
        if not isinstance(encoder, Category):
            # Every part of a date moves as time passes, so only its nulls are monitored.
            edges = [] if encoder.kind == "date" else _quantile_edges(values, weights)
        elif encoder.counts:
            edges = _category_edges(encoder)
            values = np.where(learned_from, _left_out(encoder, values), values)
            matrix[:, outputs_of(features, name)] = encode(encoder, values)
        else:
            edges, usual = _category_edges(encoder), _share_met_once(values, weights)
        category = isinstance(encoder, Category)
        blank = Histogram(
            name=name, column=name, edges=edges, shares=[], category=category, usually_unseen=usual
        )
        bins[:, at] = blank.bins(values)
        shares = blank.count(bins[:, at], weights).tolist()
        described.append(blank.model_copy(update={"shares": shares}))
    return described, matrix, bins


def _quantile_edges(values: np.ndarray, weights: np.ndarray) -> list[float]:
    known = ~np.isnan(values) & (weights > 0)
    if not known.any():
        return []
    distinct, which = np.unique(values[known].astype(np.float32), return_inverse=True)
    shares = np.bincount(which, weights[known]) / weights[known].sum()
    at = np.unique(np.searchsorted(np.cumsum(shares)[:-1], QUANTILES))
    # A frequent value gets a bin to itself, or a move from it to anything just below would not show.
    apart = distinct[at[((shares[at] >= FREQUENT) & (np.bincount(which)[at] > 1)) | (at == 0)]]
    return np.union1d(distinct[at], np.nextafter(apart, np.float32(-np.inf))).tolist()


def _category_edges(encoder: Category) -> list[float]:
    """A bin for each frequent value. The rare values are split by their frequency."""
    steps = np.flatnonzero(np.diff(encoder.counts))
    steps = steps[steps >= _frequent(encoder)]
    rare = steps[:: -(len(steps) // RARE_BINS + 1)]
    return np.unique([*range(_frequent(encoder)), *rare, len(encoder.values) - 1]).astype(float).tolist()


def _frequent(encoder: Category) -> int:
    """How many of the first values have a bin to themselves."""
    if not encoder.counts:
        return encoder.codes - 1
    return sum(count > 1 for count in encoder.counts[: FEW_VALUES - 1])


def _left_out(encoder: Category, values: np.ndarray) -> np.ndarray:
    """Each row's position had the encoder not counted that row, as it has not counted a batch's.

    Otherwise no row of the reference would be unseen, and each would seem a little more frequent.
    """
    order = [(-count, value) for count, value in zip(encoder.counts, encoder.values, strict=True)]
    last = len(order) if len(order) == MOST_VALUES else len(order) - 1
    moved = np.array([min(bisect_left(order, (minus + 1, value)), last) for minus, value in order])
    moved = np.where(moved < _frequent(encoder), np.arange(len(order)), moved)
    moved = np.append(np.where(np.array(encoder.counts) > 1, moved, len(order)), len(order))
    return np.where(np.isnan(values), np.nan, moved[np.nan_to_num(values).astype(np.intp)])


def _share_met_once(values: np.ndarray, weights: np.ndarray) -> float:
    """Good and Turing's estimate of the share of new rows that have a new value."""
    _, which, rows = np.unique(values, return_inverse=True, return_counts=True)
    return float(weights[rows[which] == 1].sum())
