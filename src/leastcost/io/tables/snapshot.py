"""What either kind of table says of itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pyarrow as pa

from leastcost.errors import ConfigError, DataError, LeastcostError, StoreError
from leastcost.io.files import Partition
from leastcost.io.location import Location, redact
from leastcost.io.parquet import DataFile


@dataclass(frozen=True)
class Snapshot:
    """`files` are the live ones, oldest first, with their partitions' values.

    `column_of` gives today's name for a field of a file, or None if the column was dropped.
    """

    id: str
    schema: pa.Schema
    files: dict[Location, Partition]
    column_of: Callable[[pa.Field], str | None]

    def conformed(self, file: DataFile, schemas: dict[bytes, pa.Schema]) -> DataFile:
        """The file with the table's columns. One that it lacks has its partition's value, or null."""
        named = [(name, field) for field in file.schema if (name := self.column_of(field))]
        schema = pa.schema(field.with_name(name) for name, field in named)
        values, stored = dict(file.partition), {name for name, _ in named}
        return replace(
            file,
            schema=schemas.setdefault(schema.serialize().to_pybytes(), schema),
            renamed=tuple((name, field.name) for name, field in named if name != field.name),
            partition=tuple((name, values.get(name)) for name in self.schema.names if name not in stored),
            declared=self.schema,
        )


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
