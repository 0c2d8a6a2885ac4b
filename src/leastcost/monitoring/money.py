"""What decisions cost beside each action that could have been taken for every row, and how sure that is."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from leastcost.metrics.additive import Additive
from leastcost.metrics.hidden import doubly_robust, expected_variance
from leastcost.monitoring.batch import DecidedRows
from leastcost.monitoring.result import Estimate, Finding, Money
from leastcost.policy import decisions


class Amount(Additive, frozen=True):
    """Sums over rows: of an amount, its square, and the `forecast` of it and of its `variance`."""

    total: float = 0.0
    squares: float = 0.0
    forecast: float = 0.0
    variance: float = 0.0

    def times(self, share: float) -> "Amount":
        return Amount(**{name: share * value for name, value in self})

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
    """The money of `rows` that had a chance of a label. `forecast_rows` of them had probabilities."""

    rows: float = 0.0
    forecast_rows: float = 0.0
    no_chance: float = 0.0
    cost: Amount = Amount()
    constants: dict[str, ConstantAction] = {}

    @classmethod
    def of(
        cls,
        rows: DecidedRows,
        y: np.ndarray,
        costs: np.ndarray,
        unlimited: Mapping[str, int],
        propensity: np.ndarray,
        guided: bool = True,
    ) -> Self:
        """Unless `guided` by the forecasts, labels are weighted by their inverse propensity and no more."""
        seen, each, p = propensity > 0, np.arange(len(y)), rows.probabilities
        forecast = np.zeros((len(y), costs.shape[2])) if p is None else p
        classes = doubly_robust(y, forecast * guided, propensity)
        stands_for = seen.astype(float) if guided else classes.sum(axis=1)
        # An explored row stands in for rows that were not, so what exploring cost is added unweighted.
        ours = costs[each, np.where(propensity < 1, rows.cheapest, rows.actions)]
        exploring = costs[each, rows.actions] - ours

        def amount(by_class: np.ndarray, explored: int = 0, variances: np.ndarray | None = None) -> Amount:
            values = (classes * by_class).sum(axis=1) + explored * exploring[each, y] * seen
            if p is not None or variances is None:
                variances = expected_variance(by_class, forecast, propensity)
            return Amount(
                total=values.sum(),
                squares=values @ values,
                forecast=stands_for @ (forecast * (by_class + explored * exploring)).sum(axis=1),
                variance=stands_for @ variances,
            )

        counted, constants = stands_for.sum(), {}
        for name, code in unlimited.items():
            saved = costs[:, code] - ours
            most, least = saved.max(axis=1).clip(0), saved.min(axis=1).clip(None, 0)
            # The variance of a row that saves nothing on average is at most this (Bhatia and Davis).
            even = -most * least / np.where(seen, propensity, 1)
            constants[name] = ConstantAction(
                rows=counted,
                cost=amount(costs[:, code]),
                saved=amount(saved, -1, even),
                unseen_gain=most[~seen].sum(),
            )
        return cls(
            rows=counted,
            forecast_rows=0 if p is None else counted,
            no_chance=len(y) - counted,
            cost=amount(ours, 1),
            constants=constants,
        )

    def times(self, share: float) -> "Account":
        """As if only that share of the rows were there."""
        constants = {
            name: ConstantAction(
                rows=share * each.rows,
                cost=each.cost.times(share),
                saved=each.saved.times(share),
                unseen_gain=share * each.unseen_gain,
            )
            for name, each in self.constants.items()
        }
        counts = {name: share * getattr(self, name) for name in ("rows", "forecast_rows", "no_chance")}
        return Account(**counts, cost=self.cost.times(share), constants=constants)

    @property
    def rivals(self) -> dict[str, ConstantAction]:
        """The actions that were free of any limit for all the rows."""
        return {name: each for name, each in self.constants.items() if math.isclose(each.rows, self.rows)}

    @property
    def baseline(self) -> str | None:
        totals = {name: each.cost.total for name, each in self.rivals.items()}
        return decisions.best_constant(totals) if totals and self.rows else None

    @property
    def expected_baseline(self) -> str | None:
        """For an estimate, in which the noisiest action's cost would often look least."""
        totals = {name: each.cost.forecast for name, each in self.rivals.items()}
        return decisions.best_constant(totals) if totals and self.forecast_rows else self.baseline

    def money(self, baseline: str | None = None) -> Money | None:
        if not self.rows or (baseline := baseline or self.baseline) is None:
            return None
        rival = self.constants[baseline]
        return Money(
            rows=round(self.rows),
            realised=self.cost.total,
            expected=self.cost.forecast if self.forecast_rows == self.rows else None,
            constant_action=baseline,
            constant_cost=rival.cost.total,
            savings=decisions.savings(self.cost.total, rival.cost.total),
            saved_interval=self._interval(rival.saved.total, rival.saved.spread(self.rows)),
        )

    def estimate(self, baseline: str | None) -> Estimate | None:
        if (money := self.money(baseline)) is None:
            return None
        rival, interval = self.constants[money.constant_action], None
        ours, theirs, saved = (each.spread(self.rows) for each in (self.cost, rival.cost, rival.saved))
        if (share := money.savings) is not None:
            # The delta method, since the baseline's cost is an estimate too.
            variance = share * ours + (1 - share) * saved - share * (1 - share) * theirs
            interval = self._interval(share, max(variance, 0) / money.constant_cost**2)
        return Estimate(
            **money.model_dump(exclude={"rows", "realised", "expected"}),
            rows=round(self.rows + min(self.no_chance, 0)),
            no_chance=round(max(self.no_chance, 0)),
            cost=money.realised,
            cost_interval=self._interval(money.realised, ours),
            savings_interval=interval,
        )

    def loss(self) -> list[Finding]:
        """Whether some constant action did better, however well the rows with no chance of a label went."""
        if (baseline := self.baseline) is None:
            return []
        margins = {name: each.saved.total + each.unseen_gain for name, each in self.rivals.items()}
        chances = {name: self._chance_of_loss(margins[name], self.constants[name].saved) for name in margins}
        worst = min(chances, key=chances.__getitem__) if min(margins.values()) < 0 else baseline
        return [
            Finding(
                topic="savings",
                subject=worst,
                expected=self.constants[worst].cost.total / self.rows,
                found=self.cost.total / self.rows,
                chance=min(1, chances[worst] * len(chances)),
                material=margins[worst] < 0,
            )
        ]

    def _chance_of_loss(self, margin: float, saved: Amount) -> float:
        if margin >= 0:
            return 1.0
        variance = saved.spread(self.rows)
        return float(stdtr(max(self.rows - 1, 1), margin / math.sqrt(variance))) if variance > 0 else 0.0

    def _interval(self, value: float, variance: float) -> tuple[float, float]:
        reach = stdtrit(max(self.rows - 1, 1), 0.975) * math.sqrt(max(variance, 0))
        return value - reach, value + reach
