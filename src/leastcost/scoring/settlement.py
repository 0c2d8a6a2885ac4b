"""All that a row's decision owes to the rest of its batch: capacity, exploration and its rank."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from leastcost.policy.decisions import gains
from leastcost.policy.exploration import BatchPlan, Choices, Chunk, Exploration, plan_batch
from leastcost.scoring.quota import Quota
from leastcost.scoring.summary import Limit
from leastcost.scoring.verdicts import Verdicts


@dataclass(frozen=True)
class Settlement:
    """A `policy` decides any rows as they stream by. A quota or ranks need all `choices` in memory."""

    limits: dict[int, Limit]
    budget: float = 0.0
    policy: BatchPlan = BatchPlan(None)  # noqa: RUF009 (it is frozen)
    choices: Choices | None = None
    ranks: np.ndarray | None = None
    period_prices: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        batch: Iterable[Verdicts],
        slots: Mapping[int, int],
        exploration: Exploration | None,
        quota: Quota | None,
        rank: bool,
    ) -> Self:
        """`batch` is read several times."""
        if not (quota or rank):
            return cls._streaming(batch, slots, exploration)
        whole = Verdicts.join([replace(each, probabilities=None) for each in batch])
        if quota:
            choices, limits, budget, prices = quota.share(whole, exploration)
            settled = cls(limits, budget, period_prices=prices)
        else:
            settled = cls._streaming([whole], slots, exploration)
            choices = settled.policy.decide(whole.chunk)
        return replace(
            settled,
            choices=choices,
            ranks=_ranks(gains(whole.chunk.risks, choices.actions, slots), choices.actions) if rank else None,
        )

    @classmethod
    def _streaming(
        cls, batch: Iterable[Verdicts], slots: Mapping[int, int], exploration: Exploration | None
    ) -> Self:
        policy = plan_batch(_Chunks(batch), slots, exploration)
        prices = policy.rationing.shadow_prices if policy.rationing else {}
        limits = {action: Limit(slots=rows, one_more_saves=prices[action]) for action, rows in slots.items()}
        return cls(limits, policy.budget, policy)

    def apply(self, verdicts: Verdicts, first_row: int) -> Verdicts:
        if self.choices is None:
            return verdicts.under(self.policy.decide(verdicts.chunk, first_row), None)
        rows = slice(first_row, first_row + len(verdicts.actions))
        ranks = None if self.ranks is None else self.ranks[rows]
        return verdicts.under(Choices(*(each[rows] for each in self.choices)), ranks)


@dataclass(frozen=True)
class _Chunks:
    batch: Iterable[Verdicts]

    def __iter__(self) -> Iterator[Chunk]:
        return (verdicts.chunk for verdicts in self.batch)


def _ranks(gain: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """From 1, for the largest gain among the rows with one action. Of equal rows, the earlier comes first."""
    order, ranks = np.lexsort((-gain, actions)), np.empty(len(actions), np.int64)
    ranks[order] = np.arange(1, len(order) + 1) - np.searchsorted(actions[order], actions[order])
    return ranks
