"""All that a row's decision owes to the rest of its batch, and to the decisions that are in force."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.standing import Standing
from leastcost.decision_log.usage import read_usage, total, usage_of
from leastcost.policy.chunks import Choices, Chunk
from leastcost.policy.decisions import gains, least
from leastcost.policy.exploration import Exploration
from leastcost.policy.quota import Quota
from leastcost.policy.settlement import Settlement, settle
from leastcost.scoring.verdicts import Verdicts


@dataclass(frozen=True)
class Settled:
    """Under a quota, `prices` has each row's price of a slot, by action code."""

    settlement: Settlement = field(default_factory=Settlement)
    prices: dict[int, np.ndarray] = field(default_factory=dict)
    ranks: np.ndarray | None = None

    @classmethod
    def alone(
        cls, batch: Iterable[Verdicts], slots: dict[int, int], money: float, exploration: Exploration | None
    ) -> Self:
        """A batch with slots and money of its own. It is read several times, in flat memory."""
        return cls(settle(_Chunks(batch), slots, exploration, money=money))

    @classmethod
    def in_periods(
        cls,
        batch: Iterable[Verdicts],
        quota: Quota,
        exploration: Exploration | None,
        log: DecisionLog,
        standing: Standing,
    ) -> Self:
        """New rows take their slots first. One that is decided already gets no more than its own slot and
        those that are then still free, and takes none.
        """
        rows = Chunk.join(_Chunks(batch))
        choices, prices = (
            Choices.blank(len(rows.risks)),
            {a: np.full(len(rows.risks), np.nan) for a in quota.limited},
        )

        def decide(at: np.ndarray, usage: dict) -> Settlement:
            found = settle([own := rows.take(at)], quota, exploration, usage)
            choices.fill(at, found.decide(own))
            for action, price in found.prices_of(own).items():
                prices[action][at] = price
            return found

        new, usage = np.flatnonzero(~standing.later()), read_usage(log, quota, rows.periods, standing.flips)
        settlement = decide(new, usage)
        again = np.flatnonzero((standing.earlier > 0) & (standing.first == 0) & ~np.isnan(rows.periods))
        if len(again):
            flips = standing.flips.copy()
            flips[standing.earlier[again] - 1] = True
            taken = usage_of(rows.take(new), choices.actions[new], quota.limited)
            freed = total([read_usage(log, quota, rows.periods, flips), taken])
            for start in usage.keys() & freed.keys():
                freed[start] = replace(
                    freed[start],
                    held=freed[start].held - usage[start].held,
                    held_money=freed[start].held_money - usage[start].held_money,
                )
            more = decide(again, freed)
            limits = {action: limit + more.limits[action] for action, limit in settlement.limits.items()}
            settlement = Settlement(
                limits, settlement.budget + more.budget, prices=more.prices | settlement.prices
            )
        copies = np.flatnonzero((standing.first > 0) & ~np.isnan(rows.periods))
        _follow_first(choices, rows, copies, standing.first[copies] - 1, quota.limited)
        for price in prices.values():
            price[copies] = price[standing.first[copies] - 1]
        return cls(replace(settlement, choices=choices), prices)

    def ranked(self, batch: Iterable[Verdicts]) -> Self:
        """From 1, for the largest gain among the rows with one action. Ties go to the earlier row."""
        rows = Chunk.join(_Chunks(batch))
        actions = self.settlement.decide(rows).actions
        order = np.lexsort((-gains(rows.risks, actions, self.settlement.limits), actions))
        ranks = np.empty(len(actions), np.int64)
        ranks[order] = np.arange(1, len(order) + 1) - np.searchsorted(actions[order], actions[order])
        return replace(self, ranks=ranks)

    def apply(self, verdicts: Verdicts, first_row: int) -> Verdicts:
        size, choices = len(verdicts.actions), self.settlement.decide(verdicts.chunk, first_row)
        rows = slice(first_row, first_row + size)
        prices = {action: each[rows] for action, each in self.prices.items()}
        prices = prices or self.settlement.prices_of(verdicts.chunk)
        ranks = None if self.ranks is None else self.ranks[rows]
        return replace(verdicts, actions=choices.actions, choices=choices, ranks=ranks, prices=prices)


@dataclass(frozen=True)
class _Chunks:
    batch: Iterable[Verdicts]

    def __iter__(self) -> Iterator[Chunk]:
        return (verdicts.chunk for verdicts in self.batch)


def _follow_first(
    choices: Choices, rows: Chunk, copies: np.ndarray, firsts: np.ndarray, limited: list[int]
) -> None:
    """A row that a batch has twice is decided alike. If its values differ, it may use its first's slot."""
    risks = rows.risks
    choices.fill(copies, Choices(*(each[firsts] for each in choices)))
    differing = copies[(risks[copies] != risks[firsts]).any(axis=1)]
    codes = np.arange(risks.shape[1])
    closed = np.isin(codes, limited) & (codes != choices.actions[differing, np.newaxis])
    blank = Choices.blank(len(differing))
    choices.fill(differing, blank._replace(actions=least(np.where(closed, np.inf, risks[differing]))))
