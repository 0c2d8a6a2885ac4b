"""Decisions by segment: sums that add up over batches, and the rates and intervals that they give."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, model_validator

from leastcost.columns.values import as_text, plain
from leastcost.costs.table import CostTable
from leastcost.metrics.account import Account, Amount, ConstantAction, Rivals
from leastcost.metrics.additive import Additive
from leastcost.metrics.evidence import Evidence, Z, widened
from leastcost.metrics.hidden import UNLABELLED, speaks_for_all
from leastcost.policy.decisions import least, under

OTHER, NULL = "(other)", "(null)"
# A segment with fewer rows, or past so many larger ones, is pooled. Sums are kept for more, which may grow.
FEWEST_ROWS, MOST_SHOWN, MOST_KEPT = 50, 20, 200
MOST_CLASSES = 12


class Interval(BaseModel, frozen=True):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


class Segment(BaseModel, frozen=True):
    """`actions` are rates, and `ratios` those over the largest segment's. The rest needs labels.

    By class: `errors` is the share of its rows that got another action than their cheapest, `predicted` its
    mean probability, and `observed` its share. `savings`, and in money `saved`, are against the baseline of
    all segments. Where decisions hid labels, these are estimates for all rows, or else empty.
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

    @property
    def is_known(self) -> bool:
        """An estimated total may fall below zero by noise, or above it by rounding alone."""
        return self.rows > 0 and self.total > 0

    def share(self, part: float, noise: float = 0) -> Interval:
        """Wilson's interval, for the effective number of rows. `noise` is more variance of the part."""
        p, pull = np.clip(part / self.total, 0, 1), Z**2 * max(self.squares, 0) / self.total**2
        centre, margin = p + pull / 2, np.sqrt(pull * p * (1 - p) + pull**2 / 4)
        ends = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
        low, high = np.clip(widened(p, *ends, noise / self.total**2), 0, 1)
        return Interval(value=p, low=low, high=high)


class Noise(Additive, frozen=True):
    """What hidden labels add to the variance of a count: as the labels show it, and as was forecast."""

    seen: float = 0
    forecast: float = 0

    @property
    def variance(self) -> float:
        return max(self.seen, self.forecast)


class SegmentSums(Additive, frozen=True):
    """In `labelled` and `classes`, `rows` counts the labels, and `total` the rows that they stand for.

    The noise is by class, of the rows that got a `wrong` action and of the others.
    """

    decided: Weight = Weight()
    actions: dict[str, float] = {}
    labelled: Weight = Weight()
    hidden: float = 0
    classes: dict[str, Weight] = {}
    wrong: dict[str, float] = {}
    wrong_noise: dict[str, Noise] = {}
    right_noise: dict[str, Noise] = {}
    predicted: dict[str, float] = {}
    account: Account = Account()

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, stored: Any) -> Any:
        """Up to format 4 it has `money`: for our cost c and an action's b, sums of c, b, c², cb and b²."""
        if not (isinstance(stored, dict) and stored.get("money")):
            return stored
        rows, constants = stored["labelled"]["total"], {}
        for action, each in stored["money"].items():
            c, b, cc, cb, bb = each["sums"]
            saved = Amount(total=b - c, squares=cc - 2 * cb + bb)
            constants[action] = ConstantAction(rows=rows, cost=Amount(total=b, squares=bb), saved=saved)
        return stored | {"account": Account(rows=rows, cost=Amount(total=c, squares=cc), constants=constants)}

    @classmethod
    def of_actions(cls, table: CostTable, actions: np.ndarray, weights: np.ndarray) -> Self:
        totals = np.bincount(actions, weights, len(table.actions))
        decided = Weight(rows=len(weights), total=weights.sum(), squares=weights @ weights)
        return cls(decided=decided, actions=dict(zip(table.actions, totals, strict=True)))

    @classmethod
    def of_labels(
        cls, table: CostTable, rows: Evidence, actions: np.ndarray, unexplored: np.ndarray, rivals: Rivals
    ) -> Self:
        """The arguments are those of `Account.of`."""
        if rows.taken is not None:
            return cls._of_effects(table, rows, actions, Account.of(rows, actions, unexplored, rivals))
        known, counts, p, weights = rows.y != UNLABELLED, rows.classes, rows.probabilities, rows.weights
        labels, names = rows.y[:, None] == np.arange(len(table.classes)), table.classes
        by_class = np.swapaxes(rows.costs, 1, 2)
        cheapest = least(by_class.reshape(-1, len(table.actions))).reshape(-1, len(names))
        wrong, taken_wrong = unexplored[:, None] != cheapest, actions[:, None] != cheapest
        errors = (counts * wrong).sum(axis=0) + weights @ (labels * (1.0 * taken_wrong - wrong))
        doubt, expected = 1 - rows.propensity[:, None], weights[:, None] * p
        seen = doubt * known[:, None] * (counts - expected * rows.guided) ** 2
        odds = np.divide(doubt, 1 - doubt, out=np.zeros_like(doubt), where=doubt < 1)
        forecast = odds * expected * (weights[:, None] - expected)

        def noise(among: np.ndarray) -> dict[str, Noise]:
            sums = zip(names, (seen * among).sum(axis=0), (forecast * among).sum(axis=0), strict=True)
            return {name: Noise(seen=shown, forecast=foreseen) for name, shown, foreseen in sums}

        classes = {
            name: Weight(rows=own.sum(), total=count.sum(), squares=weights @ count)
            for name, own, count in zip(names, labels.T, counts.T, strict=True)
        }
        return cls(
            labelled=sum(classes.values(), Weight()),
            hidden=weights @ ~known,
            classes=classes,
            wrong=dict(zip(names, errors, strict=True)),
            wrong_noise=noise(wrong),
            right_noise=noise(~wrong),
            predicted={} if rows.forecast is None else dict(zip(names, counts.sum(axis=1) @ p, strict=True)),
            account=Account.of(rows, actions, unexplored, rivals),
        )

    @classmethod
    def _of_effects(cls, table: CostTable, rows: Evidence, actions: np.ndarray, account: Account) -> Self:
        """A row has no one true class here, so there are no errors. The classes are those that followed."""
        counts = rows.weights[:, None] * (rows.y[:, None] == np.arange(len(table.classes)))
        classes = {
            name: Weight(rows=int(np.count_nonzero(count)), total=count.sum(), squares=count @ count)
            for name, count in zip(table.classes, counts.T, strict=True)
        }
        predicted = dict(
            zip(table.classes, counts.sum(axis=1) @ under(rows.probabilities, rows.taken), strict=True)
        )
        labelled = sum(classes.values(), Weight())
        return cls(
            labelled=labelled, hidden=labelled.total, classes=classes, predicted=predicted, account=account
        )

    def rates(self) -> dict[str, Interval]:
        return {action: self.decided.share(total) for action, total in self.actions.items()}

    def segment(self, name: str, largest: Self, classes: Sequence[str], baseline: str | None) -> Segment:
        measured = self.labelled.is_known and speaks_for_all(self.hidden, self.account.no_chance)
        known = [each for each in classes if measured and each in self.classes]
        rates, theirs = self.rates(), {} if self is largest else largest.rates()
        forecast = [each for each in known if each in self.predicted]
        observed = {each: self.labelled.share(self.classes[each].total, self._noise(each)) for each in known}
        savings = saved = None
        if measured and (money := self.account.estimate(baseline)):
            saved = _around(money.constant_cost - money.cost, *money.saved_interval)
            if money.savings is not None and money.savings_interval:
                savings = _around(money.savings, *money.savings_interval)
        return Segment(
            name=name,
            rows=self.decided.rows,
            labelled=self.labelled.rows,
            actions=rates,
            ratios={a: _ratio(rates[a], rate) for a, rate in theirs.items() if a in rates and rate.value},
            errors={each: self._error(each) for each in known if self.classes[each].is_known and self.wrong},
            predicted={each: self.predicted[each] / self.labelled.total for each in forecast},
            observed=observed,
            savings=savings,
            saved=saved,
        )

    def _error(self, name: str) -> Interval:
        """The class's count is an estimate too, so the noise is that of a ratio, by the delta method."""
        rate = self.classes[name].share(self.wrong[name]).value
        return self.classes[name].share(self.wrong[name], self._noise(name, (1 - rate) ** 2, rate**2))

    def _noise(self, name: str, wrong: float = 1, right: float = 1) -> float:
        noise = self.wrong_noise.get(name, Noise()) * wrong + self.right_noise.get(name, Noise()) * right
        return noise.variance


class Segments(Additive, frozen=True):
    """The sums for each value of one column."""

    sums: dict[str, SegmentSums] = {}

    @classmethod
    def of(cls, names: np.ndarray, sums: Callable[[np.ndarray], SegmentSums]) -> Self:
        """`sums` gets the positions of each segment's rows. A row whose name is None is left out."""
        return cls(sums={name: sums(at) for name, at in pd.Series(names).groupby(names).indices.items()})

    @classmethod
    def of_actions(cls, names: np.ndarray, table: CostTable, actions: np.ndarray) -> Self:
        return cls.of(names, lambda at: SegmentSums.of_actions(table, actions[at], np.ones(len(at))))

    def table(self, column: str, baseline: str | None) -> SegmentTable:
        ordered = sorted(self.sums, key=lambda name: (-self.sums[name].decided.total, name))
        large = [name for name in ordered if name != OTHER and self.sums[name].decided.rows >= FEWEST_ROWS]
        shown = {name: self.sums[name] for name in large[:MOST_SHOWN]}
        rest = sum((self.sums[name] for name in ordered if name not in shown), SegmentSums())
        shown |= {OTHER: rest} if rest.decided.rows else {}
        whole = sum(shown.values(), SegmentSums())
        classes = sorted(whole.classes, key=lambda name: whole.classes[name].total)[:MOST_CLASSES]
        largest = next(iter(shown.values()), whole)
        segments = [sums.segment(name, largest, classes, baseline) for name, sums in shown.items()]
        return SegmentTable(column=column, segments=segments)


def spelled(column: pa.ChunkedArray) -> np.ndarray:
    """Each row's value as text."""
    return as_text(plain(column)).fill_null(NULL).to_numpy()


def commonest(counts: Mapping[str, int]) -> list[str]:
    """The values that get sums of their own."""
    return sorted(counts, key=lambda name: (-counts[name], name))[:MOST_KEPT]


def _around(value: float, low: float, high: float) -> Interval:
    return Interval(value=value, low=low, high=high)


def _ratio(ours: Interval, theirs: Interval) -> Interval:
    """From the two intervals, by the method of variance estimates recovery."""
    product = ours.value * theirs.value

    def root(own: float, other: float) -> tuple[float, float]:
        first, second = own * (2 * ours.value - own), other * (2 * theirs.value - other)
        return first, product + np.sqrt(max(product**2 - first * second, 0))

    numerator, denominator = root(ours.low, theirs.high)
    high = root(ours.high, theirs.low)[1] / (theirs.low * (2 * theirs.value - theirs.low))
    return Interval(value=ours.value / theirs.value, low=numerator / denominator if product else 0, high=high)
