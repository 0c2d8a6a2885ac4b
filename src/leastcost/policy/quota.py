"""`capacity_per`: slots and money that all the batches of a day, week or month share.

A batch competes for what is left with stand-ins for the rows that are yet to come.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from leastcost.policy.allocation import Allocation, allocate
from leastcost.policy.chunks import Chunk, Each
from leastcost.policy.demand import Volumes, WeightedRisks
from leastcost.policy.limits import slots

SAMPLED_ROWS = 512
# Beside the period's own rows so far, those of training and of the last periods each count as so many rows.
PRIOR_ROWS, LAST_PERIODS = 25, 5


@dataclass(frozen=True)
class Usage:
    """The `rows` that one period has had, how far into it the latest came, and the slots that they took.

    `risks` has samples of theirs. `held` counts the slots of rows that are now decided again: a rerun gets
    as many as it had, where they are free. Both counts are by action code. `spent` and `held_money` are
    the same of the budget.
    """

    rows: int = 0
    phase: float = 0.0
    taken: Counter[int] = field(default_factory=Counter)
    risks: tuple[WeightedRisks, ...] = ()
    held: Counter[int] = field(default_factory=Counter)
    spent: float = 0.0
    held_money: float = 0.0

    def after(self, rows: Chunk, actions: np.ndarray, phase: float, limited: list[int]) -> Self:
        """Once these rows have those actions."""
        sample = WeightedRisks.join([*self.risks, WeightedRisks.known(rows)]).thinned(limited, SAMPLED_ROWS)
        taken = self.taken + Counter({action: int(np.sum(actions == action)) for action in limited})
        spent = self.spent + rows.spent(actions).sum()
        return type(self)(self.rows + len(actions), max(self.phase, phase), taken, (sample,), spent=spent)


@dataclass(frozen=True)
class Quota:
    """`volumes` and `usual` are what training saw: how many rows a period has, and their risks."""

    capacity: Mapping[str, int | str]
    actions: tuple[str, ...]
    volumes: Volumes
    usual: WeightedRisks
    budget: float = np.inf

    @property
    def limited(self) -> list[int]:
        return list(slots(self.capacity, self.actions, 0))

    def left(self, used: Usage, rows: int) -> dict[int, int]:
        """The free slots of each limited action, in a period of so many rows."""
        limits = slots(self.capacity, self.actions, rows)
        return {action: max(most - used.taken[action], 0) for action, most in limits.items()}

    def money_left(self, used: Usage) -> float:
        return max(self.budget - used.spent, 0)

    def allot(
        self, own: Chunk, start: float, phase: float, usage: Mapping[float, Usage]
    ) -> tuple[dict[int, int], float, Allocation]:
        """The slots and the money that these rows of the period at `start` get, and what prices them."""
        used, rows = usage.get(start, Usage()), len(own.risks)
        to_come = self.volumes.to_come(start, max(phase, used.phase), seen := used.rows + rows)
        earlier = sorted(each for each in usage if each < start)[-LAST_PERIODS:]
        recent = [sample for each in earlier for sample in usage[each].risks]
        priors = [self.usual, *([WeightedRisks.join(recent)] if recent else [])]
        like = [each.counting_as(PRIOR_ROWS) for each in priors]
        like += [*used.risks, WeightedRisks.known(own)]
        chunks, money = (
            [own, *WeightedRisks.join(like).stand_ins(self.limited, to_come)],
            self.money_left(used),
        )
        foreseen = allocate(chunks, self.left(used, seen + to_come), money)
        won = np.bincount(foreseen.decide(own) + 1, minlength=len(self.actions) + 1)[1:].tolist()
        if money < np.inf:
            spent = list(Each(chunks, lambda chunk, at: chunk.spent(foreseen.decide(chunk, at)).sum()))
            spare = max(money - sum(spent), 0) * rows / (rows + to_come)
            money = min(max(spent[0] + spare, used.held_money), money)
        # A share is held to the rows so far, since no more may come. An action that every row may take is
        # limited by the money alone.
        free, whole = self.left(used, seen), slots(self.capacity, self.actions, seen + to_come)
        ours = {a: rows if money < np.inf and whole[a] >= seen + to_come else won[a] for a in free}
        return {a: min(max(ours[a], used.held[a]), most) for a, most in free.items()}, money, foreseen
