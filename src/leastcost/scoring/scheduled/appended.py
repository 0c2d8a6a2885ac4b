"""Scheduled scoring of a table: the rows of its newest snapshot that no output has decided.

Only files that were not seen before are read. Their ids are held against the decided ones, since a
compaction, delete, merge or retried append writes old rows into new files.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel

from leastcost.columns.identity import row_keys
from leastcost.config import Config
from leastcost.errors import ConfigError, DataError
from leastcost.io.location import Location
from leastcost.io.output import RECORD, SUCCESS, discard_interrupted
from leastcost.io.parquet import DataFile
from leastcost.io.records import FORMAT, read_record
from leastcost.io.source import Source, open_snapshot, read_each, unify
from leastcost.io.tables.snapshot import Snapshot
from leastcost.labels.history import History
from leastcost.query.kept import KeptRows
from leastcost.query.lookup import NULL_KEY, IdSlice
from leastcost.query.row_groups import PIECE_ROWS
from leastcost.scoring.batch import BatchRecord

SEEN = ".table.json"
PREFIX = "snapshot-"


class Seen(BaseModel, frozen=True):
    """Every row of these `files` is decided in one of these `outputs`. It only saves work."""

    format: int = FORMAT
    files: frozenset[str] = frozenset()
    outputs: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Appended:
    """`rows` are to be decided in `output`, and None if there are none. `decided` files need no work."""

    rows: Source | None
    output: Location
    decided: int
    seen: Seen

    @classmethod
    def find(cls, config: Config, table: Location, snapshot: Snapshot, folder: Location) -> Self:
        """Call it while `watching`."""
        if not (id_column := config.data.id):
            raise ConfigError(
                f"Rows of the table {table} are known by id once it is compacted. Set `data.id`."
            )
        outputs, live = _outputs(folder), {file.path for file in snapshot.files}
        seen = read_record(folder / SEEN, Seen, "Delete it.") if (folder / SEEN).exists() else Seen()
        seen = seen if seen.outputs <= outputs else Seen()
        files = open_snapshot(snapshot, [file for file in snapshot.files if file.path not in seen.files])
        rows = Source(table, files, *unify(files), {str(table): snapshot.id})
        if rows.rows:
            rows.require([id_column], "the id")
        if rows.rows and outputs:
            rows = _undecided(rows, id_column, [folder / name for name in outputs], config.memory_budget)
        name = PREFIX + snapshot.id
        while name in outputs:
            name += "~"
        now = Seen(files=frozenset(live), outputs=outputs | {name} if rows.rows else outputs)
        return cls(rows if rows.rows else None, folder / name, len(live) - len(rows.files), now)

    def remember(self) -> None:
        """Once the rows are decided."""
        (self.output.parent / SEEN).write_bytes(self.seen.model_dump_json().encode())


def _outputs(folder: Location) -> frozenset[str]:
    children = folder.children()
    others = (each for each in children if not each.name.startswith((PREFIX, ".", "_")))
    if other := next(others, None):
        raise ConfigError(f"{other} is not from this table. Give `score.output` a folder of its own.")
    found = set()
    for output in (each for each in children if each.name.startswith(PREFIX)):
        if (output / SUCCESS).exists():
            found.add(output.name)
        elif (output / RECORD).exists():
            discard_interrupted(output)
    return frozenset(found)


def _undecided(rows: Source, id_column: str, outputs: Sequence[Location], memory: int) -> Source:
    pieces = [piece for file in rows.files if file.rows for piece in file.split(PIECE_ROWS)]
    kept = [KeptRows.of(piece, np.ones(piece.rows, bool)) for piece in pieces]

    def keys(piece: DataFile) -> np.ndarray:
        found = np.concatenate(
            [row_keys(table, id_column) for table in piece.batches(rows.select([id_column]))]
        )
        if (found == NULL_KEY).any():
            raise DataError(
                f"{id_column!r} is null in rows of {rows.location}, so none can tell if they are new."
            )
        return found

    for ids in IdSlice.enough_for(rows.rows, memory):
        wanted = np.unique(np.concatenate([own[ids.holds(own)] for own in map(keys, pieces)]))
        decided = _are_decided(wanted, outputs)
        kept = [
            KeptRows.of(each.file, each.codes() * ~np.isin(keys(each.file), wanted[decided])) for each in kept
        ]
    kept = [each for each in kept if each.rows]
    used = {each.file.location for each in kept}
    files = tuple(file for file in rows.files if file.location in used)
    return History(rows.location, files, rows.schema, rows.conflicts, rows.snapshots, tuple(kept))


def _are_decided(keys: np.ndarray, outputs: Sequence[Location]) -> np.ndarray:
    """`keys` are sorted."""
    decided = np.zeros(len(keys), bool)

    def mark(output: Location) -> None:
        column = str(record.id_column) if (record := BatchRecord.read(output)) else ""
        for table in Source.open(output).batches([column]):
            own = row_keys(table, column)
            places = np.searchsorted(keys, own).clip(max=len(keys) - 1)
            decided[places[keys[places] == own]] = True

    read_each(mark, outputs if len(keys) else (), outputs[0].is_local)
    return decided
