"""A Delta Lake table, as `deltalake` reads its log."""

import os
from collections.abc import Collection, Iterable
from functools import partial
from shutil import which
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from leastcost.errors import DataError
from leastcost.io.clouds import Cloud
from leastcost.io.location import Location
from leastcost.io.tables.snapshot import Snapshot, field_id, reading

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
PHYSICAL_NAME, COLUMN_ID = "delta.columnMapping.physicalName", "delta.columnMapping.id"


def read_delta(root: Location) -> Snapshot:
    with reading(root, "delta"):
        from deltalake import DeltaTable

        place = f"{root.cloud.scheme}://{root.path}" if root.cloud else root.path
        table = DeltaTable(place, storage_options=_options(root.cloud) if root.cloud else None)
        features = set(table.protocol().reader_features or ())
        if unknown := sorted(features - KNOWN):
            raise DataError(
                f"The Delta table {root} uses {unknown[0]}, which is not supported. Export its rows."
            )
        schema, metadata = pa.schema(table.schema().to_arrow()), table.metadata()
        added = pa.table(table.get_add_actions(flatten=True))
        keys = {f"partition.{name}": name for name in metadata.partition_columns}
        # Releases of the library differ in which name they give a mapped partition column.
        if not {*keys} <= {*added.column_names}:
            keys = {
                f"partition.{field_id(schema.field(name), PHYSICAL_NAME)}": name for name in keys.values()
            }
        listing = added.select(["path", "modification_time", *keys]).to_pylist() if len(added) else []
        files = {
            root.resolve(unquote(file["path"])): tuple((key, file[name]) for name, key in keys.items())
            for file in sorted(listing, key=lambda file: (file["modification_time"], file["path"]))
        }
        column_of = partial(_mapped, metadata.configuration.get("delta.columnMapping.mode", "none"), schema)
        deleted = _deleted(root, table, files) if "deletionVectors" in features else {}
        return Snapshot(str(table.version()), schema, files, column_of, deleted)


def _options(cloud: Cloud) -> dict[str, str]:
    options = cloud.settings()
    if any(value.startswith("http://") for value in options.values()):
        options["allow_http"] = "true"
    # Unlike pyarrow, the library does not try Azure's command line unless it is told to.
    has_login = {"account_key", "sas_token"} & {*options} or "AZURE_CLIENT_ID" in os.environ
    return options | (
        {"use_azure_cli": "true"} if cloud.scheme == "az" and not has_login and which("az") else {}
    )


def _deleted(root: Location, table: Any, files: Collection[Location]) -> dict[Location, np.ndarray]:
    found, by_path = {}, {file.resolved().path: file for file in files}
    for batch in map(pa.record_batch, table.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            file = by_path[root.resolve(unquote(uri)).resolved().path]
            found[file] = np.flatnonzero(~kept.values.to_numpy(zero_copy_only=False))
    return found


def _mapped(mode: str, declared: Iterable[pa.Field], stored: pa.Field) -> pa.Field | None:
    """The stored field under its declared names, at every depth."""
    by_id = mode == "id" and field_id(stored)
    key = {"none": "", "id": COLUMN_ID if by_id else PHYSICAL_NAME}.get(mode, PHYSICAL_NAME)
    match = next(
        (each for each in declared if (field_id(each, key) or each.name) == (by_id or stored.name)), None
    )
    return (
        None
        if match is None
        else stored.with_name(match.name).with_type(_renamed(mode, match.type, stored.type))
    )


def _renamed(mode: str, declared: pa.DataType, stored: pa.DataType) -> pa.DataType:
    if mode != "none" and pa.types.is_struct(stored):
        return pa.struct([_mapped(mode, declared, each) or each for each in stored])
    if mode != "none" and pa.types.is_list(stored):
        return pa.list_(stored.value_field.with_type(_renamed(mode, declared.value_type, stored.value_type)))
    return stored
