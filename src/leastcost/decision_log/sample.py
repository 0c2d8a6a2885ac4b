"""Some of a batch's rows as they came, so that one can tell later if a column was there, or was rewritten."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from leastcost.decision_log.schema import ID, KEY, Facts
from leastcost.errors import DataError
from leastcost.io.source import Source

MOST_ROWS, MOST_BYTES = 1000, 1 << 20
# Rows are drawn from the start of one part in so many, and of no more parts than this.
SPARSENESS, MOST_PARTS = 4, 4
COLUMNS = b"leastcost: columns"
# The sample's own columns, which no input's can be mistaken for.
SAMPLE_ID, SAMPLE_KEY = f"leastcost: {ID}", f"leastcost: {KEY}"


def draw_sample(parts: Sequence[Source], facts: Facts) -> pa.Table:
    """It has each column that is not excluded, and that all a part's files have in a readable form."""
    chosen = [part for part in parts[:: max(SPARSENESS, -(-len(parts) // MOST_PARTS))] if part.rows]
    samples = [pa.table({SAMPLE_ID: pa.array([], pa.uint64()), SAMPLE_KEY: pa.array([], pa.uint64())})]
    for part in chosen:
        wanted = part.readable(
            name for name in part.schema.names if name not in (*facts.data.exclude, *facts.derived)
        )
        known = part.readable(facts.columns)
        try:
            rows = next(part.batches([*wanted, *known]))
        except DataError:
            # A fault in a column that scoring does not need must not stop it.
            wanted, rows = [name for name in wanted if name in known], next(part.batches(known))
        fitting = min(MOST_ROWS, MOST_BYTES * len(rows) // max(rows.nbytes, 1)) // len(chosen)
        drawn = np.sort(np.random.default_rng(0).permutation(len(rows))[: max(fitting, 1)])
        rows = rows.take(drawn)
        keys = facts.of(rows)
        samples.append(
            rows.select(wanted).append_column(SAMPLE_ID, keys[ID]).append_column(SAMPLE_KEY, keys[KEY])
        )
    names = {COLUMNS: json.dumps(chosen[0].schema.names if chosen else [])}
    return pa.concat_tables(samples, promote_options="default").replace_schema_metadata(names)


def columns_of_batch(sample: pa.Table | None) -> list[str]:
    """All that it had, excluded or not. Empty where that is unknown."""
    return json.loads((sample.schema.metadata or {}).get(COLUMNS, "[]")) if sample else []
