"""One batch on its way from Parquet input to an output folder of decisions, and into the log."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

from leastcost.decision_log import writer
from leastcost.decision_log.access import locked_log, read_log
from leastcost.decision_log.outputs import (
    DRY_RUN,
    ArrivedFile,
    BatchRecord,
    BatchSummary,
    Explored,
    Spending,
    digest_of,
)
from leastcost.decision_log.reader import DecisionLog, LoggedBatch
from leastcost.decision_log.sample import draw_sample
from leastcost.decision_log.schema import Facts
from leastcost.decision_log.standing import NewBatch, Standing
from leastcost.errors import ConfigError, DataError, LeastcostError, StoreError
from leastcost.histories.columns import Share, one_by_one
from leastcost.io.location import Location
from leastcost.io.output import Output, OutputRecord, read_output, write_parquet
from leastcost.io.source import Source
from leastcost.policy.decisions import best_constant
from leastcost.policy.settlement import Settlement
from leastcost.reference.profile import Profile
from leastcost.scoring.part import Part, Receipt, fingerprint_of
from leastcost.scoring.places import protected
from leastcost.scoring.repeats import Repeats
from leastcost.scoring.run import ScoringRun
from leastcost.scoring.settlement import Settled
from leastcost.scoring.summary import Tally
from leastcost.scoring.verdicts import Verdicts
from leastcost.store.versions import Store

PART_ROWS = 250_000
# Past this many, parts grow, since each is a task for Prefect to track.
MOST_PARTS = 1000
PROFILED_ROWS = 20_000


@dataclass(frozen=True, repr=False)
class Batch:
    run: ScoringRun
    source: Source
    output: Output
    facts: Facts
    parts: tuple[Part, ...]
    warnings: list[str]

    @classmethod
    @contextmanager
    def open(
        cls, run: ScoringRun, source: Source, to: Location, overwrite: bool = False, share: Share = one_by_one
    ) -> Iterator["Batch"]:
        part_rows = max(PART_ROWS, source.rows // MOST_PARTS)
        job, pieces = {"input": [source.stamp(), part_rows], **run.job}, source.parts(part_rows)
        with suppress(StoreError):
            if there := read_output(to):
                overwrite = _may_replace(there, to, run.dry_run, overwrite)
                job["input"] = (
                    there.job["input"] if _is_rewritten(there, job, source, pieces) else job["input"]
                )
        clear = {
            **protected(run.config),
            # A link in the input may lead anywhere, so one file of each folder is looked at too.
            "its input": [source.location, *{f.location.parent: f.location for f in source.files}.values()],
        }
        with Output.open(to, job, clear, overwrite) as output:
            log = read_log(run.config, to)
            facts, profiled = run.decider.facts(log), min(1.0, PROFILED_ROWS / max(source.rows, 1))
            scratch, warnings = (
                Store.of(run.config).work / "score" / writer.owner_of(output.location),
                list[str](),
            )
            try:
                if run.decider.context and not output.finished:
                    source, warnings = run.decider.context.add(source, scratch, log, output.location, share)
                pieces = source.parts(part_rows)
                starts = accumulate((piece.rows for piece in pieces), initial=0)
                parts = (
                    Part(run, output, log.files, facts, piece, number, start, profiled)
                    for number, (piece, start) in enumerate(zip(pieces, starts, strict=False))
                )
                yield cls(run, source, output, facts, tuple(parts), warnings)
            except (ConfigError, DataError):
                with suppress(LeastcostError):
                    log.files.sweep([writer.owner_of(output.location)], log.reread().head.files)
                raise
            finally:
                if run.decider.context:
                    with suppress(StoreError):
                        scratch.delete()

    def undecided_parts(self) -> list[Part]:
        return [] if self.output.finished else [part for part in self.parts if not part.is_decided()]

    def commit(self, arrived: dict[str, ArrivedFile] | None = None) -> BatchSummary:
        """Once every part is decided: shares out any capacity, explores, and makes the output whole."""
        run, place = self.run, self.output.location
        # A commit that is tried again may have failed only after the output was whole.
        if finished := self.output.finished or self.output.inspect():
            summary = BatchRecord.model_validate(finished.details).summary
            return summary.model_copy(update={"output": str(place), "reused": bool(self.output.finished)})
        if self.undecided_parts():
            raise StoreError(
                f"Some decisions for {place} were not written. Run again. "
                "With Dask, every worker must reach the output and the store by the same paths."
            )
        receipts = [part.receipt() for part in self.parts]
        self._check_undecided(sum((each.tally for each in receipts), Tally()))
        sample = draw_sample([part.source for part in self.parts], self.facts)
        with locked_log(run.config, place) as before:
            drafts = [file for each in receipts for file in each.files]
            standing = Standing.find(
                before, NewBatch.written(before, drafts, place, run.overridden), run.decider.quota
            )
            repeats = Repeats(before, standing.earlier) if run.repeats and standing.earlier.any() else None
            settled = self._settle(before, standing, repeats)
            receipts = [part.finish(settled, repeats) for part in self.parts]
            details = self._record(receipts, settled.settlement, standing, arrived)
            record = self.output.record(len(self.parts), details.model_dump(mode="json"))
            logged, files = self._logged(before, record), [file for each in receipts for file in each.files]
            log = writer.add(
                before.changed(key_columns=before.head.key_columns or self.facts.key_columns),
                files,
                standing,
                logged,
            )
            write_parquet(log.sample_file(logged.digest), sample.schema, [sample])
            writer.save(writer.commit(log, self.output, record), before, writer.owner_of(place))
        return details.summary

    def _settle(self, log: DecisionLog, standing: Standing, repeats: Repeats | None) -> Settled:
        if not self.run.decider.needs_whole_batch:
            return Settled()
        rows = self.source.rows - (int(repeats.rows.sum()) if repeats else 0)
        return self.run.decider.settle(_Drafts(self.parts, repeats), rows, (log, standing))

    def _check_undecided(self, tally: Tally) -> None:
        tolerated = self.run.config.checks.undecided
        if tally.undecided and tally.undecided / tally.rows > tolerated:
            commonest = sorted(tally.problems.items(), key=lambda item: -item[1])[:3]
            causes = "; ".join(f"in {rows:,}, {problem}" for problem, rows in commonest)
            raise DataError(
                f"{tally.undecided:,} of {tally.rows:,} rows in {self.source.location} cannot be decided "
                f"({causes}), and {100 * tolerated:g}% are tolerated. Nothing was written. "
                "Mend those rows, or raise `checks.undecided`."
            )

    def _logged(self, log: DecisionLog, record: OutputRecord) -> LoggedBatch:
        return LoggedBatch(
            place=str(self.output.location),
            store=str(log.folder.parent),
            digest=digest_of(record.model_dump_json().encode()),
            version=self.run.version.name,
            has_ids=bool(self.run.config.data.id),
            dry_run=self.run.dry_run,
            transient=self.run.dry_run and self.run.scheduled,
        )

    def _spending(self, tally: Tally, settlement: Settlement) -> Spending | None:
        if (budget := (config := self.run.config).budget) is None:
            return None
        return Spending(
            limit=budget.limit,
            per=config.capacity_per,
            spent=tally.of_budget,
            left=settlement.money_left,
            one_more_saves=settlement.money_price,
            only_limits=[name for name in budget.spend if name not in (config.capacity or {})],
        )

    def _record(
        self,
        receipts: list[Receipt],
        settlement: Settlement,
        standing: Standing,
        arrived: dict[str, ArrivedFile] | None,
    ) -> BatchRecord:
        decider, tally = self.run.decider, sum((each.tally for each in receipts), Tally())
        limits = {decider.costs.actions[action]: limit for action, limit in settlement.limits.items()}
        explored = Explored(rows=tally.explored, spent=tally.spent, budget=settlement.budget)
        priced = decider.model.has_probabilities
        constant = best_constant(tally.constant_costs, limits) if priced else None
        summary = BatchSummary(
            input=str(self.source.location),
            output=str(self.output.location),
            version=decider.version,
            rows=tally.rows,
            actions=dict.fromkeys(decider.costs.actions, 0) | tally.actions,
            undecided=tally.undecided,
            problems=tally.problems,
            unseen=tally.unseen,
            expected_cost=tally.expected_cost if priced else None,
            constant_action=constant,
            constant_cost=None if constant is None else tally.constant_costs[constant],
            capacity=limits,
            explored=explored if decider.exploration else None,
            warnings=self.warnings,
            budget=self._spending(tally, settlement),
            repeated=sum(
                int(standing.later(slice(p.first_row, p.first_row + p.source.rows)).sum()) for p in self.parts
            ),
        )
        return BatchRecord(
            name=self.run.config.name,
            version=decider.version,
            costs=decider.costs.dump(),
            capacity=decider.capacity,
            id_column=decider.layout.id_output,
            summary=summary,
            profile=sum((each.profile for each in receipts), Profile()),
            arrived={} if self.run.dry_run else arrived or {},
            fingerprints=[each.fingerprint for each in receipts if each.fingerprint],
            decided_at=datetime.now(UTC),
            snapshots=self.source.snapshots,
            histories=self.facts.histories.dump() if self.facts.histories else None,
        )


@dataclass(frozen=True)
class _Drafts:
    """The verdicts of a whole batch, read from its parts anew for each pass."""

    parts: tuple[Part, ...]
    repeats: Repeats | None

    def __iter__(self) -> Iterator[Verdicts]:
        return (verdicts for part in self.parts for verdicts in part.verdicts(self.repeats))


def _may_replace(there: OutputRecord, place: Location, dry_run: bool, overwrite: bool) -> bool:
    """Nothing rests on a dry run's output, so any run replaces it."""
    if dry_run and DRY_RUN not in there.job:
        raise ConfigError(f"A dry run never replaces the decisions in {place}. Give it another output.")
    return overwrite or DRY_RUN in there.job


def _is_rewritten(there: OutputRecord, job: dict[str, Any], source: Source, parts: list[Source]) -> bool:
    """Whether the output's input has been written again, byte for byte."""
    summary, known = there.details.get("summary", {}), there.details.get("fingerprints")
    alike = (summary.get("input"), summary.get("rows")) == (str(source.location), source.rows)
    return bool(known and alike and there.job["input"] != job["input"]) and all(
        theirs == fingerprint_of(part) for theirs, part in zip(known or (), parts, strict=False)
    )


def score_batch(
    run: ScoringRun,
    source: Source,
    to: Location,
    overwrite: bool = False,
    arrived: dict[str, ArrivedFile] | None = None,
) -> BatchSummary:
    """All the steps in this process."""
    with Batch.open(run, run.checked(source), to, overwrite) as batch:
        for part in batch.undecided_parts():
            part.decide()
        return batch.commit(arrived)
