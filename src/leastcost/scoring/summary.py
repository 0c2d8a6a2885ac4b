"""What scoring found: for one part, for one batch and for a whole run."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel

from leastcost.policy.settlement import Limit

Amount = TypeVar("Amount", int, float)


class Tally(BaseModel, frozen=True):
    """Counts and money over some rows. Tallies add up, and `Tally()` is the empty one.

    `expected_cost` is that of the decisions, and `constant_costs` that of taking one action for all the
    decided rows. `problems` counts the undecided rows by cause. `unseen` counts, for each column, the
    rows with a category that training did not meet.
    """

    rows: int = 0
    actions: dict[str, int] = {}
    problems: dict[str, int] = {}
    unseen: dict[str, int] = {}
    expected_cost: float = 0.0
    constant_costs: dict[str, float] = {}
    explored: int = 0
    spent: float = 0.0

    @property
    def undecided(self) -> int:
        return sum(self.problems.values())

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            rows=self.rows + other.rows,
            actions=_summed(self.actions, other.actions),
            problems=_summed(self.problems, other.problems),
            unseen=_summed(self.unseen, other.unseen),
            expected_cost=self.expected_cost + other.expected_cost,
            constant_costs=_summed(self.constant_costs, other.constant_costs),
            explored=self.explored + other.explored,
            spent=self.spent + other.spent,
        )


class Explored(BaseModel, frozen=True):
    """The rows that got a revealing action to learn from, and what that is expected to cost."""

    rows: int
    spent: float
    budget: float


class BatchSummary(BaseModel, frozen=True):
    """One output folder. The money is None for a model without probabilities.

    `constant_action` is the one that would cost least if taken for every row, of those with no limit.
    `reused` says that the output was already there, so nothing was done.
    """

    input: str
    output: str
    version: str
    rows: int
    actions: dict[str, int]
    undecided: int
    problems: dict[str, int]
    unseen: dict[str, int]
    expected_cost: float | None
    constant_action: str | None
    constant_cost: float | None
    capacity: dict[str, Limit]
    reused: bool = False
    repeated: int = 0
    explored: Explored | None = None


class ScoreResult(BaseModel, frozen=True):
    """A run's batches and their totals. `decided_before` counts the arrived files that needed no work."""

    name: str
    version: str
    output: str
    rows: int
    actions: dict[str, int]
    undecided: int
    unseen: dict[str, int]
    expected_cost: float | None
    constant_cost: float | None
    batches: list[BatchSummary]
    decided_before: int = 0
    dry_run: bool = False
    warnings: list[str] = []

    @classmethod
    def of(
        cls, name: str, version: str, output: str, batches: list[BatchSummary], decided_before: int = 0
    ) -> "ScoreResult":
        return cls(
            name=name,
            version=version,
            output=output,
            rows=sum(batch.rows for batch in batches),
            actions=_summed(*(batch.actions for batch in batches)),
            undecided=sum(batch.undecided for batch in batches),
            unseen=_summed(*(batch.unseen for batch in batches)),
            expected_cost=_total([batch.expected_cost for batch in batches]),
            constant_cost=_total([batch.constant_cost for batch in batches]),
            batches=batches,
            decided_before=decided_before,
        )


def _summed(*amounts: Mapping[str, Amount]) -> dict[str, Amount]:
    total: dict[str, Amount] = {}
    for each in amounts:
        for name, amount in each.items():
            total[name] = total.get(name, 0) + amount
    return total


def _total(amounts: list[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None
