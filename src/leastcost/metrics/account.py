"""What decisions cost beside each action that could have been taken for every row, as sums that add up."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtr, stdtrit

from leastcost.metrics.additive import Additive
from leastcost.metrics.evidence import Evidence
from leastcost.metrics.hidden import expected_variance
from leastcost.policy.decisions import best_constant, realised, risks, savings

# The code of each possible baseline.
Rivals = Mapping[str, int]


class Money(BaseModel, frozen=True):
    """Totals over the `rows` that have a label and costs. `saved_interval` is the money saved, at 95%.

    Where actions change the outcome, the labels alone do not tell what a constant action would have cost.
    """

    rows: int
    realised: float
    expected: float | None
    constant_action: str | None
    constant_cost: float | None
    savings: float | None
    saved_interval: tuple[float, float] | None


class Estimate(BaseModel, frozen=True):
    """Doubly robust totals with 95% intervals, over the `rows` that had some chance of a label.

    It says nothing of the rows that had `no_chance`.
    """

    rows: int
    no_chance: int
    cost: float
    cost_interval: tuple[float, float]
    constant_action: str
    constant_cost: float
    saved_interval: tuple[float, float]
    savings: float | None
    savings_interval: tuple[float, float] | None


class Amount(Additive, frozen=True):
    """Sums over rows: of an amount, its square, and the `forecast` of it and of its `variance`."""

    total: float = 0.0
    squares: float = 0.0
    forecast: float = 0.0
    variance: float = 0.0

    def spread(self, rows: float) -> float:
        """The variance of the total. That of the rows alone is too low until a rare, costly class shows."""
        return max(self.squares - self.total**2 / rows, self.variance)


class ConstantAction(Additive, frozen=True):
    """One action for all of `rows`. `unseen_gain` is the most that it could lose on the rows left out."""

    rows: float = 0.0
    cost: Amount = Amount()
    saved: Amount = Amount()
    unseen_gain: float = 0.0


class Account(Additive, frozen=True):
    """The money of `rows` that had a chance of a label.

    `forecast_rows` of them had probabilities, and `gainless_rows` had no negative cost.
    """

    rows: float = 0.0
    forecast_rows: float = 0.0
    gainless_rows: float = 0.0
    no_chance: float = 0.0
    cost: Amount = Amount()
    constants: dict[str, ConstantAction] = {}

    @classmethod
    def of(cls, rows: Evidence, actions: np.ndarray, unexplored: np.ndarray, rivals: Rivals) -> Self:
        """`unexplored` are the actions but for exploration."""
        if rows.taken is not None:
            return cls._of_effects(rows, actions, unexplored, rivals)
        seen, p = rows.propensity > 0, rows.probabilities
        # An explored row stands in for rows that were not, so what exploring cost is added unweighted.
        ours = rows.by_class(unexplored)
        exploring = rows.by_class(actions) - ours
        spent = exploring[np.arange(len(seen)), rows.y] * rows.weights * seen

        def amount(by_class: np.ndarray, explored: int = 0, variances: np.ndarray | None = None) -> Amount:
            values = (rows.classes * by_class).sum(axis=1) + explored * spent
            if rows.forecast is not None or variances is None:
                variances = expected_variance(by_class, p, rows.propensity)
            return Amount(
                total=values.sum(),
                squares=values @ values,
                forecast=rows.counted @ (p * (by_class + explored * exploring)).sum(axis=1),
                variance=rows.counted @ variances,
            )

        counted, constants = rows.counted.sum(), {}
        for name, code in rivals.items():
            theirs = rows.by_class(code)
            saved = theirs - ours
            most, least = saved.max(axis=1).clip(0), saved.min(axis=1).clip(None, 0)
            # The variance of a row that saves nothing on average is at most this (Bhatia and Davis).
            even = -most * least / np.where(seen, rows.propensity, 1)
            constants[name] = ConstantAction(
                rows=counted,
                cost=amount(theirs),
                saved=amount(saved, -1, even),
                unseen_gain=most @ (rows.weights * ~seen),
            )
        return cls(
            rows=counted,
            forecast_rows=0 if rows.forecast is None else counted,
            gainless_rows=counted if (rows.costs >= 0).all() else 0,
            no_chance=rows.weights.sum() - counted,
            cost=amount(ours, 1),
            constants=constants,
        )

    @classmethod
    def _of_effects(cls, rows: Evidence, actions: np.ndarray, unexplored: np.ndarray, rivals: Rivals) -> Self:
        """What the actions that were really taken cost needs no estimate."""
        each, forecasts = (
            np.arange(len(actions)),
            rows.counted[:, None] * risks(rows.probabilities, rows.costs),
        )
        were_taken = np.array_equal(actions, np.asarray(rows.taken))
        ours = realised(actions, rows.y, rows.costs) * rows.counted if were_taken else rows.cost(actions)

        def amount(values: np.ndarray, forecast: np.ndarray, variance: float) -> Amount:
            return Amount(
                total=values.sum(), squares=values @ values, forecast=forecast.sum(), variance=variance
            )

        counted, constants = rows.counted.sum(), {}
        for name, code in rivals.items():
            theirs, variance = rows.cost(code), rows.variances(code, unexplored).sum()
            most = (rows.by_class(code).max(axis=1) - rows.by_class(actions).min(axis=1)).clip(0)
            constants[name] = ConstantAction(
                rows=counted,
                cost=amount(theirs, forecasts[:, code], variance),
                saved=amount(theirs - ours, forecasts[:, code] - forecasts[each, actions], variance),
                unseen_gain=most @ ((rows.weights - rows.counted) * (actions != code)),
            )
        return cls(
            rows=counted,
            forecast_rows=0 if rows.forecast is None else counted,
            gainless_rows=counted if (rows.costs >= 0).all() else 0,
            no_chance=rows.weights.sum() - counted,
            cost=amount(ours, forecasts[each, actions], 0),
            constants=constants,
        )

    @property
    def rivals(self) -> dict[str, ConstantAction]:
        """The actions that were free of any limit for all the rows."""
        return {name: each for name, each in self.constants.items() if math.isclose(each.rows, self.rows)}

    def baseline(self, estimated: bool = False) -> str | None:
        """As `Evidence.baseline` chooses it."""
        costs = {name: each.cost for name, each in self.rivals.items()}
        by_forecast = estimated and self.forecast_rows
        totals = {name: cost.forecast if by_forecast else cost.total for name, cost in costs.items()}
        return best_constant(totals) if totals and self.rows else None

    def money(self, baseline: str | None = None, selected: bool = False) -> Money | None:
        """Rows that were `selected` by their own decisions show no savings, whatever those were."""
        if (found := self.estimate(baseline or self.baseline())) is None and (baseline or not self.rows):
            return None
        return Money(
            **{
                name: getattr(found, name, None)
                for name in ("constant_action", "constant_cost", "saved_interval")
            },
            rows=round(self.rows),
            realised=found.cost if found else self.cost.total,
            expected=self.cost.forecast if self.forecast_rows == self.rows else None,
            savings=found.savings if found and not selected else None,
        )

    def estimate(self, baseline: str | None) -> Estimate | None:
        if not self.rows or baseline not in self.rivals:
            return None
        rival, interval = self.constants[baseline], None
        ours, theirs, saved = (each.spread(self.rows) for each in (self.cost, rival.cost, rival.saved))
        # Noise can take an estimate below zero, where no true cost lies unless the table has gains.
        floor = 0 if math.isclose(self.gainless_rows, self.rows) else -math.inf
        cost, (least, most) = max(self.cost.total, floor), self._interval(self.cost.total, ours)
        if (share := savings(cost, rival.cost.total)) is not None:
            # The delta method, since the baseline's cost is an estimate too.
            variance = share * ours + (1 - share) * saved - share * (1 - share) * theirs
            low, high = self._interval(share, variance / rival.cost.total**2)
            interval = low, min(high, 1) if cost >= 0 else high
        return Estimate(
            rows=round(self.rows + min(self.no_chance, 0)),
            no_chance=round(max(self.no_chance, 0)),
            cost=cost,
            cost_interval=(max(least, floor), max(most, floor)),
            constant_action=baseline,
            constant_cost=rival.cost.total,
            saved_interval=self._interval(rival.saved.total, saved),
            savings=share,
            savings_interval=interval,
        )

    def p_value_of_loss(self, rival: str) -> float:
        """However well the rows with no chance of a label went. It is 1 if there is no loss."""
        saved = self.constants[rival].saved
        if (margin := saved.total + self.constants[rival].unseen_gain) >= 0:
            return 1.0
        variance = saved.spread(self.rows)
        return float(stdtr(max(self.rows - 1, 1), margin / math.sqrt(variance))) if variance > 0 else 0.0

    def _interval(self, value: float, variance: float) -> tuple[float, float]:
        reach = stdtrit(max(self.rows - 1, 1), 0.975) * math.sqrt(max(variance, 0))
        return value - reach, value + reach
