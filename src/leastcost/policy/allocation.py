"""A batch's cheapest actions within its slots and its `budget`.

Money gets a price, as slots have, and each row takes the action of least risk plus price times spend. At the
right price, one plan spends too much, another too little, and the rows in which they differ are indifferent.
The first of those follow the dearer plan, for as long as the money lasts.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastcost.policy.capacity import Rationing, ration
from leastcost.policy.chunks import Chunk, Each
from leastcost.policy.decisions import least

# Sums that differ by this share differ only by rounding.
_ROUNDING = 1e-12
_MOST_STEPS = 200


@dataclass(frozen=True)
class Priced:
    """The cheapest actions within the slots, if each unit that is spent costs `price` on top."""

    price: float = 0.0
    limit: float = np.inf
    rationing: Rationing | None = None

    def risks(self, chunk: Chunk, _: int = 0) -> np.ndarray:
        """An action that alone would take more than the `limit` is ruled out."""
        if self.limit == np.inf:
            return chunk.risks
        priced = chunk.risks + self.price * chunk.spends
        if not (too_dear := chunk.spends > self.limit).any():
            return priced
        worst = priced.max(axis=1, keepdims=True)
        return np.where(too_dear, worst + np.abs(worst) + 1, priced)

    def decide(self, chunk: Chunk, first_row: int) -> np.ndarray:
        risks = self.risks(chunk)
        return self.rationing.decide(risks, first_row) if self.rationing else least(risks)


@dataclass(frozen=True)
class Allocation:
    """It decides any chunk on its own. The rows before `cut` follow the `dearer` plan, and the others `plan`.

    `money_price` is the expected cost that one more unit of the budget would save.
    """

    plan: Priced = Priced()
    dearer: Priced | None = None
    cut: int = 0
    money_price: float = 0.0

    @property
    def slot_prices(self) -> dict[int, float]:
        return self.plan.rationing.shadow_prices if self.plan.rationing else {}

    def prices(self, chunk: Chunk) -> np.ndarray:
        """[row or 1, action]: what the slot and the money of each action are worth to other rows."""
        slots = np.array([[self.slot_prices.get(action, 0.0) for action in range(chunk.risks.shape[1])]])
        return slots + self.money_price * chunk.spends if self.money_price else slots

    def decide(self, chunk: Chunk, first_row: int = 0) -> np.ndarray:
        actions, early = self.plan.decide(chunk, first_row), max(self.cut - first_row, 0)
        if self.dearer and early:
            actions[:early] = self.dearer.decide(chunk, first_row)[:early]
        return actions


class _Tried(NamedTuple):
    """`used` is the money, and then the rows of each action."""

    plan: Priced
    regret: float
    used: np.ndarray

    def worth(self, price: float) -> float:
        return self.regret + price * self.used[0]


def allocate(chunks: Iterable[Chunk], slots: Mapping[int, int], money: float = np.inf) -> Allocation:
    """`chunks` is read a few times, or some twenty times as often where the money is short."""
    if money == np.inf:
        return Allocation(Priced(rationing=ration(Each(chunks, Priced().risks), slots) if slots else None))
    rows, highest = np.array([(len(chunk.risks), _highest_price(chunk)) for chunk in chunks]).T
    binding, limit = {a: most for a, most in slots.items() if most < rows.sum()}, money * (1 + _ROUNDING)

    def tried(price: float) -> _Tried:
        rationing = ration(Each(chunks, Priced(price, limit).risks), binding) if binding else None
        plan = Priced(price, limit, rationing)
        totals = sum(Each(chunks, lambda chunk, first_row: _totals(chunk, plan.decide(chunk, first_row))))
        return _Tried(plan, np.take(totals, 0), np.delete(totals, 0))

    if (dear := tried(0)).used[0] <= limit:
        return Allocation(dear.plan)
    cheap = tried(2 * highest.max() + 1e-300)
    for _ in range(_MOST_STEPS):
        # Where the two plans are worth the same, either a better one lies between them, or none does.
        price = max((cheap.regret - dear.regret) / (dear.used[0] - cheap.used[0]), 0)
        if (found := tried(price)).worth(price) >= dear.worth(price) * (1 - _ROUNDING):
            break
        dear, cheap = (found, cheap) if found.used[0] > limit else (dear, found)
    room = np.array([limit, *(slots.get(action, np.inf) for action in range(len(cheap.used) - 1))])
    return Allocation(cheap.plan, dear.plan, _cut(chunks, cheap, dear.plan, room), float(price))


def use_of(chunk: Chunk, actions: np.ndarray) -> np.ndarray:
    """[row, 1 + action]: the money that each row takes, and a 1 for its action."""
    return np.column_stack([chunk.spent(actions), actions[:, None] == np.arange(chunk.risks.shape[1])])


def _highest_price(chunk: Chunk) -> float:
    """At any higher one, no row would spend."""
    gains = chunk.risks.max(axis=1, keepdims=True) - chunk.risks
    spends = (chunk.spends > 0) & np.isfinite(gains)
    return float(np.max(gains[spends] / chunk.spends[spends], initial=0))


def _totals(chunk: Chunk, actions: np.ndarray) -> np.ndarray:
    regrets = chunk.risks[np.arange(len(actions)), actions] - np.transpose(chunk.risks).copy().min(axis=0)
    rows = np.bincount(actions + 1, minlength=chunk.risks.shape[1] + 1)[1:]
    return np.array([regrets[actions >= 0].sum(), chunk.spent(actions).sum(), *rows])


def _cut(chunks: Iterable[Chunk], cheap: _Tried, dear: Priced, room: np.ndarray) -> int:
    """The place that spends most, of those that keep within the `room`."""
    used, most, cut = cheap.used, cheap.used[0], 0
    for chunk, first_row in Each(chunks, lambda *both: both):
        before, after = cheap.plan.decide(chunk, first_row), dear.decide(chunk, first_row)
        if len(rows := np.flatnonzero(before != after)):
            own = chunk.take(rows)
            running = used + np.cumsum(use_of(own, after[rows]) - use_of(own, before[rows]), axis=0)
            spent, used = np.where((running <= room).all(axis=1), running[:, 0], -1), running[-1]
            if spent.max() > most:
                most, cut = spent.max(), first_row + int(rows[spent.argmax()]) + 1
    return cut
