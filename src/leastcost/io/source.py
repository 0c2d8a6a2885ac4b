"""A set of Parquet files, read as one table in flat memory."""

import hashlib
import json
import os
import warnings
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self, TypeAlias, TypeVar

import pyarrow as pa
from pyarrow.fs import FileInfo

from leastcost.columns.declared import Declared
from leastcost.columns.schema import common_type, unreadable_extension
from leastcost.errors import DataError, LeastcostWarning, listed, nearest
from leastcost.io.files import NoFilesError, Partition, list_files
from leastcost.io.location import Location
from leastcost.io.parquet import BATCH_BYTES, BATCH_ROWS, DataFile, runs, spread
from leastcost.io.tables.formats import read_table
from leastcost.io.tables.snapshot import Snapshot

OnePath: TypeAlias = str | os.PathLike[str] | Location
Paths: TypeAlias = OnePath | Sequence[OnePath]
Result = TypeVar("Result")

CLOUD_THREADS = 16
# Arrow keeps about a kilobyte for each piece of a column, so tiny files must not pile up without end.
MOST_PIECES = 20_000


@dataclass(frozen=True, repr=False)
class Source:
    """`conflicts` says, for each column that cannot be read, why not. Reading one raises that.

    `snapshots` says which snapshot of each table the files are.
    """

    location: Location
    files: tuple[DataFile, ...]
    schema: pa.Schema
    conflicts: dict[str, str]
    snapshots: dict[str, str] = field(default_factory=dict)

    @classmethod
    def open(cls, path: Paths) -> "Source":
        """Lists files, folders, globs or tables, and reads only the footers. `location` is the first."""
        return Listing.of(path).open()

    def read_as(self, meant: Declared) -> "Source":
        """The same files, under `data.types` and `data.missing`."""
        if not meant.columns or all(file.meant == meant for file in self.files):
            return self
        files = tuple(replace(file, meant=meant) for file in self.files)
        return Source(self.location, files, *unify(files), self.snapshots)

    def with_files(self, files: tuple[DataFile, ...], schema: pa.Schema) -> Self:
        """The same rows, read through other objects."""
        return replace(self, files=files, schema=schema)

    def unfiltered(self) -> "Source":
        """Every row of its files, as they are stored."""
        return Source(self.location, self.files, *unify(self.files))

    def __repr__(self) -> str:
        return f"Source({str(self.location)!r}, files={len(self.files)}, rows={self.rows})"

    @property
    def title(self) -> str:
        """What opens a message about it. A frame's place would tell its user nothing."""
        return "The frame" if self.location.parent.path.endswith("/work/frames") else str(self.location)

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    def stamp(self) -> str:
        """A hash of the paths, sizes, times and footers. It reads nothing."""
        facts = [
            (file.location.path, file.size, file.mtime, file.footer, file.first_group, file.rows)
            for file in self.files
        ]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def fingerprint(self) -> str:
        """A hash of the files' bytes and Hive values. Moving or touching the files does not change it."""
        digest = hashlib.sha256()
        for file in self.files:
            facts = [file.partition, file.size, file.first_group, file.rows]
            facts += [file.schema.names] if file.declared else []
            digest.update(json.dumps(facts, default=str).encode())
            for block in chain(file.blocks(), (bits for _, bits in file.live)):
                digest.update(block)
        return digest.hexdigest()

    def estimate_bytes(self, columns: Iterable[str] | None = None) -> int:
        """About how much memory the columns take once read, from the footers of a few files."""
        schema = self.select(columns)
        files = [self.files[i] for i in spread(range(len(self.files)))]
        sampled = sum(file.rows * file.row_bytes(schema) for file in files)
        return int(sampled * self.rows / max(1, sum(file.rows for file in files)))

    def gaps(self, columns: Iterable[str] | None = None) -> dict[str, list[DataFile]]:
        """For each column that some files lack, those files. A file without rows lacks nothing."""
        layouts = _by_layout(file for file in self.files if file.rows)
        lacking = {
            name: [file for alike in layouts if not alike[0].has(name) for file in alike]
            for name in (self.schema.names if columns is None else columns)
        }
        return {name: files for name, files in lacking.items() if files}

    def readable(self, columns: Iterable[str]) -> list[str]:
        """Those of the columns that every file has, in types that agree."""
        names = [name for name in dict.fromkeys(columns) if self.schema.get_field_index(name) >= 0]
        lacking = self.gaps(names)
        return [name for name in names if name not in lacking and name not in self.conflicts]

    def require(self, columns: Iterable[str], why: str) -> None:
        """Refuses data unless every file has these columns. `why` says what they are needed for."""
        names = self.select(columns, why).names
        for name, files in self.gaps(names).items():
            raise DataError(f"{_gap(name, files)} ({why}). Add the column there, or leave those files out.")

    def parts(self, rows: int = 1_000_000) -> list["Source"]:
        """Consecutive parts of at most `rows` rows, at least one. A larger row group stays whole."""
        pieces = tuple(piece for file in self.files for piece in file.split(rows))
        return [replace(self, files=pieces[run]) for run in runs([piece.rows for piece in pieces], rows)]

    def batches(self, columns: Iterable[str] | None = None) -> Iterator[pa.Table]:
        """The rows in order, as tables that are never empty and all have the same schema."""
        schema = self.select(columns)
        for name, files in self.gaps(schema.names).items():
            warnings.warn(f"{_gap(name, files)}, and is read as null there.", LeastcostWarning, stacklevel=2)
        return coalesced(self._tables(schema))

    def read(self, columns: Iterable[str] | None = None) -> pa.Table:
        schema = self.select(columns)
        return pa.concat_tables(list(self.batches(schema.names)) or [schema.empty_table()])

    def select(self, columns: Iterable[str] | None, why: str = "") -> pa.Schema:
        """The schema of these columns. Refuses one that no file has, or that cannot be read."""
        known = self.schema.names
        names = known if columns is None else list(dict.fromkeys(columns))
        if missing := [name for name in names if self.schema.get_field_index(name) < 0]:
            purpose = f" ({why})" if why else ""
            hint = (
                nearest(missing[0], set(known) - set(names)) or f" Its columns are {listed(known) or 'none'}."
            )
            raise DataError(f"{self.title} has no column {listed(missing)}{purpose}.{hint}")
        for name in names:
            if name in self.conflicts:
                raise DataError(self.conflicts[name])
        return pa.schema([self.schema.field(name) for name in names])

    def _tables(self, schema: pa.Schema) -> Iterator[pa.Table]:
        return (table for file in self.files if file.rows for table in file.batches(schema))


@dataclass(frozen=True)
class Listing:
    """The files that some paths stand for, before any is opened."""

    places: list[Location]
    tables: dict[Location, Snapshot]
    files: list[tuple[Location, FileInfo, Partition]]

    @classmethod
    def of(cls, path: Paths) -> "Listing":
        places = locations(path)
        tables = {place: table for place in places if (table := read_table(place))}
        plain = [place for place in places if place not in tables]
        in_tables = any(table.files for table in tables.values())
        files = _listed(plain, may_be_empty=in_tables) if plain else []
        if not (files or in_tables):
            raise NoFilesError(f"The table {places[0]} has no rows.")
        return cls(places, tables, files)

    def stamps(self) -> dict[str, str]:
        """By each file's path, text that changes when the file does, or a table's deletes in it."""
        stamps = {info.path: f"{info.size} {info.mtime_ns}" for _, info, _ in self.files}
        return stamps | {
            file.path: table.key(file).removeprefix(file.path)
            for table in self.tables.values()
            for file in table.files
        }

    def open(self, only: Container[str] | None = None) -> Source:
        """All files, or `only` those of these paths."""
        files: tuple[DataFile, ...] = ()
        for table in self.tables.values():
            files += open_snapshot(table, [file for file in table.files if only is None or file.path in only])
        files += open_footers([each for each in self.files if only is None or each[0].path in only])
        snapshots = {str(place): table.id for place, table in self.tables.items()}
        return Source(self.places[0], files, *unify(files), snapshots)


def locations(path: Paths) -> list[Location]:
    paths = [path] if isinstance(path, str | os.PathLike | Location) else path
    return [Location.of(each) for each in paths]


def open_snapshot(table: Snapshot, files: Iterable[Location]) -> tuple[DataFile, ...]:
    schemas: dict[bytes, pa.Schema] = {}
    return tuple(
        table.conformed(file, schemas) for file in open_footers([(f, None, table.files[f]) for f in files])
    )


def open_footers(found: Sequence[tuple[Location, FileInfo | None, Partition]]) -> tuple[DataFile, ...]:
    schemas: dict[bytes, pa.Schema] = {}

    def open_file(each: tuple[Location, FileInfo | None, Partition]) -> DataFile:
        return DataFile.open(each[0], each[1] or each[0].info(), each[2], schemas)

    return tuple(read_each(open_file, found, local=all(file.is_local for file, _, _ in found)))


def read_each(read: Callable[[Any], Result], items: Iterable[Any], local: bool) -> list[Result]:
    """In order. A cloud is slow to answer, so there several are read at once."""
    if local:
        return list(map(read, items))
    with ThreadPoolExecutor(CLOUD_THREADS) as pool:
        return list(pool.map(read, items))


def _listed(places: Sequence[Location], may_be_empty: bool) -> list[tuple[Location, FileInfo, Partition]]:
    """A file that several of the places reach, also through a link, counts where it is first met."""
    first: dict[Location, tuple[Location, FileInfo, Partition]] = {}
    for place in places if len(places) > 1 or may_be_empty else ():
        # Beside others, a folder may still be waiting for its first file.
        with suppress(NoFilesError):
            for info, values in list_files(place):
                first.setdefault(place.at(info.path).resolved(), (place.at(info.path), info, values))
    if first or may_be_empty:
        return list(first.values())
    return [(places[0].at(info.path), info, values) for info, values in list_files(places[0])]


def _gap(name: str, files: Sequence[DataFile]) -> str:
    others = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
    return f"Column {name!r} is missing from {files[0].location}{others}"


def _by_layout(files: Iterable[DataFile]) -> list[list[DataFile]]:
    """Groups of files with the same columns and types. Thousands of files seldom have more than a few."""
    layouts: dict[object, list[DataFile]] = {}
    for file in files:
        layouts.setdefault((id(file.schema), *dict(file.partition)), []).append(file)
    return list(layouts.values())


def unify(files: Sequence[DataFile]) -> tuple[pa.Schema, dict[str, str]]:
    holders: dict[str, dict[pa.DataType, list[DataFile]]] = {}
    conflicts = {}
    # Writers guess the types of a file without rows, so it has a say only if all are like that.
    for alike in _by_layout([file for file in files if file.rows] or files):
        first = alike[0]
        stored = Counter(first.schema.names)
        keys = [key for key, _ in first.partition if key not in stored]
        folders = [
            first.declared.field(key) if first.declared else pa.field(key, pa.string()) for key in keys
        ]
        for column in [*first.schema, *folders]:
            holders.setdefault(name := column.name, {}).setdefault(column.type, []).extend(alike)
            if stored[name] > 1:
                conflicts[name] = (
                    f"{first.location} has {stored[name]} columns named {name!r}. "
                    "Rename them, or list the name under data.exclude."
                )
            elif fault := unreadable_extension(column):
                conflicts[name] = f"In {first.location}: {fault}"
    fields = {}
    for name, by_type in holders.items():
        if len(by_type) > 1 and name not in conflicts:
            by_type = _with_values(name, by_type) or dict([by_type.popitem()])
        common = common_type(by_type)
        if name in files[0].meant.columns:
            common = files[0].meant.type_of(name, common)
        if common is None:
            conflicts.setdefault(name, _clash(name, by_type))
        fields[name] = next(iter(by_type)) if common is None else common
    return pa.schema(fields), conflicts


def _with_values(name: str, by_type: dict[pa.DataType, list[DataFile]]) -> dict[pa.DataType, list[DataFile]]:
    """A column of nulls gets whatever type its writer likes best, so that type is no evidence."""
    witnesses = {
        type_: next((file for file in files if not file.is_all_null(name)), None)
        for type_, files in by_type.items()
        if not pa.types.is_null(type_)
    }
    return {type_: [file] for type_, file in witnesses.items() if file}


def _clash(name: str, by_type: dict[pa.DataType, list[DataFile]]) -> str:
    places = [f"{type_} in {files[0].location}" for type_, files in by_type.items()]
    return f"Column {name!r} is {' but '.join(places)}. Give it one type in every file, or in `data.types`."


def coalesced(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Joins small tables, since whoever reads them pays a fixed price for each."""
    held: list[pa.Table] = []
    rows = size = 0
    for table in tables:
        held.append(table)
        rows += table.num_rows
        size += table.get_total_buffer_size()
        if 2 * rows >= BATCH_ROWS or 2 * size >= BATCH_BYTES or len(held) * table.num_columns >= MOST_PIECES:
            joined, held, rows, size = pa.concat_tables(held).combine_chunks(), [], 0, 0
            yield joined
    if held:
        yield pa.concat_tables(held).combine_chunks()
