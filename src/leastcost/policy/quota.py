"""`capacity_per`: slots that all the batches of a day, week or month share.

A batch competes for what is left with stand-ins for the rows that are yet to come.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from leastcost.policy.capacity import ration
from leastcost.policy.demand import Volumes, WeightedRisks
from leastcost.policy.limits import slots

SAMPLED_ROWS = 512
# Beside the period's own rows so far, those of training and of the last periods each count as so many rows.
PRIOR_ROWS, LAST_PERIODS = 25, 5


@dataclass(frozen=True)
class Usage:
    """The `rows` that one period has had, how far into it the latest came, and the slots that they took.

    `risks` has samples of theirs. `held` counts the slots of rows that are now decided again: a rerun gets
    as many as it had, where they are free. Both counts are by action code.
    """

    rows: int = 0
    phase: float = 0.0
    taken: Counter[int] = field(default_factory=Counter)
    risks: tuple[WeightedRisks, ...] = ()
    held: Counter[int] = field(default_factory=Counter)

    def after(self, risks: np.ndarray, actions: np.ndarray, phase: float, limited: list[int]) -> Self:
        """Once these rows have those actions."""
        every = WeightedRisks.join([*self.risks, WeightedRisks.each_once(risks)])
        drawn, weights = every.sample(limited, SAMPLED_ROWS)
        taken = self.taken + Counter({action: int(np.sum(actions == action)) for action in limited})
        sample = WeightedRisks(every.risks[drawn], weights)
        return type(self)(self.rows + len(risks), max(self.phase, phase), taken, (sample,))


@dataclass(frozen=True)
class Quota:
    """`volumes` and `usual` are what training saw: how many rows a period has, and their risks."""

    capacity: Mapping[str, int | str]
    actions: tuple[str, ...]
    volumes: Volumes
    usual: WeightedRisks

    @property
    def limited(self) -> list[int]:
        return list(slots(self.capacity, self.actions, 0))

    def left(self, used: Usage, rows: int) -> dict[int, int]:
        """The free slots of each limited action, in a period of so many rows."""
        limits = slots(self.capacity, self.actions, rows)
        return {action: max(most - used.taken[action], 0) for action, most in limits.items()}

    def allot(
        self, risks: np.ndarray, start: float, phase: float, usage: Mapping[float, Usage]
    ) -> tuple[dict[int, int], dict[int, float]]:
        """The slots that these rows of the period at `start` get, and the price of a slot."""
        used = usage.get(start, Usage())
        seen = used.rows + len(risks)
        to_come = self.volumes.to_come(start, max(phase, used.phase), seen)
        earlier = sorted(each for each in usage if each < start)[-LAST_PERIODS:]
        recent = [sample for each in earlier for sample in usage[each].risks]
        priors = [self.usual, *([WeightedRisks.join(recent)] if recent else [])]
        like = [each.counting_as(PRIOR_ROWS) for each in priors]
        like += [*used.risks, WeightedRisks.each_once(risks)]
        stand_ins = WeightedRisks.join(like).stand_ins(self.limited, to_come)
        rationing = ration([risks, *stand_ins], self.left(used, seen + to_come))
        won = np.bincount(rationing.decide(risks) + 1, minlength=len(self.actions) + 1)[1:].tolist()
        # A share is held to the rows so far, since no more may come.
        free = self.left(used, seen)
        return {a: min(max(won[a], used.held[a]), most) for a, most in free.items()}, rationing.shadow_prices
