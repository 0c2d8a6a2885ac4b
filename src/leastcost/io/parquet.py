"""One Parquet file: its footer, and its rows as a stream."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileInfo

from leastcost.columns.declared import Declared
from leastcost.columns.schema import convert, kind_of, plain_type
from leastcost.errors import DataError
from leastcost.io.clouds import is_cloud_fault
from leastcost.io.files import Partition
from leastcost.io.location import Location, reaching, redact

MAGIC = b"PAR1"
BATCH_ROWS = 1 << 17
BATCH_BYTES = 32 << 20
BLOCK_BYTES = 4 << 20

NOTHING_DECLARED = Declared()
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


@dataclass(frozen=True, slots=True)
class DataFile:
    """A file as it was when it was listed, or a run of its row groups that starts at `first_group`.

    `schema` is what the file stores, `partition` its Hive values, `mtime` is in nanoseconds
    and `footer` is a hash. In a table, `renamed` pairs a column's name with the one that it is stored under,
    and `declared` is the table's schema. `meant` is what the config says of its columns. Where a table has
    deleted some rows, `live` has each group's stored rows and a bit for each, and `group_rows` count the
    rest.
    """

    location: Location
    size: int
    mtime: int
    footer: str
    schema: pa.Schema
    partition: Partition
    group_rows: tuple[int, ...]
    first_group: int = 0
    renamed: tuple[tuple[str, str], ...] = ()
    declared: pa.Schema | None = None
    meant: Declared = NOTHING_DECLARED
    live: tuple[tuple[int, bytes], ...] = ()

    @classmethod
    def open(
        cls, location: Location, info: FileInfo, partition: Partition, schemas: dict[bytes, pa.Schema]
    ) -> "DataFile":
        """Reads the footer only. Files with equal schemas share one, through `schemas`."""
        with reaching(location, "read"), location.fs.open_input_file(location.path) as stream:
            footer = _read_footer(stream, location)
        with _decoding(location):
            parquet = _parquet(pa.BufferReader(footer))
            schema, metadata = parquet.schema_arrow.remove_metadata(), parquet.metadata
            group_rows = tuple(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))
            key = schema.serialize().to_pybytes()
            if key not in schemas:
                schemas[key] = pa.schema([each for each in schema if not _PANDAS_INDEX.fullmatch(each.name)])
        mtime = _mtime(location, info)
        return cls(location, info.size, mtime, _digest(footer), schemas[key], partition, group_rows)

    @property
    def rows(self) -> int:
        return sum(self.group_rows)

    @property
    def groups(self) -> range:
        return range(self.first_group, self.first_group + len(self.group_rows))

    def without(self, deleted: np.ndarray) -> "DataFile":
        """Of a whole file, and the positions of some rows in it."""
        live = np.ones(self.rows, bool)
        live[deleted] = False
        groups = np.split(live, np.cumsum(self.group_rows)[:-1])
        packed = tuple((len(each), np.packbits(each).tobytes()) for each in groups)
        return replace(self, group_rows=tuple(int(each.sum()) for each in groups), live=packed)

    def has(self, column: str) -> bool:
        return column in dict(self.partition) or bool(self.schema.get_all_field_indices(column))

    def split(self, rows: int) -> list["DataFile"]:
        """Runs of whole row groups, each of at most `rows` rows unless one group alone has more."""
        return [
            replace(self, group_rows=self.group_rows[run], first_group=self.first_group + run.start)
            for run in runs(self.group_rows, rows)
        ]

    def batches(self, schema: pa.Schema) -> Iterator[pa.Table]:
        """The rows in the given columns and types. A column that the file lacks is null."""
        present = set(self.schema.names)
        stored = [name for name in schema.names if name in present]
        # Without a buffer size, pyarrow loads each column of a row group whole.
        buffer_size = min(BLOCK_BYTES, max(1 << 16, BATCH_BYTES // max(len(stored), 1)))
        read, masks = 0, self.live[self.first_group :][: len(self.groups)]
        live = (
            np.concatenate([np.unpackbits(np.frombuffer(bits, np.uint8), count=rows) for rows, bits in masks])
            > 0
            if masks
            else None
        )
        promised = self.rows if live is None else len(live)
        with self._reader(buffer_size) as parquet:
            fitting = int(BATCH_BYTES / max(self._row_bytes(parquet, schema), 1))
            rows = max(1, min(fitting, BATCH_ROWS, promised))
            names = {self._stored_name(name): name for name in stored}
            for batch in parquet.iter_batches(rows, self.groups, [*names], use_threads=self.rows > 1 << 14):
                if self.renamed and names:
                    batch = batch.rename_columns([names[name] for name in batch.column_names])
                self._check_unchanged()
                # Text is not checked for valid UTF-8 while it is decoded.
                batch.validate(full=any(kind_of(type_) == "category" for type_ in set(batch.schema.types)))
                table, read = self._conform(pa.Table.from_batches([batch]), schema), read + batch.num_rows
                if live is None or (own := live[read - batch.num_rows : read]).all():
                    yield table
                elif own.any():
                    yield table.filter(own)
            if read != promised:
                raise pa.ArrowInvalid(f"its footer promises {promised:,} rows and it holds {read:,}")

    def row_bytes(self, schema: pa.Schema) -> float:
        """An estimate of the memory that one row takes in the given columns."""
        with self._reader() as parquet:
            return self._row_bytes(parquet, schema)

    def is_all_null(self, column: str) -> bool:
        """Whether the footer's statistics show that a stored column has no value."""
        if (
            self.live
            or not self._has_statistics(column)
            or kind_of(self.schema.field(column).type) == "nested"
        ):
            return False
        with self._reader() as parquet:
            found = self._statistics(parquet, column)
            return sum(each.null_count for each in found if each and each.has_null_count) == self.rows

    def bounds(self, schema: pa.Schema) -> pa.Table:
        """Two rows for each row group, from the footer: its least and its greatest values, or nulls."""
        folders, columns = dict(self.partition), []
        stored = [f.name for f in schema if self._has_statistics(f.name) and not pa.types.is_null(f.type)]
        parquet = self._footer() if stored else None
        for field in schema:
            try:
                if field.name in self.meant.columns:
                    values = pa.nulls(2 * len(self.groups))
                elif parquet and field.name in stored:
                    values = self._extremes(parquet, field.name)
                else:
                    values = pa.repeat(pa.scalar(folders.get(field.name)), 2 * len(self.groups))
                columns.append(convert(pa.chunked_array([values]), field.type))
            except (pa.ArrowException, ValueError, OverflowError):
                # Such as a date past the year 9999. The rows are then read, and they decide.
                columns.append(pa.nulls(2 * len(self.groups), field.type))
        return pa.Table.from_arrays(columns, schema=schema)

    def blocks(self) -> Iterator[bytes]:
        """The bytes of the whole file."""
        with self._stream() as stream:
            while block := stream.read(min(BLOCK_BYTES, self.size)):
                yield block
        self._check_unchanged()

    def _has_statistics(self, column: str) -> bool:
        return column in self.schema.names

    def _stored_name(self, column: str) -> str:
        return dict(self.renamed).get(column, column)

    def _footer(self) -> pq.ParquetFile:
        with self._stream() as stream:
            footer = self._same_footer(stream)
        with _decoding(self.location):
            return _parquet(pa.BufferReader(footer))

    def _same_footer(self, stream: pa.NativeFile) -> bytes:
        footer = _read_footer(stream, self.location)
        if _digest(footer) != self.footer:
            raise self._changed()
        return footer

    def _statistics(self, parquet: pq.ParquetFile, column: str) -> Iterator[pq.Statistics | None]:
        leaf = parquet.reader.column_paths.index([self._stored_name(column)])
        return (parquet.metadata.row_group(group).column(leaf).statistics for group in self.groups)

    def _extremes(self, parquet: pq.ParquetFile, column: str) -> pa.Array:
        values = []
        for found in self._statistics(parquet, column):
            values += [found.min, found.max] if found and found.has_min_max else [None, None]
        return pa.array(values, plain_type(self.schema.field(column).type))

    @contextmanager
    def _stream(self) -> Iterator[pa.NativeFile]:
        file = self.location
        try:
            with reaching(file, "read"), file.fs.open_input_file(file.path) as stream:
                yield stream
        except Exception:
            # A file that was replaced or removed fails in many ways, all of which would mislead.
            self._check_unchanged()
            raise

    @contextmanager
    def _reader(self, buffer_size: int = 0) -> Iterator[pq.ParquetFile]:
        with self._stream() as stream:
            if not self.location.is_local and self.size <= BLOCK_BYTES:
                # One request, in place of one for each column.
                stream = pa.BufferReader(stream.read_buffer())
            self._same_footer(stream)
            with _decoding(self.location):
                yield _parquet(stream, buffer_size)

    def _check_unchanged(self) -> None:
        info = self.location.info()
        if info.size != self.size or _mtime(self.location, info) != self.mtime:
            raise self._changed()

    def _changed(self) -> DataError:
        return DataError(
            f"{self.location} was changed or removed during the run. Run again once its writer is done."
        )

    def _conform(self, table: pa.Table, schema: pa.Schema) -> pa.Table:
        meant = self.meant.columns
        if table.schema == schema and not meant:
            return table.replace_schema_metadata()
        stored, folders = set(table.column_names), dict(self.partition)
        columns = []
        for field in schema:
            if field.name in stored:
                column = table[field.name]
                if self.declared and column.type != (named := self.schema.field(field.name).type):
                    column = pa.chunked_array([chunk.view(named) for chunk in column.chunks], named)
            else:
                column = pa.chunked_array([pa.repeat(pa.scalar(folders.get(field.name)), table.num_rows)])
            column = self.meant.read(field.name, column, field.type) if field.name in meant else column
            try:
                columns.append(convert(column, field.type))
            except pa.ArrowException as error:
                raise DataError(
                    f"Column {field.name!r} is {column.type} in {self.location}, and its values do not fit "
                    f"{field.type}, which the other files need: {error}. Give it one type in every file."
                ) from error
        return pa.Table.from_arrays(columns, schema=schema)

    def _row_bytes(self, parquet: pq.ParquetFile, schema: pa.Schema) -> float:
        widths = {self._stored_name(field.name): fixed_width(field.type) for field in schema}
        fixed = sum(width or 8 for width in widths.values())
        if all(widths.values()):
            return fixed
        leaves = [i for i, path in enumerate(parquet.reader.column_paths) if widths.get(path[0]) == 0]
        groups = [parquet.metadata.row_group(group) for group in spread(self.groups)]
        varying = sum(_chunk_bytes(group.column(leaf)) for group in groups for leaf in leaves)
        return fixed + varying / max(1, sum(group.num_rows for group in groups))


class RowStream:
    """Tables of any sizes, from which rows are taken in other numbers."""

    def __init__(self, tables: Iterable[pa.Table], schema: pa.Schema):
        self._tables, self._held = iter(tables), schema.empty_table()

    def take(self, rows: int) -> pa.Table:
        while len(self._held) < rows:
            self._held = pa.concat_tables([self._held, next(self._tables)])
        taken, self._held = self._held.slice(0, rows), self._held.slice(rows)
        return taken


@lru_cache
def fixed_width(type_: pa.DataType) -> int:
    """The bytes that one value takes, or 0 if that varies."""
    plain = plain_type(type_)
    if pa.types.is_primitive(plain) or pa.types.is_decimal(plain) or pa.types.is_fixed_size_binary(plain):
        return 1 if pa.types.is_null(plain) else max(1, plain.bit_width // 8)
    return 0


def runs(sizes: Sequence[int], most: int) -> list[slice]:
    """Cuts a sequence into runs whose sizes sum to at most `most`, unless one item alone is larger."""
    starts, total = [0], 0
    for i, size in enumerate(sizes):
        if total and size and total + size > most:
            starts.append(i)
            total = 0
        total += size
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(sizes)], strict=True)]


def spread(indices: range) -> range:
    """About eight of the indices, evenly spaced."""
    return indices[:: max(1, len(indices) // 8)]


def _chunk_bytes(chunk: pq.ColumnChunkMetaData) -> int:
    """Repeated values are stored once, so the stored size alone can be far too low."""
    statistics, width = chunk.statistics, 8
    if chunk.physical_type == "BYTE_ARRAY" and statistics and statistics.has_min_max:
        width = (len(statistics.min_raw) + len(statistics.max_raw)) // 2
    return max(chunk.total_uncompressed_size, width * chunk.num_values)


def _parquet(stream: pa.NativeFile, buffer_size: int = 0) -> pq.ParquetFile:
    # As nanoseconds, Spark's INT96 times wrap around silently after the year 2262.
    return pq.ParquetFile(
        stream,
        buffer_size=buffer_size,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
    )


def _read_footer(stream: pa.NativeFile, location: Location) -> bytes:
    size = stream.size()
    tail = stream.read_at(min(size, 1 << 14), max(0, size - (1 << 14)))
    length = int.from_bytes(tail[-8:-4], "little") + 8
    if not tail.endswith(MAGIC) or length + len(MAGIC) > size:
        raise DataError(f"{location} {_fault(location.name, stream.read_at(min(size, 4), 0))}")
    return tail[-length:] if length <= len(tail) else stream.read_at(length, size - length)


def _fault(name: str, head: bytes) -> str:
    if not head:
        return "is empty (0 bytes), so its writer did not finish. Write it again, or delete it."
    if head == MAGIC:
        return "is cut short: it has no Parquet footer. Copy or write it again, or wait for its writer."
    if head == b"PARE":
        return "is encrypted. Write a decrypted copy."
    # No one line reads every CSV whole: separators, decimal commas and leading zeros differ.
    convert = "read it with its own separator and types, as by pandas.read_csv, and save that with to_parquet"
    if re.fullmatch(r"(?i).*\.(csv|tsv)(\.\w+)?", name):
        return f"is CSV, not Parquet. Pass a flow its frame, or {convert}."
    return f"is not a Parquet file. Leave it out with a glob such as '*.parquet' or, if it is CSV, {convert}."


@contextmanager
def _decoding(location: Location) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        # pyarrow raises OSError for bad pages too; a fault of the disk or the network is left to `reaching`.
        if isinstance(error, MemoryError) or getattr(error, "errno", None) or is_cloud_fault(error):
            raise
        cause = " ".join(redact(str(error)).split()).rstrip(".")
        if isinstance(error, NotImplementedError):
            raise DataError(
                f"{location} uses a type or encoding that pyarrow lacks: {cause}. Write it with another."
            ) from error
        raise DataError(f"{location} is damaged: {cause}. Copy or write it again.") from error


def _mtime(location: Location, info: FileInfo) -> int:
    # Some servers list fractions of a second that they leave out when asked about one object.
    nanoseconds = info.mtime_ns or 0
    return nanoseconds if location.is_local else nanoseconds - nanoseconds % 10**9


def _digest(footer: bytes) -> str:
    return hashlib.sha256(footer).hexdigest()[:32]
