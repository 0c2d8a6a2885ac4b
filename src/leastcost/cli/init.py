"""`leastcost init`: a first config, from a look at the data."""

import os
import re
from pathlib import Path

from leastcost.config.template import draft
from leastcost.data.checks import count_labels
from leastcost.data.location import redact
from leastcost.data.source import Source
from leastcost.errors import ConfigError

ID_NAME = re.compile(r"(?i:(.*[_ ])?(id|uuid))|.*[a-z]I[dD]")


def write_config(data: str, label: str, file: Path | None) -> Path:
    source = Source.open(data)
    source.require([label], "--label")
    parts = reversed(source.location.path.split("/"))
    name = Path(next((part for part in parts if not re.search(r"[*?\[]", part)), "")).stem or "model"
    file = file or Path(f"{name}.yaml")
    if file.exists():
        raise ConfigError(f"{file} already exists. Move it, or choose another file with --output.")
    path = os.path.relpath(source.location.path, file.parent) if source.location.is_local else redact(data)
    ids = [column for column in source.schema.names if ID_NAME.fullmatch(column) and column != label]
    first = next(source.batches(ids), None) if ids else None
    key = next((column for column in ids if first and len(first[column].unique()) == len(first)), None)
    text = draft(
        name, path, label, count_labels(source, label), key, [column for column in ids if column != key]
    )
    file.write_text(text, encoding="utf-8")
    return file
