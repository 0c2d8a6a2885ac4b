"""An output that the log lacks: its rows' facts are sought in its input, by id."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import numpy as np
import pyarrow as pa

from leastcost.columns.identity import NULL_KEY, id_keys
from leastcost.columns.times import describe_time, periods_of
from leastcost.costs.table import CostTable
from leastcost.decision_log import schema, writer
from leastcost.decision_log.files import LogFile
from leastcost.decision_log.outputs import DRY_RUN, BatchRecord, check_ours, digest_of, open_output, stamp_of
from leastcost.decision_log.reader import DecisionLog, LoggedBatch
from leastcost.decision_log.schema import KEY, LOCAL_TIME, OVERRIDDEN, Facts, matrix, nullable, numbers
from leastcost.decision_log.standing import NewBatch, Standing
from leastcost.decision_log.upgrade.costs import as_decided
from leastcost.errors import DataError, LeastcostError
from leastcost.io.location import Location
from leastcost.io.output import RECORD
from leastcost.io.source import Source
from leastcost.query.database import Columns, database, numbered
from leastcost.reference.profile import Profile
from leastcost.store.versions import Store

SQL_TYPES = {"uint64": "ubigint", "double": "double", "string": "varchar", "bool": "boolean"}
# Archives keep the times of files to this many nanoseconds.
TIME_SLACK = 2 * 10**9


@dataclass(frozen=True)
class OldOutput:
    location: Location
    record: BatchRecord
    job: dict[str, Any]
    period_prices: dict[str, dict[str, float]]
    batch: LoggedBatch
    written: int

    @classmethod
    def open(cls, log: DecisionLog, location: Location, of_any_model: bool = False) -> Self:
        output, record = open_output(location)
        store, info = Store.of(log.config), (location / RECORD).info()
        if not of_any_model:
            check_ours(store, location, output)
        batch = LoggedBatch(
            place=str(location.resolved()),
            store=str(store.location),
            digest=digest_of((location / RECORD).read_bytes()),
            stamp=stamp_of(info),
            version=record.version,
            has_ids=bool(record.id_column),
            dry_run=DRY_RUN in output.job,
        )
        light = record.model_copy(update={"profile": Profile()})
        return cls(location, light, output.job, output.details.get("period_prices", {}), batch, info.mtime_ns)

    def input(self, log: DecisionLog) -> Location:
        """Where its rows are now. They may have moved with the output, or been renamed since they arrived."""
        summary, score = self.record.summary, log.config.score
        input = log.locate(summary.input, str(log.folder.parent))
        if input.is_local and self.location.is_local and "://" not in summary.output:
            moved = Location.of(
                f"{self.location.resolved()}/{os.path.relpath(summary.input, summary.output)}"
            )
            input = moved if moved.exists() else input
        files = {(input / name if input.is_folder() else input): f for name, f in self.record.arrived.items()}
        lost = any(not place.exists() or place.info().size != file.size for place, file in files.items())
        return Location.of(score.input) if score and lost else input

    def decisions(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Without the columns that were copied, and with the keys of its ids."""
        source, id_column = Source.open(self.location), self.record.id_column
        ours = [name for name in source.schema.names if name != id_column]
        for table in source.batches():
            ids = id_keys(table[id_column]) if id_column else np.full(len(table), NULL_KEY, np.uint64)
            yield table.select(ours[: len(ours) - len(self._kept)]), ids

    @property
    def _kept(self) -> set[str]:
        return set(self.job.get("columns", {}).get("keep", ())) - {self.job["id column"]}

    def was_overridden(self, log: DecisionLog) -> bool:
        """Whether a constant was neither as its version was trained nor as the config has it now."""
        known = [log.config.constants]
        with suppress(LeastcostError):
            known.append(Store.of(log.config).find(self.record.version).manifest.config["constants"])
        used = self.record.costs["constants"].items()
        return len(known) > 1 and all(not used <= constants.items() for constants in known)

    def prices(self, local_times: np.ndarray) -> dict[str, np.ndarray]:
        limits = self.record.summary.capacity
        prices = {name: np.full(len(local_times), limit.one_more_saves) for name, limit in limits.items()}
        if len(self.period_prices) > 1:
            starts = periods_of(local_times, self.job["capacity_per"][0])[0]
            for start in np.unique(starts[~np.isnan(starts)]):
                for name, price in self.period_prices.get(describe_time(start, True), {}).items():
                    prices[name][starts == start] = price
        return {schema.PRICE.format(name): each for name, each in prices.items()}


def adopt(log: DecisionLog, outputs: Sequence[OldOutput]) -> DecisionLog:
    """The log with these outputs, in the order in which they were decided."""
    known = {batch.digest for batch in log.head.batches.values()}
    if outputs and not log.head.key_columns:
        with suppress(LeastcostError):
            # The model itself may not load under today's libraries.
            reference = Store.of(log.config).find().reference()
            columns = [
                *(each.column for each in reference.features),
                *CostTable.load(reference.costs).columns,
            ]
            log = log.changed(key_columns=tuple(dict.fromkeys(columns)))
    new = {each.batch.digest: each for each in outputs if each.batch.digest not in known}
    inputs = {digest: each.input(log) for digest, each in new.items()}

    def setting(output: OldOutput) -> str:
        return f"{inputs[output.batch.digest]} {output.job['id column']} {output.record.costs}"

    files: dict[str, list[LogFile]] = {digest: [] for digest in new}
    # All the outputs of a table have one input, which is read once.
    for _, alike in groupby(sorted(new.values(), key=setting), setting):
        for output, table in _rebuilt(log, group := list(alike), inputs[group[0].batch.digest]):
            files[output.batch.digest].append(log.files.write(table, writer.LOG))
    for output in sorted(new.values(), key=lambda each: (each.written, each.batch.place)):
        _rename_monitoring_record(log, output)
        own = files[output.batch.digest]
        standing = Standing.find(log, NewBatch.written(log, own, overridden=output.was_overridden(log)))
        log = writer.add(log, own, standing, output.batch)
    return log


def _rename_monitoring_record(log: DecisionLog, output: OldOutput) -> None:
    """Format 1 named it for the output's path too."""
    folder, content = log.folder.parent / "monitored", (output.location / RECORD).read_bytes()
    old, new = (
        folder / f"{digest_of(start + content)}.json" for start in (output.location.path.encode(), b"")
    )
    if old.exists() and not new.exists():
        new.write_bytes(old.read_bytes())


def _rebuilt(
    log: DecisionLog, outputs: list[OldOutput], input: Location
) -> Iterator[tuple[OldOutput, pa.Table]]:
    """The nth row with an id in an output is taken for the nth with that id in the input."""
    first, costs = outputs[0], CostTable.load(outputs[0].record.costs)
    facts = Facts(
        log.config.data.model_copy(update={"id": first.job["id column"]}), costs, log.head.key_columns
    )
    sources = [source for place in (input, first.location) if (source := _open(place, facts))]
    source = sources[0] if sources else None
    columns = source.readable(facts.columns) if source else []
    fields = facts.of(next(source.batches(columns)) if source else pa.table({})).schema

    def given() -> Iterator[Columns]:
        for table in map(facts.of, source.batches(columns) if source else ()):
            yield (
                pa.concat_tables([fields.empty_table(), table], promote_options="default")
                .select(fields.names)
                .columns
            )

    with database(log.config) as db:
        types = ", ".join(f"c{at} {SQL_TYPES[str(field.type)]}" for at, field in enumerate(fields))
        db.load(f"input(place bigint, {types})", numbered(given()))
        wanted = (
            [np.full(len(ids), at), ids] for at, each in enumerate(outputs) for _, ids in each.decisions()
        )
        sizes = db.load("output(row bigint, number bigint, c0 ubigint)", numbered(wanted))
        db.make("given", "select *, row_number() over (partition by c0 order by place) nth from input")
        db.make(
            "wanted", "select *, row_number() over (partition by number, c0 order by row) nth from output"
        )
        db.make("found", "from wanted left join given using (c0, nth)")
        found = db.pieces("select columns('^c[0-9]+$') from found order by row", sizes)
        for output in outputs:
            unchanged, overridden = bool(source and _is_unchanged(source, output)), output.was_overridden(log)
            for (decisions, _), piece in zip(output.decisions(), found, strict=False):
                known = dict(zip(fields.names, piece.columns, strict=True))
                # Rows that may be others than were decided must not pass for repeats of each other.
                known[KEY] = known[KEY].fill_null(NULL_KEY).to_numpy() * unchanged
                known[OVERRIDDEN] = np.full(len(piece), overridden)
                known |= output.prices(numbers(pa.table(known), LOCAL_TIME))
                values = matrix(pa.table(known), schema.FORMULA, range(len(costs.formulas)))
                p, risks = (
                    matrix(decisions, "p_{}", costs.classes),
                    matrix(decisions, "cost_{}", costs.actions),
                )
                for at, each in enumerate(as_decided(costs, values, p, risks).T):
                    known[schema.FORMULA.format(at)] = nullable(each)
                yield output, schema.logged(decisions, pa.table(known))


def _open(place: Location, facts: Facts) -> Source | None:
    """An output stands in for an input that is gone, with the columns that it kept."""
    with suppress(DataError):
        source = Source.open(place)
        if (
            source.rows
            and source.readable(facts.columns)
            and facts.data.id in (None, *source.readable(facts.columns))
        ):
            return source
    return None


def _is_unchanged(source: Source, output: OldOutput) -> bool:
    """A table's rows are known by their ids alone."""
    older = all(file.mtime <= output.written + TIME_SLACK for file in source.files)
    return source.location != output.location and bool(source.snapshots or older)
