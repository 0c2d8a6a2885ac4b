"""Scheduled scoring of a table: the rows of its newest snapshot whose ids no output has decided.

Only files that were not read before are. Their ids are held against the log's, since a compaction,
delete, merge or retried append writes old rows into new files.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from leastcost.columns.identity import NULL_KEY, id_keys, id_range
from leastcost.decision_log.access import Found, find_batches
from leastcost.decision_log.files import overlap
from leastcost.decision_log.schema import BATCH, DECISION, ID
from leastcost.errors import ConfigError, DataError
from leastcost.io.location import Location
from leastcost.io.output import RECORD, discard_interrupted
from leastcost.io.parquet import DataFile
from leastcost.io.records import FORMAT, read_record
from leastcost.io.source import Source, open_snapshot, unify
from leastcost.io.tables.snapshot import Snapshot
from leastcost.labels.source import LabelledSource
from leastcost.query.database import Columns, database, numbered
from leastcost.query.kept import KeptRows
from leastcost.query.row_groups import PIECE_ROWS
from leastcost.query.side_tables import SideJoin, join_tables
from leastcost.scoring.run import ScoringRun

PROGRESS = ".table.json"
PREFIX = "snapshot-"


class Progress(BaseModel, frozen=True):
    """Every row of these `files` is in one of these `outputs`. It only saves work."""

    format: int = FORMAT
    files: frozenset[str] = frozenset()
    outputs: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Appended:
    """`rows` are to be decided in `output`, and None if there are none. `decided` files need no work."""

    rows: Source | None
    output: Location
    decided: int
    progress: Progress

    @classmethod
    def find(cls, run: ScoringRun, table: Location, snapshot: Snapshot, folder: Location) -> Self:
        """Call it in a `sole_run`."""
        if not run.config.data.id:
            raise ConfigError(
                f"Rows of the table {table} are known by id once it is compacted. Set `data.id`."
            )
        found, live = _outputs(run, folder), frozenset(map(snapshot.key, snapshot.files))
        outputs, file = frozenset(output.name for output in found.outputs), folder / PROGRESS
        before = read_record(file, Progress, "Delete it.") if file.exists() else Progress()
        read = before.files if before.outputs <= outputs else ()
        files = open_snapshot(snapshot, [file for file in snapshot.files if snapshot.key(file) not in read])
        rows = Source(table, files, *unify(files), {str(table): snapshot.id}).read_as(
            run.config.data.declared
        )
        rows = _undecided(run, rows, found) if rows.rows else rows
        name = PREFIX + snapshot.id
        while name in outputs:
            name += "~"
        now = Progress(files=live, outputs=outputs | {name} if rows.rows else outputs)
        return cls(rows if rows.rows else None, folder / name, len(live) - len(rows.files), now)

    def remember(self) -> None:
        """Once the rows are decided. After a dry run, this is void as soon as its output is cleared."""
        (self.output.parent / PROGRESS).write_bytes(self.progress.model_dump_json().encode())


def _outputs(run: ScoringRun, folder: Location) -> Found:
    children = [each for each in folder.children() if not each.name.startswith((".", "_"))]
    if other := next((each for each in children if not each.name.startswith(PREFIX)), None):
        raise ConfigError(f"{other} is not from this table. Give `score.output` a folder of its own.")
    found = find_batches(run.config, folder, of_any_model=True)
    for fault in found.refused.values():
        raise fault
    for output in (each for each in children if each not in found.outputs and (each / RECORD).exists()):
        discard_interrupted(output)
    return found


def _undecided(run: ScoringRun, rows: Source, found: Found) -> Source:
    """Of an id's rows, the newest. One that had a `problem` is taken once it has none."""
    id_column, log, decider = str(run.config.data.id), found.log, run.decider
    rows.require([id_column], "the id")
    pieces = [piece for file in rows.files if file.rows for piece in file.split(PIECE_ROWS)]
    ranges: list[int] = []

    def ids(piece: DataFile) -> Columns:
        keys = np.concatenate(
            [id_keys(table[id_column], id_column) for table in piece.batches(rows.select([id_column]))]
        )
        if (keys == NULL_KEY).any():
            raise DataError(
                f"{id_column!r} is null in rows of {rows.location}, so none can tell if they are new."
            )
        ranges.extend(id_range(keys) or ())
        return [keys]

    def logged() -> Iterator[Columns]:
        numbers = {batch.number for batch in found.outputs.values()}
        files = [file for file in log.files_of(numbers) if overlap(file.ids, (min(ranges), max(ranges)))]
        for table in log.tables(files, [ID, BATCH, DECISION]):
            table = table.filter(np.isin(table[BATCH], [*numbers]))
            yield [table[ID], table[DECISION].is_valid()]

    def wanted(piece: DataFile, standing: pa.Table) -> np.ndarray:
        new, failed = (column.to_numpy() for column in standing.columns)
        if not failed.any():
            return new
        run.checked(rows)
        with TemporaryDirectory() as scratch:
            own = join_tables(
                replace(rows, files=(piece,)), SideJoin.open_all(run.config.data), Location.of(scratch)
            )
            tables = own.batches(
                name for name in decider.columns if name not in decider.model.features.derived
            )
            mended = [decider.can_decide(each) for table in tables for each in decider.pieces(table)]
        return new | (failed & np.concatenate(mended))

    with database(run.config) as db:
        sizes = db.load("new(row bigint, id ubigint)", numbered(map(ids, pieces)))
        db.load("logged(id ubigint, decided boolean)", logged())
        db.make("newest", "select id, max(row) as row from new group by id")
        db.make(
            "tried", "select id, bool_or(decided) decided from logged semi join newest using (id) group by id"
        )
        db.make("open", "from newest left join tried using (id) where decided is not true")
        db.make(
            "found", "select row, open.id is not null wanted, decided from new left join open using (row)"
        )
        query = "select wanted and decided is null, decided is false from found order by row"
        standings = zip(pieces, db.pieces(query, sizes), strict=True)
        kept = [
            each for each in (KeptRows.of(piece, wanted(piece, own)) for piece, own in standings) if each.rows
        ]
    used = {each.file.location for each in kept}
    files = tuple(file for file in rows.files if file.location in used)
    return LabelledSource(rows.location, files, rows.schema, rows.conflicts, rows.snapshots, tuple(kept))
