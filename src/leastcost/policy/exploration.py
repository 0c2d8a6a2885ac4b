"""A batch's final actions: the cheapest within capacity, and a few that are taken to see a label.

A row whose action would hide its label gets a revealing one with the propensity `level / regret`. The regret
is what that is expected to cost. The level makes the expected regret of the batch equal the budget.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from leastcost.policy.allocation import Allocation, allocate
from leastcost.policy.capacity import tally
from leastcost.policy.chunks import Choices, Chunk, Each
from leastcost.policy.decisions import UNDECIDED

# A smaller propensity counts as none: its label would weigh too much to measure anything.
LEAST_PROPENSITY = 0.001
# Regrets are counted on a grid with this many steps to a doubling, so that the order of rows changes nothing.
STEPS = 64


@dataclass(frozen=True)
class Exploration:
    """`reveals` are action codes, and `share` is the budget. With none, it keeps a control group."""

    reveals: tuple[int, ...]
    share: float

    def offers(self, risks: np.ndarray, costs: np.ndarray, limited: Collection[int]) -> np.ndarray:
        """Each row's revealing action, or -1: the cheapest with no limit, or else the cheapest.

        An action is ruled out for a row where one that reveals nothing costs less in every class.
        """
        offers = np.full(len(risks), UNDECIDED)
        rivals = [a for a in range(risks.shape[1]) if a not in self.reveals and a not in limited]
        for has_limit in (True, False):
            lowest = np.full(len(risks), np.inf)
            for action in (each for each in self.reveals if (each in limited) == has_limit):
                ruled_out = np.any(np.all(costs[:, rivals] < costs[:, [action]], axis=2), axis=1)
                better = ~ruled_out & (risks[:, action] < lowest)
                offers[better], lowest[better] = action, risks[better, action]
        return offers


@dataclass(frozen=True)
class BatchPlan:
    """All that one batch's rows share, so it decides any chunk on its own. `levels` are by action."""

    allocation: Allocation
    reveals: tuple[int, ...] = ()
    levels: tuple[float, ...] = ()
    budget: float = 0.0

    def decide(self, chunk: Chunk, first_row: int = 0) -> Choices:
        actions, regret = self.regrets(chunk, first_row)
        levels = np.array(self.levels or [0.0] * chunk.risks.shape[1])
        with np.errstate(divide="ignore", invalid="ignore"):
            propensity = np.minimum(levels[chunk.offers] / regret, 1)
        propensity = np.where((propensity >= LEAST_PROPENSITY) & (chunk.draws < 1), propensity, 0)
        explored = chunk.draws < propensity
        propensity = np.where(actions < 0, np.nan, np.where(np.isin(actions, self.reveals), 1, propensity))
        spent = np.where(explored, regret, 0)
        return Choices(np.where(explored, chunk.offers, actions), explored, propensity, spent)

    def regrets(self, chunk: Chunk, first_row: int) -> tuple[np.ndarray, np.ndarray]:
        """The cheapest actions, and what each offer costs beyond them with its slot. Infinite for none."""
        actions, each = self.allocation.decide(chunk, first_row), np.arange(len(chunk.risks))
        priced = chunk.risks + self.allocation.prices(chunk)
        offered = (actions >= 0) & (chunk.offers >= 0) & ~np.isin(actions, self.reveals)
        regret = np.maximum(priced[each, chunk.offers] - priced[each, actions], 1e-12)
        return actions, np.where(offered, regret, np.inf)


def plan_batch(
    chunks: Iterable[Chunk], slots: Mapping[int, int], exploration: Exploration | None, money: float = np.inf
) -> BatchPlan:
    """`chunks` is read several times. Exploring may take half of an action's slots, or the spare ones."""
    plan = BatchPlan(allocate(chunks, slots, money))
    if exploration is None:
        return plan
    plan = replace(plan, reveals=exploration.reveals)
    regrets, taken, budget = _survey(chunks, plan, slots, exploration.share)
    if not regrets:
        return plan
    level = level_within(sum(regrets, Counter()), budget)
    levels = [level] * len(regrets)
    reserved = {
        action: min(int(expected_at(regrets[action], level)[0]), max(most // 2, most - taken[action]))
        for action, most in slots.items()
        if regrets[action]
    }
    if any(reserved.values()):
        left = {action: most - reserved.get(action, 0) for action, most in slots.items()}
        plan = replace(plan, allocation=allocate(chunks, left, money))
    for action in set(slots) & set(exploration.reveals):
        levels[action] = _level_that_fills(chunks, plan, action, reserved.get(action, 0))
    return replace(plan, levels=tuple(levels), budget=budget)


def _regrets(chunks: Iterable[Chunk], plan: BatchPlan) -> Iterable[tuple[Chunk, np.ndarray, np.ndarray]]:
    return Each(chunks, lambda chunk, first_row: (chunk, *plan.regrets(chunk, first_row)))


def _survey(
    chunks: Iterable[Chunk], plan: BatchPlan, limited: Collection[int], share: float
) -> tuple[list[Counter[int]], Counter[int], float]:
    """For each action, its offers by step of regret and the rows that take it anyway; and the budget."""
    regrets, taken, constant, ours = list[Counter[int]](), Counter[int](), np.zeros(1), 0.0
    for chunk, actions, regret in _regrets(chunks, plan):
        regrets = regrets or [Counter() for _ in range(chunk.risks.shape[1])]
        for action in plan.reveals:
            regrets[action].update(tally(steps_of(regret[(chunk.offers == action) & np.isfinite(regret)])))
        decided = np.flatnonzero(actions >= 0)
        taken.update(tally(actions))
        constant = constant + chunk.risks[decided].sum(axis=0)
        ours += chunk.risks[decided, actions[decided]].sum()
    return regrets, taken, share * at_stake(constant, ours, limited) if regrets else 0.0


def at_stake(constant: np.ndarray, ours: float, limited: Collection[int]) -> float:
    """The baseline's cost, from each action's total. Where gains leave it none, what the decisions save."""
    baseline = float(np.delete(constant, list(limited)).min())
    return baseline if baseline > 0 else baseline - ours


def steps_of(regrets: np.ndarray) -> np.ndarray:
    return np.ceil(STEPS * np.log2(regrets))


def expected_at(steps: Counter[int], level: float) -> tuple[float, float]:
    """The rows that are explored at this level, and their regret."""
    grid, rows = np.array(sorted(steps.items())).T
    regrets = 2.0 ** (grid / STEPS)
    propensities = np.minimum(level / regrets, 1) * (level / regrets >= LEAST_PROPENSITY * 2 ** (-1 / STEPS))
    return rows @ propensities, rows @ (propensities * regrets)


def level_within(steps: Counter[int], budget: float) -> float:
    """The highest on the grid that keeps within the budget."""
    if not steps or budget <= 0:
        return 0.0
    grid = range(min(steps) + int(STEPS * np.log2(LEAST_PROPENSITY)) - 3, max(steps) + 1)
    within = bisect(grid, budget, key=lambda step: expected_at(steps, 2 ** (step / STEPS))[1])
    return 2 ** (grid[within - 1] / STEPS)


def _level_that_fills(chunks: Iterable[Chunk], plan: BatchPlan, action: int, slots: int) -> float:
    """Priority sampling (Duffield, Lund and Thorup, 2007) never overfills, and biases no propensity."""
    lowest = np.full(slots + 1, np.inf)
    for chunk, _, regret in _regrets(chunks if slots else (), plan):
        offered = (chunk.offers == action) & np.isfinite(regret)
        lowest = np.partition(np.append(lowest, chunk.draws[offered] * regret[offered]), slots)[: slots + 1]
    return float(lowest.max()) * (1 - 1e-12) if slots else 0.0
