"""The row groups of a source, and what footers and Hive values say of them without a row being read."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns.schema import kind_of, plain_type
from leastcost.columns.times import read_times
from leastcost.errors import DataError
from leastcost.io.parquet import DataFile
from leastcost.io.source import Source, read_each

PIECE_ROWS = 1 << 20
ORDERED_KINDS = ("number", "boolean", "category", "date")


@dataclass(frozen=True, repr=False)
class RowGroups:
    """`places` has each group's file and its number there. `least` and `greatest` are null where unknown."""

    files: tuple[DataFile, ...]
    places: np.ndarray
    rows: np.ndarray
    least: pa.Table
    greatest: pa.Table

    @classmethod
    def of(cls, source: Source, schema: pa.Schema) -> Self:
        """With bounds for the columns of `schema`. The source must have rows."""
        files = tuple(file for file in source.files if file.rows)
        ordered = pa.schema(
            (field.name, plain_type(field.type) if kind_of(field.type) in ORDERED_KINDS else pa.null())
            for field in schema
        )
        local = files[0].location.is_local
        bounds = pa.concat_tables(read_each(lambda file: file.bounds(ordered), files, local))
        places = np.array([(i, group) for i, file in enumerate(files) for group in range(len(file.groups))])
        rows = np.concatenate([file.group_rows for file in files])
        return cls(files, places, rows, bounds[0::2], bounds[1::2])

    def time_bounds(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """The earliest and the latest time of each group, or NaN."""
        least, greatest = self.least[column], self.greatest[column]
        if kind_of(least.type) == "category":
            # Text need not sort as its times do, so only a group with one value is bounded.
            least = greatest = pc.if_else(pc.equal(least, greatest), least, None)
        # An unclear time is for the rows to refuse, since `where` may leave it out.
        with suppress(DataError):
            return read_times(least)[0], read_times(greatest)[0]
        return np.full(len(least), np.nan), np.full(len(least), np.nan)

    def pieces(self, chosen: np.ndarray) -> list[DataFile]:
        """The groups at these ascending positions, joined into runs that are read in one go."""
        pieces = []
        places = enumerate(self.places[chosen].tolist())
        for (i, _), run in groupby(places, lambda item: (item[1][0], item[1][1] - item[0])):
            file, groups = self.files[i], [group for _, (_, group) in run]
            rows = file.group_rows[groups[0] : groups[-1] + 1]
            pieces += replace(file, first_group=file.groups[groups[0]], group_rows=rows).split(PIECE_ROWS)
        return [piece for piece in pieces if piece.rows]


def between(source: Source, time: str, start: float, end: float = np.inf) -> Source:
    """The source without the row groups whose footers show that they lie outside these times."""
    if not source.rows:
        return source
    groups = RowGroups.of(source, source.select([time], "named under `data` in the config"))
    earliest, latest = groups.time_bounds(time)
    return replace(source, files=tuple(groups.pieces(np.flatnonzero(~(latest < start) & ~(earliest > end)))))
