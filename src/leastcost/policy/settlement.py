"""A batch's final actions. Scoring, the holdout and the backtest all decide through `settle`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pydantic import BaseModel

from leastcost.policy.allocation import Allocation
from leastcost.policy.chunks import Choices, Chunk
from leastcost.policy.control import ControlPlan, plan_control
from leastcost.policy.exploration import BatchPlan, Exploration, plan_batch
from leastcost.policy.quota import Quota, Usage


class Limit(BaseModel, frozen=True):
    """A limited action's slots in one batch, and the expected cost that one more would save.

    Where the batches of a period share the slots, its newest rows' period has some `left`.
    """

    slots: int
    one_more_saves: float
    per: str = "batch"
    left: int | None = None

    def __add__(self, later: "Limit") -> "Limit":
        dearest = max(self.one_more_saves, later.one_more_saves)
        return later.model_copy(update={"slots": self.slots + later.slots, "one_more_saves": dearest})


@dataclass(frozen=True)
class Prices:
    """The expected cost that one more slot of each action would save, and one more unit of money."""

    slots: Mapping[int, float]
    money: float

    @classmethod
    def of(cls, allocation: Allocation) -> "Prices":
        return cls(allocation.slot_prices, allocation.money_price)

    def of_rows(self, chunk: Chunk, action: int) -> np.ndarray:
        """What this action's slot and money are worth to other rows."""
        return self.slots.get(action, 0.0) + self.money * chunk.spent(np.full(len(chunk.risks), action))


@dataclass(frozen=True)
class Settlement:
    """All that a row's decision owes to the rest of its batch. `budget` is what exploring may spend.

    Without a quota, one `plan` decides any rows as they stream by. Under one, `choices` has all rows, and
    `usage` is what the next batch finds. `prices` has each period's by its start, or the batch's at 0.
    `money_left` is that of the newest period.
    """

    limits: dict[int, Limit] = field(default_factory=dict)
    budget: float = 0.0
    plan: BatchPlan | ControlPlan = field(default_factory=lambda: BatchPlan(Allocation()))
    choices: Choices | None = None
    prices: dict[float, Prices] = field(default_factory=dict)
    usage: Mapping[float, Usage] = field(default_factory=dict)
    money_left: float | None = None

    @property
    def money_price(self) -> float:
        return max((each.money for each in self.prices.values()), default=0.0)

    def decide(self, chunk: Chunk, first_row: int = 0) -> Choices:
        """For the rows of the batch that start at `first_row`."""
        if self.choices is None:
            return self.plan.decide(chunk, first_row)
        return Choices(*(each[first_row : first_row + len(chunk.risks)] for each in self.choices))

    def prices_of(self, chunk: Chunk) -> dict[int, np.ndarray]:
        """For each limited action, its price in each row."""
        found = {action: np.full(len(chunk.risks), np.nan) for action in self.limits}
        for start, prices in self.prices.items() if found else ():
            own = chunk.take(rows := np.flatnonzero(chunk.periods == start))
            for action, each in found.items():
                each[rows] = prices.of_rows(own, action)
        return found


def settle(
    chunks: Iterable[Chunk],
    capacity: Mapping[int, int] | Quota,
    exploration: Exploration | None = None,
    usage: Mapping[float, Usage] | None = None,
    money: float = np.inf,
) -> Settlement:
    """`chunks` is read several times. `capacity` is the batch's own slots by action code, beside its `money`.

    Or it is a quota, which has its own budget and needs the `usage` so far, by the start of each period.
    """
    if isinstance(capacity, Quota):
        return _by_period(Chunk.join(chunks), capacity, exploration, dict(usage or {}))
    plan = _plan(chunks, capacity, money, exploration)
    prices = Prices.of(plan.allocation)
    limits = {a: Limit(slots=rows, one_more_saves=prices.slots.get(a, 0)) for a, rows in capacity.items()}
    return Settlement(limits, plan.budget, plan, prices={0: prices})


def _plan(
    chunks: Iterable[Chunk], slots: Mapping[int, int], money: float, exploration: Exploration | None
) -> BatchPlan | ControlPlan:
    if exploration and not exploration.reveals:
        return plan_control(chunks, slots, money, exploration.share)
    return plan_batch(chunks, slots, exploration, money)


def _by_period(
    batch: Chunk, quota: Quota, exploration: Exploration | None, usage: dict[float, Usage]
) -> Settlement:
    choices, budget, prices = Choices.blank(len(batch.risks)), 0.0, {}
    limits = dict.fromkeys(quota.limited, Limit(slots=0, one_more_saves=0))
    money_left = None
    periods = sorted(pd.Series(batch.periods).groupby(batch.periods).indices.items())
    for start, rows in periods:
        own = batch.take(rows)
        # Rows of a later period show that this one is over.
        phase = float(np.max(own.phases)) if start == periods[-1][0] else 1.0
        slots, money, foreseen = quota.allot(own, start, phase, usage)
        plan, prices[start] = _plan([own], slots, money, exploration), Prices.of(foreseen)
        choices.fill(rows, plan.decide(own))
        usage[start] = usage.get(start, Usage()).after(own, choices.actions[rows], phase, quota.limited)
        money_left = quota.money_left(usage[start])
        for a, left in quota.left(usage[start], usage[start].rows).items():
            price = prices[start].slots.get(a, 0)
            limits[a] += Limit(slots=slots[a], one_more_saves=price, per=quota.volumes.per, left=left)
        budget += plan.budget
    return Settlement(limits, budget, choices=choices, prices=prices, usage=usage, money_left=money_left)
