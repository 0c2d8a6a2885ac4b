"""A Delta Lake table, as `deltalake` reads its log."""

from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from leastcost.errors import DataError
from leastcost.io.location import Location
from leastcost.io.tables.snapshot import Snapshot, reading

# Reader features that change nothing about how a live file is read, or that are dealt with here.
KNOWN = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
}
KNOWN |= {"variantType", "variantType-preview", "typeWidening-preview"}
PHYSICAL_NAME = "delta.columnMapping.physicalName"


def read_delta(root: Location) -> Snapshot:
    with reading(root, "delta"):
        from deltalake import DeltaTable

        if root.cloud:
            options = root.cloud.settings()
            plain_http = any(value.startswith("http://") for value in options.values())
            options |= {"allow_http": "true"} if plain_http else {}
            table = DeltaTable(f"{root.cloud.scheme}://{root.path}", storage_options=options)
        else:
            table = DeltaTable(root.path)
        _refuse_features(root, table)
        schema = pa.schema(table.schema().to_arrow())
        mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
        names = {f.metadata[PHYSICAL_NAME] if mapped else f.name: f.name for f in table.schema().fields}
        added = pa.table(table.get_add_actions(flatten=True))
        keys = {
            name: names.get(name[10:], name[10:]) for name in added.column_names if name[:10] == "partition."
        }
        listing = added.select(["path", "modification_time", *keys]).to_pylist()
        files = {
            root.resolve(unquote(file["path"])): tuple((key, file[name]) for name, key in keys.items())
            for file in sorted(listing, key=lambda file: (file["modification_time"], file["path"]))
        }
        return Snapshot(str(table.version()), schema, files, lambda field: names.get(field.name))


def _refuse_features(root: Location, table: Any) -> None:
    features = set(table.protocol().reader_features or ())
    if unknown := sorted(features - KNOWN):
        raise DataError(f"The Delta table {root} uses {unknown[0]}, which is not supported. Export its rows.")
    if "deletionVectors" in features and any(batch.num_rows for batch in table.deletion_vectors()):
        raise DataError(
            f"The Delta table {root} has deletion vectors, which are not supported. Run REORG TABLE ... "
            "APPLY (PURGE) on it, and set delta.enableDeletionVectors to false."
        )
