"""A run of a batch's rows: the unit of work for a worker, and of resuming after a kill."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from leastcost.errors import DataError
from leastcost.io.location import Location
from leastcost.io.output import Output, write_parquet
from leastcost.io.source import Source
from leastcost.reference.profile import Profile
from leastcost.scoring.run import ScoringRun
from leastcost.scoring.settlement import Settlement
from leastcost.scoring.summary import Tally
from leastcost.scoring.verdicts import Verdicts

# What a draft puts before the name of an input column.
INPUT = "input "
REPEATING = re.compile(r"decision|model_version|problem|reason_[0-9]+")


class Receipt(BaseModel, frozen=True):
    """Written after a part's decisions, so it says that they are finished."""

    tally: Tally = Tally()
    profile: Profile = Profile()

    def __add__(self, other: "Receipt") -> "Receipt":
        return Receipt(tally=self.tally + other.tally, profile=self.profile + other.profile)


@dataclass(frozen=True, repr=False)
class Part:
    """`profiled` is the share of its rows whose features are described for monitoring."""

    scorer: ScoringRun
    output: Output
    source: Source
    number: int
    first_row: int
    profiled: float

    def is_decided(self) -> bool:
        return self._receipt.exists() and self._decisions.exists()

    def receipt(self) -> Receipt:
        return Receipt.model_validate_json(self._receipt.read_bytes())

    def decide(self) -> None:
        """Writes each row's action of least risk. Where rows depend on others, `settle` has the last word."""
        decider, receipts = self.scorer.decider, []
        sampler = np.random.default_rng(self.number)

        def tables() -> Iterator[pa.Table]:
            for rows in self._pieces(self.source, decider.columns):
                try:
                    verdicts = decider.judge(rows)
                    tally = self._tally(verdicts, decider.model.features.unseen(rows))
                except DataError as error:
                    raise DataError(f"In {self._files}: {error}") from error
                receipts.append(Receipt(tally=tally, profile=self._profile(rows, sampler)))
                yield (
                    self._draft(verdicts, rows) if decider.needs_whole_batch else self._final(verdicts, rows)
                )

        _write(self._decisions, tables())
        self._receipt.write_bytes(sum(receipts, Receipt()).model_dump_json().encode())

    def verdicts(self) -> Iterator[Verdicts]:
        """What `decide` found."""
        return (Verdicts.from_draft(table) for table in self._drafts(with_inputs=False))

    def settle(self, settlement: Settlement) -> Tally:
        """Writes the part again, as the whole batch has settled it."""
        tallies = []

        def tables() -> Iterator[pa.Table]:
            first_row = self.first_row
            for table in self._drafts(with_inputs=True):
                verdicts = settlement.apply(Verdicts.from_draft(table), first_row)
                first_row += len(table)
                tallies.append(self._tally(verdicts, {}))
                yield self._final(verdicts, pa.table({name: table[INPUT + name] for name in self._carried}))

        _write(self.output.part(self.number), tables())
        return sum(tallies, Tally(unseen=self.receipt().tally.unseen))

    def _final(self, verdicts: Verdicts, rows: pa.Table) -> pa.Table:
        decider = self.scorer.decider
        return decider.layout.whole(decider.tabulate(verdicts, rows), rows)

    def _draft(self, verdicts: Verdicts, rows: pa.Table) -> pa.Table:
        return pa.table(verdicts.draft() | {INPUT + name: rows[name] for name in self._carried})

    def _drafts(self, with_inputs: bool) -> Iterator[pa.Table]:
        source = Source.open(self._decisions)
        names = [name for name in source.schema.names if with_inputs or not name.startswith(INPUT)]
        return self._pieces(source, names)

    @property
    def _carried(self) -> list[str]:
        """The input columns that `settle` needs."""
        decider = self.scorer.decider
        return list(dict.fromkeys([*decider.layout.copied, *(decider.inputs if decider.explainer else ())]))

    @property
    def _decisions(self) -> Location:
        if self.scorer.decider.needs_whole_batch:
            return self.output.scratch / f"verdicts-{self.number}.parquet"
        return self.output.part(self.number)

    @property
    def _receipt(self) -> Location:
        return self.output.scratch / f"receipt-{self.number}.json"

    @property
    def _files(self) -> str:
        files = self.source.files
        return str(files[0].location) + (f" to {files[-1].location.name}" if len(files) > 1 else "")

    def _pieces(self, source: Source, columns: list[str]) -> Iterator[pa.Table]:
        """At least one. Only a source without rows can lack a column."""
        if not source.rows:
            types = dict(zip(source.schema.names, source.schema.types, strict=True))
            yield pa.schema({name: types.get(name, pa.null()) for name in columns}).empty_table()
            return
        for table in source.batches(columns):
            yield from self.scorer.decider.pieces(table)

    def _tally(self, verdicts: Verdicts, unseen: dict[str, int]) -> Tally:
        names, decided = self.scorer.decider.costs.actions, verdicts.actions >= 0
        counts = np.bincount(verdicts.actions + 1, minlength=len(names) + 1)[1:]
        causes = pc.value_counts(verdicts.problems.drop_null()).to_pylist()
        tally = Tally(
            rows=len(decided),
            actions=dict(zip(names, counts.tolist(), strict=True)),
            problems={cause["values"]: cause["counts"] for cause in causes},
            unseen=unseen,
        )
        if verdicts.risks is None:
            return tally
        constant = verdicts.risks.sum(axis=0, where=decided[:, None])
        money = {
            "expected_cost": float(verdicts.expected.sum(where=decided)),
            "constant_costs": dict(zip(names, constant.tolist(), strict=True)),
        }
        if chosen := verdicts.choices:
            money |= {"explored": int(chosen.explored.sum()), "spent": float(chosen.spent.sum())}
        return tally.model_copy(update=money)

    def _profile(self, rows: pa.Table, sampler: np.random.Generator) -> Profile:
        reference = self.scorer.reference
        chosen = sampler.choice(len(rows), sampler.binomial(len(rows), self.profiled), replace=False)
        if reference is None or not len(chosen):
            return Profile()
        return reference.profile(self.scorer.decider.model, rows.take(np.sort(chosen)))


def _write(file: Location, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    # Trying a dictionary on columns that never repeat would take longer than writing them.
    repeating = [name for name in first.column_names if REPEATING.fullmatch(name)]
    write_parquet(file, first.schema, chain([first], tables), use_dictionary=repeating)
