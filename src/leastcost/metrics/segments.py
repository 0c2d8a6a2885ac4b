"""Decisions by segment: sums that add up over batches, and the rates and intervals that they give."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from leastcost.columns.values import as_text, plain
from leastcost.costs.table import CostTable
from leastcost.metrics.additive import Additive
from leastcost.policy.decisions import cheapest_for, realised

OTHER, NULL = "(other)", "(null)"
# A segment with fewer rows, or past so many larger ones, is pooled. Sums are kept for more, which may grow.
FEWEST_ROWS, MOST_SHOWN, MOST_KEPT = 50, 20, 200
MOST_CLASSES = 12
Z = 1.96


class Interval(BaseModel, frozen=True):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


class Segment(BaseModel, frozen=True):
    """`actions` are rates, and `ratios` those over the largest segment's. The rest is of the `labelled` rows.

    By class: `errors` is the share of its rows that got another action than their cheapest, `predicted` its
    mean probability, and `observed` its share. `savings`, and in money `saved`, are against the
    baseline of all segments.
    """

    name: str
    rows: int
    labelled: int
    actions: dict[str, Interval]
    ratios: dict[str, Interval]
    errors: dict[str, Interval]
    predicted: dict[str, float]
    observed: dict[str, Interval]
    savings: Interval | None
    saved: Interval | None


class SegmentTable(BaseModel, frozen=True):
    """The segments of one column, the largest first."""

    column: str
    segments: list[Segment]


class Weight(Additive, frozen=True):
    rows: int = 0
    total: float = 0
    squares: float = 0

    @classmethod
    def of(cls, weights: np.ndarray) -> Self:
        return cls(rows=len(weights), total=weights.sum(), squares=weights @ weights)

    def share(self, part: float) -> Interval:
        """Wilson's interval, for the effective number of rows."""
        p, pull = min(part / self.total, 1), Z**2 * self.squares / self.total**2
        centre, margin = p + pull / 2, np.sqrt(pull * p * (1 - p) + pull**2 / 4)
        return Interval(
            value=p, low=max(centre - margin, 0) / (1 + pull), high=(centre + margin) / (1 + pull)
        )


class Moments(Additive, frozen=True):
    """With our cost c and the baseline's b: the sums of c, b, c², cb and b²."""

    sums: list[float] = []

    def savings(self) -> Interval | None:
        """By the delta method."""
        ours, theirs, own_squares, products, their_squares = self.sums
        if theirs <= 0:
            return None
        ratio = ours / theirs
        margin = Z * np.sqrt(max(own_squares - 2 * ratio * products + ratio**2 * their_squares, 0)) / theirs
        high = 1 - ratio + margin
        return Interval(value=1 - ratio, low=1 - ratio - margin, high=min(high, 1) if ours >= 0 else high)

    def saved(self) -> Interval:
        """In money."""
        ours, theirs, own_squares, products, their_squares = self.sums
        margin = Z * np.sqrt(max(own_squares - 2 * products + their_squares, 0))
        return Interval(value=theirs - ours, low=theirs - ours - margin, high=theirs - ours + margin)


class SegmentSums(Additive, frozen=True):
    """`money` is by the action that is taken as the baseline."""

    decided: Weight = Weight()
    actions: dict[str, float] = {}
    labelled: Weight = Weight()
    classes: dict[str, Weight] = {}
    wrong: dict[str, float] = {}
    predicted: dict[str, float] = {}
    money: dict[str, Moments] = {}

    @classmethod
    def of_actions(cls, table: CostTable, actions: np.ndarray, weights: np.ndarray) -> Self:
        totals = np.bincount(actions, weights, len(table.actions))
        return cls(decided=Weight.of(weights), actions=dict(zip(table.actions, totals, strict=True)))

    @classmethod
    def of_labels(
        cls,
        table: CostTable,
        actions: np.ndarray,
        weights: np.ndarray,
        y: np.ndarray,
        costs: np.ndarray,
        p: np.ndarray | None,
    ) -> Self:
        wrong = np.bincount(y, weights * (actions != cheapest_for(y, costs)), len(table.classes))
        ours, money = realised(actions, y, costs) * weights, {}
        for code, action in enumerate(table.actions):
            theirs = realised(np.full(len(y), code), y, costs) * weights
            money[action] = Moments(
                sums=[ours.sum(), theirs.sum(), ours @ ours, ours @ theirs, theirs @ theirs]
            )
        return cls(
            labelled=Weight.of(weights),
            classes={name: Weight.of(weights[y == code]) for code, name in enumerate(table.classes)},
            wrong=dict(zip(table.classes, wrong, strict=True)),
            predicted={} if p is None else dict(zip(table.classes, weights @ p, strict=True)),
            money=money,
        )

    def rates(self) -> dict[str, Interval]:
        return {action: self.decided.share(total) for action, total in self.actions.items()}

    def segment(self, name: str, largest: Self, classes: Sequence[str], baseline: str | None) -> Segment:
        known = {each: self.classes[each] for each in classes if each in self.classes}
        rates, theirs = self.rates(), {} if self is largest else largest.rates()
        return Segment(
            name=name,
            rows=self.decided.rows,
            labelled=self.labelled.rows,
            actions=rates,
            ratios={a: _ratio(rates[a], rate) for a, rate in theirs.items() if a in rates and rate.value},
            errors={each: weight.share(self.wrong[each]) for each, weight in known.items() if weight.rows},
            predicted={
                each: self.predicted[each] / self.labelled.total for each in known if each in self.predicted
            },
            observed={each: self.labelled.share(weight.total) for each, weight in known.items()},
            savings=self.money[baseline].savings() if baseline in self.money else None,
            saved=self.money[baseline].saved() if baseline in self.money else None,
        )


class Segments(Additive, frozen=True):
    """The sums for each value of one column."""

    sums: dict[str, SegmentSums] = {}

    @classmethod
    def of_actions(
        cls, names: np.ndarray, table: CostTable, actions: np.ndarray, weights: np.ndarray
    ) -> Self:
        return cls(
            sums={
                name: SegmentSums.of_actions(table, actions[at], weights[at]) for name, at in _members(names)
            }
        )

    @classmethod
    def of_labels(
        cls,
        names: np.ndarray,
        table: CostTable,
        actions: np.ndarray,
        weights: np.ndarray,
        y: np.ndarray,
        costs: np.ndarray,
        p: np.ndarray | None,
    ) -> Self:
        def sums(at: np.ndarray) -> SegmentSums:
            own = costs if len(costs) == 1 else costs[at]
            return SegmentSums.of_labels(
                table, actions[at], weights[at], y[at], own, None if p is None else p[at]
            )

        return cls(sums={name: sums(at) for name, at in _members(names)})

    def table(self, column: str, baseline: str | None) -> SegmentTable:
        ordered = sorted(self.sums, key=lambda name: (-self.sums[name].decided.total, name))
        large = [name for name in ordered if name != OTHER and self.sums[name].decided.rows >= FEWEST_ROWS]
        shown = {name: self.sums[name] for name in large[:MOST_SHOWN]}
        rest = sum((self.sums[name] for name in ordered if name not in shown), SegmentSums())
        shown |= {OTHER: rest} if rest.decided.rows else {}
        whole = sum(shown.values(), SegmentSums())
        classes = sorted(whole.classes, key=lambda name: whole.classes[name].total)[:MOST_CLASSES]
        largest = next(iter(shown.values()), whole)
        return SegmentTable(
            column=column,
            segments=[sums.segment(name, largest, classes, baseline) for name, sums in shown.items()],
        )


def spelled(column: pa.ChunkedArray) -> np.ndarray:
    """Each row's value as text."""
    return as_text(plain(column)).fill_null(NULL).to_numpy()


def commonest(counts: Mapping[str, int]) -> list[str]:
    """The values that get sums of their own."""
    return sorted(counts, key=lambda name: (-counts[name], name))[:MOST_KEPT]


def _members(names: np.ndarray) -> list[tuple[str, np.ndarray]]:
    return list(pd.Series(names).groupby(names).indices.items())


def _ratio(ours: Interval, theirs: Interval) -> Interval:
    """From the two intervals, by the method of variance estimates recovery."""
    product = ours.value * theirs.value

    def root(own: float, other: float) -> tuple[float, float]:
        first, second = own * (2 * ours.value - own), other * (2 * theirs.value - other)
        return first, product + np.sqrt(max(product**2 - first * second, 0))

    numerator, denominator = root(ours.low, theirs.high)
    high = root(ours.high, theirs.low)[1] / (theirs.low * (2 * theirs.value - theirs.low))
    return Interval(value=ours.value / theirs.value, low=numerator / denominator if product else 0, high=high)
