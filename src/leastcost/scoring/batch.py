"""One batch on its way from Parquet input to an output folder of decisions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

from pydantic import BaseModel

from leastcost.errors import DataError, StoreError
from leastcost.io.location import Location
from leastcost.io.output import Output, read_output
from leastcost.io.source import Source
from leastcost.policy.decisions import best_constant
from leastcost.reference.profile import Profile
from leastcost.scoring.part import Part, Receipt
from leastcost.scoring.places import protected
from leastcost.scoring.run import ScoringRun
from leastcost.scoring.settlement import Settlement
from leastcost.scoring.summary import BatchSummary, Explored, Tally
from leastcost.scoring.verdicts import Verdicts
from leastcost.store import plain

PART_ROWS = 250_000
# Past this many, parts grow, since each is a task for Prefect to track.
MOST_PARTS = 1000
PROFILED_ROWS = 20_000


class ArrivedFile(BaseModel, frozen=True):
    size: int
    mtime: int
    fingerprint: str


class BatchRecord(BaseModel, frozen=True):
    """The `details` in a decisions folder's record. `id_column` is as the decisions table names it."""

    name: str
    version: str
    costs: dict[str, Any]
    capacity: dict[str, int | str]
    id_column: str | None
    summary: BatchSummary
    profile: Profile
    arrived: dict[str, ArrivedFile] = {}
    decided_at: datetime | None = None
    snapshots: dict[str, str] = {}
    period_prices: dict[str, dict[str, float]] = {}

    @classmethod
    def read(cls, location: Location) -> "BatchRecord | None":
        """None if no whole output is at that place."""
        record = read_output(location)
        try:
            return cls.model_validate(record.details) if record else None
        except ValueError as error:
            raise StoreError(
                f"{location} does not hold decisions. Give a folder that `score` wrote."
            ) from error


@dataclass(frozen=True, repr=False)
class Batch:
    scorer: ScoringRun
    source: Source
    output: Output
    parts: tuple[Part, ...]

    @classmethod
    @contextmanager
    def open(
        cls, scorer: ScoringRun, source: Source, to: Location, overwrite: bool = False
    ) -> Iterator["Batch"]:
        decider, stored = scorer.decider, scorer.version.manifest.files
        part_rows = max(PART_ROWS, source.rows // MOST_PARTS)
        job = {
            "input": [source.stamp(), part_rows],
            "version": [decider.version, stored[plain.TREE].sha256, stored[plain.ARRAYS].sha256],
            "costs": decider.costs.dump(),
            "capacity": decider.capacity,
            "id column": decider.id_column,
        }
        if decider.exploration:
            job["exploration"] = [decider.exploration.reveals, decider.exploration.share, decider.seed]
        if decider.quota:
            job["capacity_per"] = [decider.quota.per, decider.quota.time]
        if asked := decider.wanted.model_dump(exclude_defaults=True):
            job["columns"] = asked
        clear = {
            **protected(scorer.config),
            # A link in the input may lead anywhere, so one file of each folder is looked at too.
            "its input": [source.location, *{f.location.parent: f.location for f in source.files}.values()],
        }
        with Output.open(to, job, clear, overwrite) as output:
            pieces = source.parts(part_rows)
            starts = accumulate((piece.rows for piece in pieces), initial=0)
            profiled = min(1.0, PROFILED_ROWS / max(source.rows, 1))
            parts = (
                Part(scorer, output, piece, number, start, profiled)
                for number, (piece, start) in enumerate(zip(pieces, starts, strict=False))
            )
            yield cls(scorer, source, output, tuple(parts))

    def undecided_parts(self) -> list[Part]:
        return [] if self.output.finished else [part for part in self.parts if not part.is_decided()]

    def commit(self, arrived: dict[str, ArrivedFile] | None = None) -> BatchSummary:
        """Once every part is decided: shares out any capacity, explores, and makes the output whole."""
        if self.output.finished:
            summary = BatchRecord.model_validate(self.output.finished.details).summary
            return summary.model_copy(update={"output": str(self.output.location), "reused": True})
        if self.undecided_parts():
            raise StoreError(
                f"Some decisions for {self.output.location} were not written. Run again. "
                "With Dask, every worker must reach the output by the same path."
            )
        decider = self.scorer.decider
        total = sum((part.receipt() for part in self.parts), Receipt())
        self._check_undecided(total.tally)
        tally, settlement = total.tally, Settlement({})
        if decider.needs_whole_batch:
            settlement = decider.settle(_Drafts(self.parts), self.source.rows)
            tally = sum((part.settle(settlement) for part in self.parts), Tally())
        record = BatchRecord(
            name=self.scorer.config.name,
            version=decider.version,
            costs=decider.costs.dump(),
            capacity=decider.capacity,
            id_column=decider.layout.id_output,
            summary=self._summary(tally, settlement),
            profile=total.profile,
            arrived=arrived or {},
            decided_at=datetime.now(UTC),
            snapshots=self.source.snapshots,
            period_prices=settlement.period_prices,
        )
        self.output.commit(len(self.parts), record.model_dump(mode="json"))
        return record.summary

    def _check_undecided(self, tally: Tally) -> None:
        tolerated = self.scorer.config.checks.undecided
        if tally.undecided and tally.undecided / tally.rows > tolerated:
            commonest = sorted(tally.problems.items(), key=lambda item: -item[1])[:3]
            causes = "; ".join(f"in {rows:,}, {problem}" for problem, rows in commonest)
            raise DataError(
                f"{tally.undecided:,} of {tally.rows:,} rows in {self.source.location} cannot be decided "
                f"({causes}), and {100 * tolerated:g}% are tolerated. Nothing was written. "
                "Mend those rows, or raise `checks.undecided`."
            )

    def _summary(self, tally: Tally, settlement: Settlement) -> BatchSummary:
        decider = self.scorer.decider
        limits = {decider.costs.actions[action]: limit for action, limit in settlement.limits.items()}
        explored = Explored(rows=tally.explored, spent=tally.spent, budget=settlement.budget)
        constant = best_constant(tally.constant_costs, limits) if tally.constant_costs else None
        return BatchSummary(
            input=str(self.source.location),
            output=str(self.output.location),
            version=decider.version,
            rows=tally.rows,
            actions={action: tally.actions.get(action, 0) for action in decider.costs.actions},
            undecided=tally.undecided,
            problems=tally.problems,
            unseen=tally.unseen,
            expected_cost=tally.expected_cost if decider.model.has_probabilities else None,
            constant_action=constant,
            constant_cost=None if constant is None else tally.constant_costs[constant],
            capacity=limits,
            explored=explored if decider.exploration else None,
        )


@dataclass(frozen=True)
class _Drafts:
    """The verdicts of a whole batch, read from its parts anew for each pass."""

    parts: tuple[Part, ...]

    def __iter__(self) -> Iterator[Verdicts]:
        return (verdicts for part in self.parts for verdicts in part.verdicts())


def score_batch(
    scorer: ScoringRun,
    source: Source,
    to: Location,
    overwrite: bool = False,
    arrived: dict[str, ArrivedFile] | None = None,
) -> BatchSummary:
    """All the steps in this process."""
    scorer.check(source)
    with Batch.open(scorer, source, to, overwrite) as batch:
        for part in batch.undecided_parts():
            part.decide()
        return batch.commit(arrived)
