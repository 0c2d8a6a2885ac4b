"""An Iceberg table, as `pyiceberg` reads its metadata: from a folder, a metadata file or a catalog."""

from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from leastcost.errors import ConfigError, DataError
from leastcost.io.clouds import CATALOG, Cloud
from leastcost.io.commit_logs import iceberg_versions
from leastcost.io.files import Partition
from leastcost.io.location import Location
from leastcost.io.tables.snapshot import Snapshot, field_id, reading


def read_iceberg(place: Location) -> Snapshot:
    with reading(place, "iceberg"):
        from pyiceberg.io.pyarrow import _read_all_delete_files, schema_to_pyarrow
        from pyiceberg.table import DataScan

        metadata, home = _metadata(place)
        tasks = list(DataScan(metadata, files := _file_io(home)).plan_files())
        if others := {task.file.file_format.name for task in tasks} - {"PARQUET"}:
            raise DataError(f"The Iceberg table {place} has {others.pop()} files. Rewrite it as Parquet.")
        schema = schema_to_pyarrow(metadata.schema(), include_field_ids=False)
        by_id = {field.field_id: field.name for field in metadata.schema().fields}
        # Files that were added from outside have no ids.
        mapping = metadata.name_mapping() or metadata.schema().name_mapping
        ids = {name: field.field_id for field in mapping.root for name in field.names}

        def column_of(field: pa.Field) -> pa.Field | None:
            name = by_id.get(int(field_id(field) or ids.get(field.name) or -1))
            return None if name is None else field.with_name(name)

        # The newest manifest comes first.
        live = {
            home.resolve(task.file.file_path): _values(metadata, task.file, schema) for task in tasks[::-1]
        }
        deleted = {}
        for task in (task for task in tasks if task.delete_files):
            # The library has no public way to the positions alone.
            if positions := _read_all_delete_files(files, [task]).get(task.file.file_path):
                deleted[home.resolve(task.file.file_path)] = np.unique(
                    np.concatenate([*map(np.asarray, positions)])
                )
        return Snapshot(str(metadata.current_snapshot_id or 0), schema, live, column_of, deleted)


def _file_io(place: Location) -> Any:
    """The metadata is read over the same connection as the rows."""
    from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO

    class Files(PyArrowFileIO):
        def new_input(self, location: str) -> PyArrowFile:
            file = place.resolve(location)
            return PyArrowFile(location, file.path, file.fs)

    return Files()


def _metadata(place: Location) -> tuple[Any, Location]:
    """Also a place that is reached as the table's files are."""
    from pyiceberg.catalog import load_catalog

    if not (place.cloud and place.cloud.scheme == CATALOG):
        return _newest(place) if place.is_folder() else _parsed(place), place
    catalog, _, name = place.path.partition("/")
    if not name:
        raise ConfigError(f"{place} names no table. Write iceberg://catalog/namespace.table.")
    table = (found := load_catalog(catalog)).load_table(name.replace("/", "."))
    home = place.resolve(table.location())
    given = {k.partition(".")[2]: v for k, v in found.properties.items() if k.startswith(("s3.", "client."))}
    if not (home.cloud and home.cloud.scheme == "s3"):
        return table.metadata, home
    options = {"endpoint_override": given.get("endpoint"), "region": given.get("region")}
    keys = (given["access-key-id"], given.get("secret-access-key", "")) if "access-key-id" in given else None
    cloud = Cloud("s3", tuple((key, value) for key, value in options.items() if value), keys)
    return table.metadata, Location(home.path, cloud)


def _parsed(file: Location) -> Any:
    from pyiceberg.serializers import FromInputFile

    return FromInputFile.table_metadata(_file_io(file).new_input(str(file)))


def _newest(root: Location) -> Any:
    """A failed commit leaves two files of one number, and a table that was dropped leaves its own behind."""
    versions = iceberg_versions(root)
    newest = _parsed(versions[max(versions)][0])
    written = {each.path: each.mtime_ns or 0 for each in (root / "metadata").entries()}
    others = versions[min(versions)][0], max(chain(*versions.values()), key=lambda file: written[file.path])
    twice = any(len(versions.get(number, ())) > 1 for number in (0, max(versions)))
    if twice or any(_parsed(file).table_uuid != newest.table_uuid for file in others):
        raise DataError(
            f"The folder of the Iceberg table {root} does not tell which metadata file is current. "
            "Give that file, or the table in its catalog as iceberg://catalog/namespace.table."
        )
    return newest


def _values(metadata: Any, file: Any, schema: pa.Schema) -> Partition:
    """For the columns that a file may not store: its identity partition, or else the column's default."""
    parts = enumerate(metadata.specs()[file.spec_id].fields)
    own = {part.source_id: file.partition[at] for at, part in parts if str(part.transform) == "identity"}
    values = {
        field.name: own.get(field.field_id, field.initial_default) for field in metadata.schema().fields
    }
    return tuple(
        (name, pa.scalar(value, schema.field(name).type).as_py())
        for name, value in values.items()
        if value is not None
    )
