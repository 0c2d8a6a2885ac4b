"""The log's rows, in Parquet files that never change and each fit in memory."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from leastcost.columns.identity import id_range
from leastcost.decision_log.schema import BATCH, DECISION, ID, IN_FORCE, LOCAL_TIME, TIME
from leastcost.errors import StoreError
from leastcost.io.location import Location, reaching
from leastcost.io.output import write_parquet

REMEDY = (
    "Restore the store's `log` folder, or delete it: it is then rebuilt from the outputs and their inputs."
)
# Small files are merged once there are more than so many.
SMALL_CELLS, MOST_SMALL = 1 << 19, 16
# The batch of the rows that are in no output, and of those that are not yet added.
NO_OUTPUT = 0


class LogFile(BaseModel, frozen=True):
    """What a search needs to pass a file over. A range of `ids` or `times` is None where all are null.

    `batches` counts, for each batch with rows here, its decisions that are not in force.
    """

    name: str
    rows: int
    small: bool
    ids: tuple[int, int] | None
    times: tuple[float, float] | None
    calendar: bool
    untimed: bool
    batches: dict[int, int]

    @classmethod
    def of(cls, table: pa.Table, name: str = "") -> Self:
        times, batches = table[TIME].drop_null().to_numpy(), {NO_OUTPUT: 0}
        if BATCH in table.column_names:
            idle = pc.and_not(table[DECISION].is_valid(), table[IN_FORCE]).to_numpy()
            distinct, owner = np.unique(table[BATCH].to_numpy(), return_inverse=True)
            batches = dict(zip(distinct.tolist(), np.bincount(owner, idle).astype(int).tolist(), strict=True))
        return cls(
            name=name,
            rows=len(table),
            small=len(table) * table.num_columns < SMALL_CELLS,
            ids=id_range(table[ID].to_numpy()),
            times=(times.min(), times.max()) if len(times) else None,
            calendar=table[LOCAL_TIME].null_count < len(table),
            untimed=table[TIME].null_count > 0,
            batches=batches,
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def may_share_rows(self, other: "LogFile") -> bool:
        return overlap(self.ids, other.ids) and (
            overlap(self.times, other.times) or (self.untimed and other.untimed)
        )


@dataclass(frozen=True)
class LogFiles:
    """A name starts with the file's owner. Until the log names it, only the owner's lock guards it."""

    folder: Location

    def write(self, table: pa.Table, owner: str) -> LogFile:
        name = f"{owner}-{uuid.uuid4().hex}.parquet"
        text = [field.name for field in table.schema if field.type == pa.string()]
        # Keys and probabilities do not compress, and trying would slow scoring down.
        options = {"use_dictionary": [*text, BATCH], "write_statistics": False, "compression": "none"}
        write_parquet(self.folder / name, table.schema, [table], **options)
        return LogFile.of(table, name)

    def read(self, file: LogFile, columns: Sequence[str] | None = None) -> pa.Table:
        """Those of the columns that it has."""
        table = _read_small(self.folder / file.name) if file.small else read(self.folder / file.name, columns)
        if BATCH not in table.column_names:
            # Workers write a batch's files before it has a number.
            table = table.append_column(BATCH, [np.full(file.rows, next(iter(file.batches)))])
        return table if columns is None else table.select([c for c in columns if c in table.column_names])

    def sweep(self, owners: Sequence[str], kept: Sequence[LogFile], also: Sequence[LogFile] = ()) -> None:
        """Deletes the files of these owners, and `also` those, but for the `kept`."""
        names, others = {file.name for file in kept}, {file.name for file in also}
        for file in self.folder.children():
            if file.name not in names and (file.name in others or file.name.partition("-")[0] in owners):
                file.delete()


def overlap(ours: tuple[float, float] | None, theirs: tuple[float, float] | None) -> bool:
    return bool(ours and theirs and ours[0] <= theirs[1] and theirs[0] <= ours[1])


def read(file: Location, columns: Sequence[str] | None = None) -> pa.Table:
    with reaching(file, "read"), file.fs.open_input_file(file.path) as stream:
        try:
            return pq.ParquetFile(stream, page_checksum_verification=True).read(columns, use_threads=False)
        except pa.ArrowInvalid as error:
            raise StoreError(f"{file} is damaged. {REMEDY}") from error


_read_small = lru_cache(maxsize=2 * MOST_SMALL + 8)(read)
