"""`leastcost init`: a first config, from a look at the data."""

import os
import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from leastcost.checks.training_data import count_labels
from leastcost.columns.identity import id_keys
from leastcost.config.environment import expand
from leastcost.config.schema import MOST_ENTITIES
from leastcost.config.template import draft
from leastcost.errors import ConfigError
from leastcost.features.kinds import detect
from leastcost.features.suggestions import suggest
from leastcost.io.location import redact
from leastcost.io.source import Source

SAMPLED_ROWS = 20_000
# An id with fewer values than this share of the rows names something that comes again.
RECURRING = 0.95
ID_NAME = re.compile(r"(?i:(.*[_ ])?(id|uuid))|.*[a-z]I[dD]")
TIME_NAME = re.compile(r"(?i)_at$|time|creat|appl")


def write_config(data: str, label: str, file: Path | None) -> tuple[Path, str | None, list[str]]:
    """Also gives the columns that it suggests as `data.time` and `data.entities`."""
    source = Source.open(expand(data))
    source.require([label], "--label")
    parts = reversed(source.location.path.split("/"))
    name = Path(next((part for part in parts if not re.search(r"[*?\[]", part)), "")).stem or "model"
    file = file or Path(f"{name}.yaml")
    if file.exists():
        raise ConfigError(f"{file} already exists. Move it, or choose another file with --output.")
    as_typed = "${" in data or not source.location.is_local
    path = redact(data) if as_typed else os.path.relpath(source.location.path, file.parent)
    ids = [column for column in source.schema.names if ID_NAME.fullmatch(column) and column != label]
    first = next(source.batches(ids), None) if ids else None
    keys = {column: id_keys(first[column].drop_null()) for column in ids if first}
    distinct = {column: len(np.unique(each)) for column, each in keys.items()}
    key = next((column for column, count in distinct.items() if count == len(first or ())), None)
    readable = source.readable(column for column in source.schema.names if column not in (label, *ids))
    sample = next(source.batches(readable), pa.table({})).slice(0, SAMPLED_ROWS)
    types, missing = suggest(sample)
    dates = [each for each in sample.column_names if types.get(each, detect(sample[each])) == "date"]
    time = min(dates, key=lambda column: not TIME_NAME.search(column), default=None)
    recur = [column for column, count in distinct.items() if 1 < count < RECURRING * len(keys[column])]
    entities = recur[:MOST_ENTITIES] if time else []
    text = draft(
        name,
        path,
        label,
        count_labels(source, label),
        key,
        [c for c in ids if c != key and c not in entities],
        time,
        types,
        missing,
        entities,
    )
    file.write_text(text, encoding="utf-8")
    return file, time, entities
