"""What labels say of the cost of any actions on their rows. Every figure of money starts here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel

from leastcost.metrics.hidden import UNLABELLED, doubly_robust, expected_variance, least_chances
from leastcost.policy.decisions import best_constant, realised, risks, under

BOOTSTRAPS = 2000
Z = 1.96

Actions = np.ndarray | int
"""An action's code for each row, or one for all."""


class Gain(BaseModel, frozen=True, ser_json_inf_nan="strings"):
    """Money saved against something else on the same rows, with its 95% interval."""

    money: float
    low: float
    high: float


@dataclass(frozen=True)
class Evidence:
    """Rows with their class `y` or UNLABELLED, and `costs` as [row or 1, action, class].

    Each stands for so many real rows as its `weights`. A row whose `propensity` is 0 adds to no total.
    Where some lie between 0 and 1, totals are doubly robust estimates from the probabilities in `forecast`.
    Unless `guided` by those, labels are weighted by their inverse propensity and no more.

    Where actions change the outcome, a label speaks only for the action that was `taken`. The propensity is
    then that action's chance, or 0 unless every action had one.
    """

    y: np.ndarray
    costs: np.ndarray
    weights: np.ndarray
    propensity: np.ndarray
    forecast: np.ndarray | None = None
    guided: bool = True
    taken: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        costs = self.costs if len(self.costs) == 1 else self.costs[rows]
        forecast = None if self.forecast is None else self.forecast[rows]
        own = {name: getattr(self, name)[rows] for name in ("y", "weights", "propensity")}
        taken = None if self.taken is None else self.taken[rows]
        return replace(self, costs=costs, forecast=forecast, taken=taken, **own)

    @cached_property
    def is_estimate(self) -> bool:
        return self.taken is not None or bool(((self.propensity > 0) & (self.propensity < 1)).any())

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The forecast, or zeros."""
        return np.zeros((len(self.y), self.costs.shape[2])) if self.forecast is None else self.forecast

    @cached_property
    def classes(self) -> np.ndarray:
        """[row, class]: for how many real rows of each class a row counts."""
        guide = self.probabilities * self.guided
        return self.weights[:, None] * doubly_robust(self.y, guide, self.propensity)

    def classes_under(self, actions: Actions) -> np.ndarray:
        """As `classes`, had the rows got these actions."""
        if self.taken is None:
            return self.classes
        y = np.where(self.taken == actions, self.y, UNLABELLED)
        return self.weights[:, None] * doubly_robust(y, under(self.probabilities, actions), self.propensity)

    def variances(self, actions: Actions, likeliest: Actions | None = None) -> np.ndarray:
        """Of each row's `cost` where actions change the outcome, as forecast. It is 0 for the `likeliest`."""
        chances = least_chances(self.propensity, self.costs.shape[1]) * (np.asarray(actions) != likeliest)
        return self.weights**2 * expected_variance(
            self.by_class(actions), under(self.probabilities, actions), chances
        )

    @cached_property
    def counted(self) -> np.ndarray:
        """For how many real rows each row counts."""
        return self.weights * (self.propensity > 0) if self.guided else self.classes.sum(axis=1)

    def by_class(self, actions: Actions) -> np.ndarray:
        """[row, class]: what the actions would cost."""
        return self.costs[np.arange(len(self.y)) % len(self.costs), actions]

    def cost(self, actions: Actions) -> np.ndarray:
        """What each row adds to the cost of these actions."""
        if self.is_estimate:
            return (self.by_class(actions) * self.classes_under(actions)).sum(axis=1)
        return realised(np.asarray(actions), self.y, self.costs) * self.counted

    def baseline(self, actions: Sequence[str], limited: Collection[str] = ()) -> int:
        """The code of the best action that may be taken for every row.

        Of estimated costs the noisiest would often look least, so there the forecast chooses.
        """
        if self.is_estimate and self.forecast is not None:
            totals = (self.counted if self.taken is None else self.weights) @ risks(self.forecast, self.costs)
        else:
            totals = np.array([self.cost(code).sum() for code in range(len(actions))])
        return actions.index(best_constant(dict(zip(actions, totals, strict=True)), limited))

    def gain(self, ours: Actions, theirs: Actions, groups: np.ndarray | None, seed: int) -> Gain:
        """By taking our actions in place of theirs. `groups` are what the bootstrap draws."""
        found = bootstrap_gain(self.cost(ours), self.cost(theirs), groups, seed)
        if not self.is_estimate:
            return found
        if self.taken is not None:
            # An unlikely action that few rows got leaves the bootstrap too little to see.
            forecast = (self.variances(ours, theirs) + self.variances(theirs, ours)).sum() / 2
            unseen = max(forecast - ((found.high - found.low) / 2 / Z) ** 2, 0)
            low, high = widened(found.money, found.low, found.high, unseen)
            return Gain(money=found.money, low=low, high=high)
        saved = (self.by_class(theirs) - self.by_class(ours)) * self.weights[:, None]
        variance = expected_variance(saved, self.probabilities, self.propensity) @ (self.propensity < 1)
        # What the bootstrap saw of the unlikely rows is counted again, which errs toward a wider interval.
        low, high = widened(found.money, found.low, found.high, variance)
        return Gain(money=found.money, low=low, high=high)


def bootstrap_gain(
    ours: np.ndarray, theirs: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> Gain:
    """A paired bootstrap of the money saved, which draws whole groups where there are any."""
    saved = theirs - ours
    if groups is not None:
        saved = np.bincount(np.unique(groups, return_inverse=True)[1], saved)
    # Amounts within 1% of each other are drawn as one kind, so the time does not grow with the rows.
    mantissa, exponent = np.frexp(saved)
    _, kind, sizes = np.unique(np.ldexp(np.round(mantissa * 128), exponent), False, True, True)
    draws = np.random.default_rng(seed).multinomial(len(saved), sizes / len(saved), BOOTSTRAPS)
    low, high = np.quantile(draws @ (np.bincount(kind, saved) / sizes), [0.025, 0.975])
    return Gain(money=saved.sum(), low=low, high=high)


def widened(value: float, low: float, high: float, variance: float) -> tuple[float, float]:
    """A 95% interval, once it allows for more noise of this variance."""
    margin = Z * np.sqrt(variance)
    return value - np.hypot(value - low, margin), value + np.hypot(high - value, margin)
