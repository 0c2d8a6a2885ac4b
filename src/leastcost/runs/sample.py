"""The training rows: all of them if they fit in memory, or else a sample that keeps the rare classes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.checks.report import CheckReport
from leastcost.columns.schema import kind_of
from leastcost.columns.values import plain, to_frame
from leastcost.costs.names import factorize
from leastcost.features.date import CALENDAR
from leastcost.io.parquet import fixed_width
from leastcost.io.source import Source
from leastcost.thinning import class_inclusion

# What training holds beside the frame: the libraries, copies of the float32 matrix, and the indices,
# gradients and probabilities of five folds' boosters at once.
# The libraries take a share of a small budget, so that it still trains.
LIBRARY_BYTES = 10**9
LIBRARY_SHARE = 0.75
MATRIX_COPIES = 8
BYTES_PER_ROW = 400
BYTES_PER_CLASS = 100
# A cost that differs by row is a float64, of which the splits and the evaluation hold several copies.
BYTES_PER_COST = 48
NESTED_BYTES = 256

MEASURED_ROWS = 10_000
FEWEST_ROWS = 1000


def load_rows(
    source: Source, columns: Sequence[str], label: str, checks: CheckReport, most_rows: int, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """About `most_rows` rows, and their places in the source. Its cut into files changes nothing.

    Those without a usable label get the room that is left, and at least a quarter of all.
    """
    counts, unlabelled = checks.counts, checks.skipped
    room = min(unlabelled, max(most_rows - sum(counts.values()), most_rows // 4))
    by_class = class_inclusion(np.array(list(counts.values())), most_rows - room)
    inclusion, other = dict(zip(counts, by_class, strict=True)), room / max(unlabelled, 1)
    # One draw for every row, kept or not, so that a row's draw depends on its position alone.
    random, tables, positions, start = np.random.default_rng(seed), [], [], 0
    for batch in source.batches(columns):
        codes, names = factorize(batch[label])
        by_code = np.array([*(inclusion.get(name, other) for name in names), other])
        keep = random.random(len(batch)) < by_code[codes]
        tables.append(batch if keep.all() else batch.filter(keep))
        positions.append(start + np.flatnonzero(keep))
        start += len(batch)
    frame = to_frame(pa.concat_tables(tables))
    tables.clear()
    pa.default_memory_pool().release_unused()
    return frame, np.concatenate(positions)


def rows_that_fit(
    source: Source, columns: Sequence[str], budget_bytes: int, classes: int = 2, costs_per_row: int = 0
) -> int:
    """How many rows of these columns can be trained on within a budget for the whole process."""
    usable = budget_bytes - min(LIBRARY_BYTES, LIBRARY_SHARE * budget_bytes)
    types = [source.schema.field(name).type for name in columns]
    matrix_columns = sum(len(CALENDAR) if kind_of(type_) == "date" else 1 for type_ in types)
    row_bytes = _frame_bytes(source, columns) + 4 * MATRIX_COPIES * matrix_columns + BYTES_PER_ROW
    row_bytes = row_bytes + classes * BYTES_PER_CLASS + costs_per_row * BYTES_PER_COST
    return max(FEWEST_ROWS, int(usable / row_bytes))


def _frame_bytes(source: Source, columns: Sequence[str]) -> float:
    """Text is measured on the first rows, because sizes in footers vary with how the files were written."""
    types = {name: source.schema.field(name).type for name in columns}
    text = [name for name in columns if kind_of(types[name]) in ("category", "binary")]
    others = sum(fixed_width(types[name]) or NESTED_BYTES for name in columns if name not in text)
    rows = length = 0
    for batch in source.batches(text) if text else ():
        head = batch.slice(0, MEASURED_ROWS - rows)
        rows += len(head)
        filled = (column for column in map(plain, head.columns) if column.null_count < len(column))
        length += sum(pc.sum(pc.binary_length(column)).as_py() for column in filled)
        if rows == MEASURED_ROWS:
            break
    return others + 8 * len(text) + length / max(rows, 1)
