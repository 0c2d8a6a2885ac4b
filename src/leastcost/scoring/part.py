"""A run of a batch's rows: the unit of work for a worker, and of resuming after a kill."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from leastcost.decision_log.files import LogFile, LogFiles
from leastcost.decision_log.schema import BATCH, IN_FORCE, Facts
from leastcost.decision_log.writer import owner_of
from leastcost.errors import DataError
from leastcost.io.location import Location
from leastcost.io.output import Output, write_parquet
from leastcost.io.source import Source
from leastcost.reference.profile import Profile
from leastcost.scoring.repeats import Repeats
from leastcost.scoring.run import ScoringRun
from leastcost.scoring.settlement import Settled
from leastcost.scoring.summary import Tally
from leastcost.scoring.verdicts import DRAFT, Verdicts

# What a draft puts before the name of an input column.
INPUT = "input "
REPEATING = re.compile(r"decision|model_version|problem|reason_[0-9]+")

Judged = tuple[Verdicts, pa.Table, pa.Table]
"""Some rows' verdicts, their facts for the log, and the rows."""


class Receipt(BaseModel, frozen=True):
    """Written after a part's decisions, so it says that they are finished.

    `files` are the part's rows for the log, or its drafts where rows depend on others. If it is `stale`,
    a commit that did not finish may have written the part again.
    """

    tally: Tally = Tally()
    profile: Profile = Profile()
    files: list[LogFile] = []
    fingerprint: str = ""
    stale: bool = False


@dataclass(frozen=True, repr=False)
class Part:
    """`profiled` is the share of its rows whose features are described for monitoring.

    Drafts have the rows' segments, so they lie in the store with the log, and never near the output.
    """

    run: ScoringRun
    output: Output
    log_files: LogFiles
    facts: Facts
    source: Source
    number: int
    first_row: int
    profiled: float

    def is_decided(self) -> bool:
        if not self._receipt.exists():
            return False
        written = [self.log_files.folder / file.name for file in self.receipt().files]
        written += [] if self.run.decider.needs_whole_batch else [self.output.part(self.number)]
        return all(file.exists() for file in written)

    def receipt(self) -> Receipt:
        return Receipt.model_validate_json(self._receipt.read_bytes())

    def decide(self) -> None:
        """Writes each row's action of least risk. Where rows depend on others, `finish` has the last word."""
        decider, sampler = self.run.decider, np.random.default_rng(self.number)
        unseen, profile = Tally(), Profile()

        def judged() -> Iterator[Judged]:
            nonlocal unseen, profile
            for verdicts, facts, rows in self._judged():
                unseen += Tally(unseen=decider.model.features.unseen(rows))
                profile += self._profile(rows, sampler)
                yield verdicts, facts, rows

        tally, files = (self._write_drafts if decider.needs_whole_batch else self._write)(judged())
        fingerprint = "" if self.run.scheduled else fingerprint_of(self.source)
        self._sign(Receipt(tally=tally + unseen, profile=profile, files=files, fingerprint=fingerprint))

    def verdicts(self, repeats: Repeats | None) -> Iterator[Verdicts]:
        """What `decide` found, less the rows that are repeated."""
        first_row = self.first_row
        for verdicts, _, _ in self._drafts():
            own = repeats and repeats.of(first_row, len(verdicts.actions))
            first_row += len(verdicts.actions)
            yield verdicts.without(own.rows) if own else verdicts

    def finish(self, settled: Settled, repeats: Repeats | None) -> Receipt:
        """Writes the part again, if the whole batch or the decisions in force have a say in it."""
        receipt = self.receipt()
        if self.run.decider.needs_whole_batch:
            tally, files = self._write(self._drafts(), settled, repeats)
        elif receipt.stale or (repeats and repeats.of(self.first_row, self.source.rows).rows.any()):
            self._sign(receipt.model_copy(update={"stale": True}))
            tally, files = self._write(self._judged(), None, repeats)
        else:
            return receipt
        tally += Tally(unseen=receipt.tally.unseen)
        return receipt.model_copy(update={"tally": tally, "files": files})

    def _judged(self) -> Iterator[Judged]:
        """At least one piece. Only a source without rows can lack a column."""
        decider, source = self.run.decider, self.source
        columns = list(dict.fromkeys([*decider.columns, *source.readable(self.facts.columns)]))
        types = dict(zip(source.schema.names, source.schema.types, strict=True))
        empty = pa.schema({name: types.get(name, pa.null()) for name in columns}).empty_table()
        tables = source.batches(columns) if source.rows else [empty]
        for rows in chain.from_iterable(map(decider.pieces, tables)):
            try:
                yield decider.judge(rows), self.facts.of(rows), rows
            except DataError as error:
                last = f" to {source.files[-1].location.name}" if len(source.files) > 1 else ""
                raise DataError(f"In {source.files[0].location}{last}: {error}") from error

    def _write(
        self, judged: Iterable[Judged], settled: Settled | None = None, repeats: Repeats | None = None
    ) -> tuple[Tally, list[LogFile]]:
        decider, tallies, files = self.run.decider, [], []

        def tables() -> Iterator[pa.Table]:
            first_row = self.first_row
            for verdicts, facts, rows in judged:
                own = repeats and repeats.of(first_row, len(facts))
                verdicts = verdicts.without(own.rows) if own else verdicts
                verdicts = settled.apply(verdicts, first_row) if settled else verdicts
                decisions, first_row = decider.tabulate(verdicts, rows), first_row + len(facts)
                decisions = own.fill(decisions) if own else decisions
                tallies.append(Tally.of(decisions, decider.costs.actions, verdicts))
                files.extend(self._log(decider.layout.logged(decisions, verdicts, facts)))
                yield decider.layout.whole(decisions, rows)

        first = next(pieces := tables())
        # Trying a dictionary on columns that never repeat would take longer than writing them.
        repeating = [name for name in first.column_names if REPEATING.fullmatch(name)]
        write_parquet(
            self.output.part(self.number), first.schema, chain([first], pieces), use_dictionary=repeating
        )
        return sum(tallies, Tally()), files

    def _write_drafts(self, judged: Iterable[Judged]) -> tuple[Tally, list[LogFile]]:
        tally, files = Tally(), []
        for verdicts, facts, rows in judged:
            columns = dict(zip(facts.column_names, facts.columns, strict=True)) | verdicts.draft()
            columns |= {INPUT + name: rows[name] for name in self._carried}
            columns[IN_FORCE] = verdicts.actions >= 0
            tally += Tally.of_problems(verdicts.problems)
            files.append(self.log_files.write(pa.table(columns), owner_of(self.output.location)))
        return tally, files

    def _drafts(self) -> Iterator[Judged]:
        for table in map(self.log_files.read, self.receipt().files):
            ours = [name for name in table.column_names if name.startswith((DRAFT, INPUT))]
            rows = pa.table({name: table[INPUT + name] for name in self._carried})
            yield Verdicts.from_draft(table), table.drop_columns([*ours, "problem", IN_FORCE, BATCH]), rows

    def _log(self, table: pa.Table) -> list[LogFile]:
        return [self.log_files.write(table, owner_of(self.output.location))] if len(table) else []

    @property
    def _carried(self) -> list[str]:
        """The input columns that `finish` needs."""
        decider = self.run.decider
        return list(dict.fromkeys([*decider.layout.copied, *(decider.inputs if decider.explainer else ())]))

    @property
    def _receipt(self) -> Location:
        return self.output.scratch / f"receipt-{self.number}.json"

    def _sign(self, receipt: Receipt) -> None:
        self._receipt.write_bytes(receipt.model_dump_json().encode())

    def _profile(self, rows: pa.Table, sampler: np.random.Generator) -> Profile:
        reference = self.run.reference
        chosen = sampler.choice(len(rows), sampler.binomial(len(rows), self.profiled), replace=False)
        if reference is None or not len(chosen):
            return Profile()
        return reference.profile(self.run.decider.model, rows.take(np.sort(chosen)))


def fingerprint_of(part: Source) -> str:
    """Of the files that begin in this part, so that each is read once."""
    return replace(part, files=tuple(file for file in part.files if not file.first_group)).fingerprint()
