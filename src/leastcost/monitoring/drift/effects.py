"""What drift does to decisions: the reference's sample is moved as a batch has, and decided again."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.random import Generator
from pydantic import BaseModel

from leastcost.costs.table import CostTable
from leastcost.features.category import Category
from leastcost.features.number import Number
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.policy import decisions
from leastcost.reference.bins import encode, outputs_of
from leastcost.reference.profile import Profile
from leastcost.reference.sample import HoldoutSample
from leastcost.reference.shifts import Shift

# Changed decisions are set against at most this share of all.
MOST_EXCEPTIONS = 1 / 3
FEWEST_CHANGED = 5


class Effect(BaseModel, frozen=True):
    """The share of decisions that `changed`, and their `cost` for each row if the new values are wrong.

    `size` runs from 0 to 1. It sets the changes against the rows that do not get the commonest action, since
    for a model that flags one row in a thousand, another one in a thousand is a great many. Or, if that gives
    more, it sets their cost against the savings.
    """

    changed: float
    cost: float | None
    size: float


class Counterfactual:
    """Only the rows that a change moves are decided again."""

    def __init__(self, batch: MonitoredBatch, sample: HoldoutSample):
        self._batch, self._sample = batch, sample.rows()
        self._model = batch.trained.model
        known = self._can_price(batch.costs)
        self._table = batch.costs if known else self._model.costs
        # A hair more, so that the rows at a slot's price do not all take it.
        self._prices = batch.prices(self._table.actions) * (1 + 1e-9)

    def effect(self, shifts: Mapping[int, Shift], profile: Profile) -> Effect:
        """Of moving some features together to where `profile` has them. The keys are their places in it."""
        sample, (before, risks) = self._sample, self._before
        matrix = sample.matrix.copy()
        for at, shift in shifts.items():
            self._move(matrix, at, shift, np.divide(profile.sums[at], np.maximum(profile.counts[at], 1)))
        rows = np.flatnonzero(~np.isclose(matrix, sample.matrix, 0, 0, equal_nan=True).all(axis=1))
        after = before.copy()
        after[rows] = self._decide(matrix[rows], rows)[0] if len(rows) else []
        rows = np.flatnonzero((after != before) & (before >= 0) & (after >= 0))
        weights = sample.weights[rows]
        changed, cost = float(weights.sum()), None
        size = _size(changed, min(1 - np.bincount(before + 1, sample.weights).max(), MOST_EXCEPTIONS))
        if risks is not None:
            regrets = np.nan_to_num(risks - risks.min(axis=1, keepdims=True))
            cost = float(weights @ regrets[rows, after[rows]])
            size = max(size, _size(cost, (sample.weights @ regrets).min()))
        return Effect(changed=changed, cost=cost, size=size if len(rows) >= FEWEST_CHANGED else 0)

    @cached_property
    def _before(self) -> tuple[np.ndarray, np.ndarray | None]:
        return self._decide(self._sample.matrix, np.arange(len(self._sample.matrix)))

    def _decide(self, matrix: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        predictor, costs = self._model.predictor, self._costs(self._table, matrix, rows)
        if not self._model.has_probabilities:
            return predictor.actions(matrix, costs), None
        probabilities = predictor.probabilities(matrix, self._costs(self._model.costs, matrix, rows))
        risks = decisions.risks(probabilities, costs) + self._prices
        return decisions.least(risks), risks

    def _can_price(self, table: CostTable) -> bool:
        encoders = self._model.features.encoders
        return all(name in encoders and encoders[name].kind == "number" for name in table.columns)

    def _costs(self, table: CostTable, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Costs follow the features where they read nothing else. Otherwise they stay as in training."""
        if not self._can_price(table):
            return self._sample.costs if len(self._sample.costs) == 1 else self._sample.costs[rows]
        features = self._model.features
        columns = {
            name: matrix[:, outputs_of(features, name).start].astype(float) / encoder.scale + encoder.origin
            for name, encoder in features.encoders.items()
            if name in table.columns and isinstance(encoder, Number)
        }
        return table.array(pd.DataFrame(columns), strict=False)

    def _move(self, matrix: np.ndarray, at: int, shift: Shift, means: np.ndarray) -> None:
        """`means` has the batch's mean value in each bin."""
        features, random = self._model.features, np.random.default_rng(at)
        name, bins = features.columns[at], self._sample.bins[:, at]
        encoder, outputs = features.encoders[name], outputs_of(features, name)
        if isinstance(encoder, Number):
            new = _slide(bins, shift.before, shift.after, random)
        else:
            new = _reassign(bins, shift.before, shift.without_noise(), random)
        null = len(shift.before) - 1
        matrix[(new != bins) & (new == null), outputs] = np.nan
        rows = np.flatnonzero((new != bins) & (new != null))
        if isinstance(encoder, Category):
            matrix[rows, outputs] = encode(encoder, means[new[rows]])
        elif isinstance(encoder, Number):
            matrix[rows, outputs.start] = means[new[rows]]
        elif (bins != null).any():
            donors = random.choice(np.flatnonzero(bins != null), len(rows))
            matrix[rows, outputs] = self._sample.matrix[donors, outputs]


def _size(change: float, yardstick: float) -> float:
    return change / (change + max(yardstick, 0)) if change > 0 else 0


def _reassign(bins: np.ndarray, before: np.ndarray, after: np.ndarray, random: Generator) -> np.ndarray:
    """New bins, with as few rows moved as will do: from the bins that shrank to those that grew."""
    growth = np.maximum(after - before, 0)
    if growth.sum() < 1e-12:
        return bins
    stays = random.random(len(bins)) * before[bins] <= after[bins]
    return np.where(stays, bins, random.choice(len(growth), len(bins), p=growth / growth.sum()))


def _slide(bins: np.ndarray, before: np.ndarray, after: np.ndarray, random: Generator) -> np.ndarray:
    """New bins, in which the rows keep their order. The nulls have no place in that, and are moved apart."""
    null = len(before) - 1
    was_null, shares = bins == null, [np.array([each[:-1].sum(), each[-1]]) for each in (before, after)]
    is_null = _reassign(was_null.astype(np.intp), shares[0], shares[1], random) == 1
    rank = random.random(len(bins))
    within = (np.cumsum(before)[bins] - rank * before[bins]) / max(shares[0][0], 1e-12)
    rank = np.where(was_null, rank, within).clip(1e-9, 1 - 1e-9)
    return np.where(is_null, null, np.searchsorted(np.cumsum(after[:-1]), rank * shares[1][0]))
