"""`explore` where actions change the outcome: a control group, drawn where that is cheapest.

With the chance `level / regret`, a row gets one of all the actions at random. The regret is what that is
expected to cost. So a row has either a chance of every action, or of its cheapest alone.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leastcost.policy.allocation import Allocation, allocate, use_of
from leastcost.policy.capacity import tally
from leastcost.policy.chunks import Choices, Chunk, Each
from leastcost.policy.decisions import least
from leastcost.policy.exploration import (
    LEAST_PROPENSITY,
    STEPS,
    at_stake,
    expected_at,
    level_within,
    steps_of,
)

# The rows that are drawn may take this share of the budget, and of each action's slots.
MOST_TAKEN = 0.5
MOST_TRIES = 4


@dataclass(frozen=True)
class ControlPlan:
    """Regrets are under the prices of `unexplored`. The rows that are not drawn follow `allocation`."""

    unexplored: Allocation
    allocation: Allocation
    level: float = 0.0
    budget: float = 0.0

    def decide(self, chunk: Chunk, first_row: int = 0) -> Choices:
        chances, each = self.chances(chunk), np.arange(len(chunk.risks))
        drawn, priced = chunk.draws < chances, chunk.risks + self.allocation.prices(chunk)
        cheapest = np.where(drawn, least(priced), self.allocation.decide(chunk.without(drawn), first_row))
        actions = np.where(drawn, _lots(chunk), cheapest)
        propensity = np.minimum(chances / priced.shape[1] + (1 - chances) * (actions == cheapest), 1)
        # Under a limit, a row that is drawn also takes the place of another.
        otherwise = self.unexplored.decide(chunk, first_row)
        spent = np.where(actions == otherwise, 0, chunk.risks[each, actions] - chunk.risks[each, otherwise])
        return Choices(actions, actions != cheapest, np.where(actions < 0, np.nan, propensity), spent)

    def crowding(self, chunk: Chunk, first_row: int) -> float:
        """What the drawn rows cost beyond their regrets, since they displace ever better rows."""
        drawn = chunk.take(chunk.draws < self.chances(chunk))
        priced = drawn.risks + self.unexplored.prices(drawn)
        regrets = priced[np.arange(len(priced)), _lots(drawn)] - priced.min(axis=1)
        return float(self.decide(chunk, first_row).spent.sum() - regrets.sum())

    def chances(self, chunk: Chunk) -> np.ndarray:
        chances = np.minimum(self.level / self.regrets(chunk), 1)
        return np.where(chances >= LEAST_PROPENSITY, chances, 0)

    def regrets(self, chunk: Chunk) -> np.ndarray:
        """Infinite for a row that cannot be decided or drawn."""
        priced = chunk.risks + self.unexplored.prices(chunk)
        regrets = np.maximum(priced.mean(axis=1) - priced.min(axis=1), 1e-12)
        return np.where((chunk.draws < 1) & np.isfinite(regrets), regrets, np.inf)


def plan_control(
    chunks: Iterable[Chunk], slots: Mapping[int, int], money: float, share: float
) -> ControlPlan:
    """`chunks` is read several times."""
    plan = ControlPlan(first := allocate(chunks, slots, money), first)
    regrets, uses, constant, ours = Counter[int](), pd.DataFrame(), np.zeros(1), 0.0
    for chunk, actions in Each(chunks, lambda chunk, first_row: (chunk, first.decide(chunk, first_row))):
        regret, decided = plan.regrets(chunk), np.flatnonzero(actions >= 0)
        constant, ours = (
            constant + chunk.risks[decided].sum(axis=0),
            ours + chunk.risks[decided, actions[decided]].sum(),
        )
        own, regret = chunk.take(np.isfinite(regret)), regret[np.isfinite(regret)]
        regrets.update(tally(steps_of(regret)))
        # A row is drawn once the level passes its priority, so the level can stop short of a limit.
        priorities = steps_of(np.maximum(own.draws * regret, 1e-300))
        uses = uses.add(pd.DataFrame(use_of(own, _lots(own))).groupby(priorities).sum(), fill_value=0)
    if not regrets:
        return plan
    budget = share * at_stake(constant, ours, slots)
    room = np.array([money, *(slots.get(action, np.inf) for action in range(len(constant)))])
    too_much = uses.index[(uses.sort_index().cumsum() > MOST_TAKEN * room).any(axis=1)]
    level = min([level_within(regrets, budget), *2 ** ((too_much[:1] - 1) / STEPS)])
    plan = replace(plan, level=level, budget=budget)
    if np.isinf(room).all():
        return plan
    for _ in range(MOST_TRIES):
        plan = _around_the_drawn(chunks, replace(plan, level=level), slots, room)
        if (cost := expected_at(regrets, level)[1] + sum(Each(chunks, plan.crowding))) <= max(budget, 0):
            break
        level *= 0.97 * budget / cost
    return plan


def _around_the_drawn(
    chunks: Iterable[Chunk], plan: ControlPlan, slots: Mapping[int, int], room: np.ndarray
) -> ControlPlan:
    """The other rows share what those that are drawn leave of the `room`."""
    drawn = Each(chunks, lambda chunk, _: chunk.take(chunk.draws < plan.chances(chunk)))
    left = room - sum(use_of(each, _lots(each)).sum(axis=0) for each in drawn)
    others = Each(chunks, lambda chunk, _: chunk.without(chunk.draws < plan.chances(chunk)))
    return replace(plan, allocation=allocate(others, {a: int(left[a + 1]) for a in slots}, left[0]))


def _lots(chunk: Chunk) -> np.ndarray:
    """The action of each row, should it be drawn: from the digits of its draw that decide nothing else."""
    return (chunk.draws * 2**24 % 1 * chunk.risks.shape[1]).astype(np.intp)
