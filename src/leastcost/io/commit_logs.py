"""Folders whose writer keeps a log of committed files. They also hold deleted and unfinished ones."""

import json
import re
import time
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote

from leastcost.errors import DataError, StoreError
from leastcost.io.location import Location

DELTA_LOG, STREAM_LOG = "_delta_log", "_spark_metadata"
READ_WHOLE = "Give its root alone, and choose rows with `data.where`."
EXPORT = "That is not supported. Export a snapshot of it as plain Parquet."
# What marks a folder, what it is then, and the remedy.
MARKERS = {
    DELTA_LOG: ("a Delta Lake table", READ_WHOLE),
    "metadata": ("an Iceberg table", READ_WHOLE),
    STREAM_LOG: ("the output of a Spark stream", READ_WHOLE),
    ".hoodie": ("a Hudi table", EXPORT),
    "schema/schema-0": ("a Paimon table", EXPORT),
}
_ICEBERG_METADATA = re.compile(r"(?:v([0-9]+)|([0-9]+)-[0-9a-f-]{36})(?:\.gz)?\.metadata\.json")
# The same, where only the names of the data files tell.
_OTHER_LOGS = {
    r"(delete_)?delta_[0-9]{7,}_[0-9]{7,}.*|base_[0-9]{7,}.*": ("a Hive ACID table", EXPORT),
    r"ducklake-[0-9a-f-]{36}(-delete)?\.parquet": ("part of a DuckLake table", EXPORT),
    r"[0-9]{5}-[0-9]+-[0-9a-f]{8}-[0-9a-f-]{27}(-[0-9]+)*\.parquet": (
        "part of an Iceberg table",
        "Give its metadata file, or the table in its catalog as iceberg://catalog/namespace.table.",
    ),
}
REMEMBERED_SECONDS = 300


def iceberg_versions(root: Location) -> dict[int, list[Location]]:
    """A table's metadata files by their number. Empty for any other place."""
    found: dict[int, list[Location]] = {}
    for file in (root / "metadata").children() if (root / "metadata").is_folder() else ():
        if name := _ICEBERG_METADATA.fullmatch(file.name):
            found.setdefault(int(name[1] or name[2]), []).append(file)
    return found


def refuse_table(folder: Location, names: Collection[str] | None = None) -> None:
    """`names` are what the folder holds, if it was listed."""
    for marker, (kind, remedy) in MARKERS.items():
        possible = names is None or marker.partition("/")[0] in names
        if possible and (iceberg_versions(folder) if marker == "metadata" else (folder / marker).exists()):
            raise DataError(f"{folder} is {kind}, and only its log tells which files are live. {remedy}")
    for pattern, (kind, remedy) in _OTHER_LOGS.items():
        if any(map(re.compile(pattern).fullmatch, names or ())):
            raise DataError(f"{folder} is {kind}, which also holds deleted rows. {remedy}")


def refuse_part_of_table(place: Location) -> None:
    while place != place.parent:
        place = place.parent
        # In a cloud each look is a request, and a run opens many places under the same folders.
        _refuse_above(place, time.monotonic() // (1e-9 if place.is_local else REMEMBERED_SECONDS))


@lru_cache(maxsize=256)
def _refuse_above(folder: Location, _: float) -> None:
    # A run may have no right to look above its own folder.
    with suppress(StoreError):
        refuse_table(folder)


def streamed_files(root: Location) -> set[str]:
    """The names of the files that a Spark stream has committed."""
    logs = (file for file in (root / STREAM_LOG).children() if re.fullmatch(r"[0-9]+(\.compact)?", file.name))
    batches = sorted(logs, key=lambda file: int(file.name.removesuffix(".compact")))
    start = max((at for at, file in enumerate(batches) if file.name.endswith(".compact")), default=0)
    entries = [_parsed(line, file) for file in batches[start:] for line in file.read_bytes().splitlines()[1:]]
    return {unquote(entry["path"].rpartition("/")[2]) for entry in entries if entry.get("action") == "add"}


def uncommitted_files(folder: Location, names: Collection[str]) -> set[str]:
    """Of these in a folder that Databricks wrote: those that were replaced, or whose job did not finish."""
    hidden = set()
    for name in names:
        if name.startswith("_committed_"):
            hidden.update(_parsed((folder / name).read_bytes(), folder / name).get("removed", ()))
        elif name.startswith("_started_") and name.replace("_started_", "_committed_") not in names:
            hidden.update(each for each in names if f"-tid-{name.removeprefix('_started_')}-" in each)
    return hidden


def _parsed(text: bytes, file: Location) -> dict:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        raise DataError(f"The commit log {file} cannot be read. Run again once its writer is done.") from None
