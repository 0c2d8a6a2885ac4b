"""Columns that were worked out for a source, kept in a scratch file and read as if they were its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import accumulate, chain
from typing import TypeVar

import numpy as np
import pyarrow as pa

from leastcost.io.location import Location
from leastcost.io.output import write_parquet
from leastcost.io.parquet import DataFile, RowStream
from leastcost.io.source import Source, open_footers

Rows = TypeVar("Rows", bound=Source)


@dataclass(frozen=True)
class Addition:
    """`starts` has, for each row group of the user's file, its first row's place in the scratch `file`."""

    file: DataFile
    starts: dict[int, int]

    def rows(self, of: DataFile, schema: pa.Schema) -> RowStream:
        start, ends = self.starts[of.first_group], np.cumsum(self.file.group_rows)
        first, last = np.searchsorted(ends, [start, start + of.rows - 1], "right").tolist()
        piece = replace(self.file, first_group=first, group_rows=self.file.group_rows[first : last + 1])
        stream = RowStream(piece.batches(schema), schema)
        stream.take(start - sum(self.file.group_rows[:first]))
        return stream


@dataclass(frozen=True, slots=True)
class JoinedFile(DataFile):
    """Its `schema` has the columns of the `additions` too."""

    additions: tuple[Addition, ...] = ()

    def batches(self, schema: pa.Schema) -> Iterator[pa.Table]:
        parts = [(each, pa.schema(f for f in schema if each.file.has(f.name))) for each in self.additions]
        streams = [each.rows(self, own) for each, own in parts if own and self.rows]
        stored = pa.schema(field for field in schema if not self._is_added(field.name))
        for table in DataFile.batches(self, stored or pa.schema([self.schema.field(0)])):
            tables = [table, *(stream.take(len(table)) for stream in streams)]
            columns = {name: each[name] for each in tables for name in each.column_names}
            yield pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)

    def _has_statistics(self, column: str) -> bool:
        return DataFile._has_statistics(self, column) and not self._is_added(column)

    def _is_added(self, column: str) -> bool:
        return any(each.file.has(column) for each in self.additions)


def joined(source: Rows, tables: Iterable[pa.Table], to: Location) -> Rows:
    """The source with the columns of `tables`, which have a row for each row of its files, at least one."""
    first = next(tables := iter(tables))
    text = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    options = {"use_dictionary": text, "write_statistics": False, "compression": "none"}
    write_parquet(to, first.schema, chain([first], tables), **options)
    (scratch,), starts = open_footers([(to, None, ())]), accumulate((f.rows for f in source.files), initial=0)
    schemas: dict[int, pa.Schema] = {}

    def widened(file: DataFile, start: int) -> JoinedFile:
        if id(file.schema) not in schemas:
            schemas[id(file.schema)] = pa.schema([*file.schema, *first.schema])
        added = Addition(
            scratch, dict(zip(file.groups, accumulate(file.group_rows, initial=start), strict=False))
        )
        own = {field.name: getattr(file, field.name) for field in fields(file)}
        own |= {"schema": schemas[id(file.schema)], "additions": (*own.get("additions", ()), added)}
        return JoinedFile(**own)

    return source.with_files(
        tuple(map(widened, source.files, starts)), pa.schema([*source.schema, *first.schema])
    )
