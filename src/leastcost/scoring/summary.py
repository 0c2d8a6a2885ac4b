"""What scoring found: for some rows, and for a whole run."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, PrivateAttr

from leastcost.decision_log.outputs import BatchSummary
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.scoring.verdicts import Verdicts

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
    of_budget: float = 0.0

    @classmethod
    def of(cls, decisions: pa.Table, actions: Sequence[str], verdicts: Verdicts) -> "Tally":
        choices = verdicts.choices
        decided = (
            decisions.filter(decisions["decision"].is_valid())
            if decisions["decision"].null_count
            else decisions
        )
        return cls.of_problems(decisions["problem"]) + cls(
            actions=_counted(decided["decision"]),
            expected_cost=pc.sum(decided["expected_cost"], min_count=0).as_py(),
            constant_costs={name: pc.sum(decided[f"cost_{name}"], min_count=0).as_py() for name in actions},
            explored=int(choices.explored.sum()) if choices else 0,
            spent=float(choices.spent.sum()) if choices else 0,
            of_budget=verdicts.chunk.spent(verdicts.actions).sum(),
        )

    @classmethod
    def of_problems(cls, problems: pa.Array | pa.ChunkedArray) -> "Tally":
        return cls(rows=len(problems), problems=_counted(problems.drop_null()))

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
            of_budget=self.of_budget + other.of_budget,
        )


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
    # Unlike `output`, it has the credentials of a URI.
    _place: Location | None = PrivateAttr(None)

    def read(self) -> pd.DataFrame:
        """This run's decisions, in the order of their input. There are no columns if nothing was new."""
        places = (Location.of(batch.output) for batch in self.batches)
        tables = [Source.open((self._place or place).at(place.path)).read() for place in places]
        return (
            pa.concat_tables(tables, promote_options="permissive").to_pandas() if tables else pd.DataFrame()
        )

    @classmethod
    def of(
        cls, name: str, version: str, output: Location, batches: list[BatchSummary], decided_before: int = 0
    ) -> "ScoreResult":
        result = cls(
            name=name,
            version=version,
            output=str(output),
            rows=sum(batch.rows for batch in batches),
            actions=_summed(*(batch.actions for batch in batches)),
            undecided=sum(batch.undecided for batch in batches),
            unseen=_summed(*(batch.unseen for batch in batches)),
            expected_cost=_total([batch.expected_cost for batch in batches]),
            constant_cost=_total([batch.constant_cost for batch in batches]),
            batches=batches,
            decided_before=decided_before,
        )
        result._place = output  # type: ignore[misc]
        return result


def _counted(names: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    return {each["values"]: each["counts"] for each in pc.value_counts(names).to_pylist()}


def _summed(*amounts: Mapping[str, Amount]) -> dict[str, Amount]:
    total: dict[str, Amount] = {}
    for each in amounts:
        for name, amount in each.items():
            total[name] = total.get(name, 0) + amount
    return total


def _total(amounts: list[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None
