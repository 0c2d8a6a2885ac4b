"""Frames of pandas, Polars or Arrow, which the flows read through a scratch file."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from leastcost.columns.values import column_names, plain, select
from leastcost.errors import DataError, StoreError
from leastcost.io.location import Location
from leastcost.io.output import write_parquet
from leastcost.io.parquet import BATCH_ROWS
from leastcost.io.source import Source


def as_table(frame: Any) -> pa.Table:
    """A pandas index counts as columns where it has names of its own."""
    if not (isinstance(frame, pd.DataFrame) or hasattr(frame, "__arrow_c_stream__")) or isinstance(
        frame, pd.Series
    ):
        given = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
        raise DataError(
            f"Rows come as a pandas, Polars or Arrow frame, not as a {given}. Convert or collect it."
        )
    if isinstance(frame, pd.DataFrame):
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(named) if named else frame
    else:
        frame = frame if isinstance(frame, pa.Table) else pa.table(frame)
    columns = select(frame, column_names(frame))
    # Parquet has no views, which Polars keeps its text in.
    return pa.table(
        {name: plain(each) if "view" in str(each.type) else each for name, each in columns.items()}
    )


@contextmanager
def staged(frame: Any, folder: Location) -> Iterator[Source]:
    """Its `location` has no file. It is named for the content, so that the same rows are the same input."""
    table, file = as_table(frame), folder / f"{uuid.uuid4().hex}.parquet"
    pieces = (table.slice(start, BATCH_ROWS).combine_chunks() for start in range(0, len(table), BATCH_ROWS))
    try:
        write_parquet(file, table.schema, pieces)
        source = Source.open(file)
        yield replace(source, location=folder / f"frame-{source.fingerprint()[:16]}")
    finally:
        with suppress(StoreError):
            file.delete()
