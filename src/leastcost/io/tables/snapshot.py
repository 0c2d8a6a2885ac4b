"""What either kind of table says of itself."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from leastcost.errors import ConfigError, DataError, LeastcostError, StoreError
from leastcost.io.files import Partition
from leastcost.io.location import Location, redact
from leastcost.io.parquet import DataFile


@dataclass(frozen=True)
class Snapshot:
    """`files` are the live ones, oldest first, with their partitions' values.

    `column_of` gives a field of a file under today's names, or None if the column was dropped. `deleted` has
    the positions of the rows that deletion vectors or delete files have taken out of a file.

    The libraries' own scans have no fixed order or hold whole files in memory, so the rows are read here.
    """

    id: str
    schema: pa.Schema
    files: dict[Location, Partition]
    column_of: Callable[[pa.Field], pa.Field | None]
    deleted: Mapping[Location, np.ndarray]

    def key(self, file: Location) -> str:
        """The same for as long as the file has the same live rows."""
        return f"{file.path} {zlib.crc32(self.deleted[file].data)}" if file in self.deleted else file.path

    def conformed(self, file: DataFile, schemas: dict[bytes, pa.Schema]) -> DataFile:
        """The file with the table's columns. One that it lacks has its partition's value, or null."""
        file = file.without(self.deleted[file.location]) if file.location in self.deleted else file
        pairs = [(ours, field) for field in file.schema if (ours := self.column_of(field)) is not None]
        schema, named = pa.schema(ours for ours, _ in pairs), [(ours.name, field) for ours, field in pairs]
        values, stored = dict(file.partition), {name for name, _ in named}
        return replace(
            file,
            schema=schemas.setdefault(schema.serialize().to_pybytes(), schema),
            renamed=tuple((name, field.name) for name, field in named if name != field.name),
            partition=tuple((name, values.get(name)) for name in self.schema.names if name not in stored),
            declared=self.schema,
        )


def field_id(field: pa.Field, key: str = "PARQUET:field_id") -> str:
    return (field.metadata or {}).get(key.encode(), b"").decode()


@contextmanager
def reading(table: Location, extra: str) -> Iterator[None]:
    """Words the faults of a table's library, which have no common base."""
    try:
        yield
    except LeastcostError:
        raise
    except ImportError as error:
        raise ConfigError(
            f"{table} is a table that needs {error.name or error}. Install leastcost's `{extra}` extra."
        ) from error
    except Exception as error:
        cause = redact(" ".join(f"{type(error).__name__}: {error}".split()))[:400]
        kind = (
            StoreError
            if isinstance(error, OSError) and not isinstance(error, FileNotFoundError)
            else DataError
        )
        raise kind(f"Cannot read the table {table} ({cause}). Check that its own library can.") from error
