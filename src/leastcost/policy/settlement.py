"""A batch's final actions. Scoring, the holdout and the backtest all decide through `settle`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pydantic import BaseModel

from leastcost.policy.exploration import BatchPlan, Choices, Chunk, Exploration, plan_batch
from leastcost.policy.quota import Quota, Usage


class Limit(BaseModel, frozen=True):
    """A limited action's slots in one batch, and the expected cost that one more would save."""

    slots: int
    one_more_saves: float

    def __add__(self, other: "Limit") -> "Limit":
        dearest = max(self.one_more_saves, other.one_more_saves)
        return Limit(slots=self.slots + other.slots, one_more_saves=dearest)


@dataclass(frozen=True)
class Settlement:
    """All that a row's decision owes to the rest of its batch. `budget` is what exploring may spend.

    Without a quota, one `plan` decides any rows as they stream by. Under one, `choices` has all rows,
    `prices` has each period's by its start, and `usage` is what the next batch finds.
    """

    limits: dict[int, Limit] = field(default_factory=dict)
    budget: float = 0.0
    plan: BatchPlan = field(default_factory=lambda: BatchPlan(None))
    choices: Choices | None = None
    prices: dict[float, dict[int, float]] = field(default_factory=dict)
    usage: Mapping[float, Usage] = field(default_factory=dict)

    def decide(self, chunk: Chunk, first_row: int = 0) -> Choices:
        """For the rows of the batch that start at `first_row`."""
        if self.choices is None:
            return self.plan.decide(chunk, first_row)
        return Choices(*(each[first_row : first_row + len(chunk.risks)] for each in self.choices))


def settle(
    chunks: Iterable[Chunk],
    capacity: Mapping[int, int] | Quota,
    exploration: Exploration | None = None,
    usage: Mapping[float, Usage] | None = None,
) -> Settlement:
    """`chunks` is read several times. `capacity` is the batch's own slots by action code, or a quota.

    A quota needs the `usage` so far, by the start of each period.
    """
    if isinstance(capacity, Quota):
        return _by_period(Chunk.join(chunks), capacity, exploration, dict(usage or {}))
    plan = plan_batch(chunks, capacity, exploration)
    prices = plan.rationing.shadow_prices if plan.rationing else {}
    limits = {action: Limit(slots=rows, one_more_saves=prices[action]) for action, rows in capacity.items()}
    return Settlement(limits, plan.budget, plan)


def _by_period(
    batch: Chunk, quota: Quota, exploration: Exploration | None, usage: dict[float, Usage]
) -> Settlement:
    choices, budget, prices = Choices.blank(len(batch.risks)), 0.0, {}
    limits = dict.fromkeys(quota.limited, Limit(slots=0, one_more_saves=0))
    periods = sorted(pd.Series(batch.periods).groupby(batch.periods).indices.items())
    for start, rows in periods:
        own = batch.take(rows)
        # Rows of a later period show that this one is over.
        phase = float(np.max(own.phases)) if start == periods[-1][0] else 1.0
        slots, prices[start] = quota.allot(own.risks, start, phase, usage)
        plan = plan_batch([own], slots, exploration)
        choices.fill(rows, plan.decide(own))
        usage[start] = usage.get(start, Usage()).after(own.risks, choices.actions[rows], phase, quota.limited)
        limits = {a: limits[a] + Limit(slots=slots[a], one_more_saves=prices[start][a]) for a in limits}
        budget += plan.budget
    return Settlement(limits, budget, choices=choices, prices=prices, usage=usage)
