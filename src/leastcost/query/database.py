"""DuckDB, embedded and within `memory`. It is fed by our own reader, and sees no name or text of a user's."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from leastcost.config import Config
from leastcost.errors import StoreError
from leastcost.io.location import Location, reaching
from leastcost.io.parquet import BATCH_ROWS, RowStream

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# The libraries may take three quarters of `memory`. Past its share, DuckDB spills to disk.
MEMORY_SHARE = 0.25
THREAD_BYTES = 128 << 20

Columns = Sequence[np.ndarray | pa.ChunkedArray]


@dataclass(frozen=True)
class Database:
    connection: "DuckDBPyConnection"

    def load(self, table: str, pieces: Iterable[Columns]) -> list[int]:
        """Makes a table such as "labels(id ubigint, y double)", and gives the rows of each piece.

        Columns go by position, and NaN becomes null.
        """
        self.connection.execute(f"create table {table}")
        return self.add(table.partition("(")[0], pieces)

    def add(self, table: str, pieces: Iterable[Columns]) -> list[int]:
        sizes = []
        for columns in pieces:
            arrays = [pa.array(c, from_pandas=True) if isinstance(c, np.ndarray) else c for c in columns]
            self.connection.register("piece", pa.table(arrays, [f"c{at}" for at in range(len(arrays))]))
            self.connection.execute(f"insert into {table} select * from piece")
            sizes.append(len(arrays[0]))
        return sizes

    def make(self, table: str, query: str) -> None:
        """One step of a join. Steps that run as one query share the memory, and can fail for lack of it."""
        self.connection.execute(f"create table {table} as {query}")

    def run(self, statements: str) -> None:
        self.connection.execute(statements)

    def value(self, query: str) -> Any:
        return self.connection.sql(query).fetchall()[0][0]

    def rows(self, query: str) -> Iterator[list[np.ndarray]]:
        """The result's columns, piece by piece. A null number is NaN."""
        for batch in self.connection.sql(query).to_arrow_reader(BATCH_ROWS):
            yield [column.to_numpy(zero_copy_only=False) for column in batch.columns]

    def pieces(self, query: str, sizes: Iterable[int]) -> Iterator[pa.Table]:
        """The result of an ordered query, cut into pieces of these sizes."""
        reader = self.connection.sql(query).to_arrow_reader(BATCH_ROWS)
        yield from map(RowStream(map(pa.table, reader), reader.schema).take, sizes)
        # No other query can run until this one has been read to its end.
        reader.read_all()


@contextmanager
def database(config: Config, most_bytes: float = np.inf) -> Iterator[Database]:
    """It spills into the store's `work`, or the system's temporary folder if the store is in a cloud."""
    import duckdb

    work = Location.of(config.store) / config.name / "work"
    work.make_folder()
    with reaching(work, "write"):
        scratch = tempfile.TemporaryDirectory(prefix="spill-", dir=work.path if work.is_local else None)
    memory = int(max(THREAD_BYTES, min(MEMORY_SHARE * config.memory_budget, most_bytes)))
    settings: dict = {
        "memory_limit": f"{memory}B",
        "threads": min(memory // THREAD_BYTES, os.cpu_count() or 1),
        "temp_directory": scratch.name,
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    with scratch, duckdb.connect(config=settings) as connection:
        # It takes no spill folder once access to other files is off, so that comes second.
        connection.execute("set enable_external_access = false; set enable_progress_bar = false")
        try:
            yield Database(connection)
        except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
            raise StoreError(
                f"A join ran out of room ({str(error).splitlines()[0]}). "
                f"Raise `memory`, or free some space for {scratch.name}."
            ) from error


def numbered(pieces: Iterable[Columns], start: int = 0) -> Iterator[Columns]:
    """With a first column that counts the rows of all pieces."""
    for columns in pieces:
        yield [np.arange(start, start := start + len(columns[0])), *columns]
