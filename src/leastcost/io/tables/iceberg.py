"""An Iceberg table, as `pyiceberg` reads its metadata: from a folder, a metadata file or a catalog."""

from typing import Any

import pyarrow as pa

from leastcost.errors import ConfigError, DataError
from leastcost.io.clouds import CATALOG
from leastcost.io.commit_logs import iceberg_versions
from leastcost.io.files import Partition
from leastcost.io.location import Location
from leastcost.io.tables.snapshot import Snapshot, reading


def read_iceberg(place: Location) -> Snapshot:
    with reading(place, "iceberg"):
        from pyiceberg.io.pyarrow import schema_to_pyarrow
        from pyiceberg.table import DataScan

        files = _file_io(place)
        metadata = _metadata(place, files)
        tasks = list(DataScan(metadata, files).plan_files())
        for task in tasks:
            _refuse_features(place, task)
        schema = schema_to_pyarrow(metadata.schema(), include_field_ids=False)
        by_id = {field.field_id: field.name for field in metadata.schema().fields}
        # Files that were added from outside have no ids.
        mapping = metadata.name_mapping() or metadata.schema().name_mapping
        ids = {name: field.field_id for field in mapping.root for name in field.names}

        def column_of(field: pa.Field) -> str | None:
            return by_id.get(int((field.metadata or {}).get(b"PARQUET:field_id", ids.get(field.name) or -1)))

        # The newest manifest comes first.
        live = {
            place.resolve(task.file.file_path): _values(metadata, task.file, schema) for task in tasks[::-1]
        }
        return Snapshot(str(metadata.current_snapshot_id or 0), schema, live, column_of)


def _file_io(place: Location) -> Any:
    """The metadata is read over the same connection as the rows."""
    from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO

    class Files(PyArrowFileIO):
        def new_input(self, location: str) -> PyArrowFile:
            file = place.resolve(location)
            return PyArrowFile(location, file.path, file.fs)

    return Files()


def _metadata(place: Location, files: Any) -> Any:
    from pyiceberg.catalog import load_catalog
    from pyiceberg.serializers import FromInputFile

    if place.cloud and place.cloud.scheme == CATALOG:
        catalog, _, table = place.path.partition("/")
        if not table:
            raise ConfigError(f"{place} names no table. Write iceberg://catalog/namespace.table.")
        return load_catalog(catalog).load_table(table.replace("/", ".")).metadata
    return FromInputFile.table_metadata(files.new_input(str(_newest(place) if place.is_folder() else place)))


def _newest(root: Location) -> Location:
    """Two files of one number are a failed commit, or a table that was dropped and made again."""
    versions = iceberg_versions(root)
    if any(len(versions.get(number, ())) > 1 for number in (0, max(versions))):
        raise DataError(
            f"The folder of the Iceberg table {root} does not tell which metadata file is current. "
            "Give that file, or the table in its catalog as iceberg://catalog/namespace.table."
        )
    return versions[max(versions)][0]


def _refuse_features(place: Location, task: Any) -> None:
    if task.delete_files:
        raise DataError(
            f"The Iceberg table {place} has delete files, which are not supported. Run rewrite_data_files on "
            "it, and set write.delete.mode, write.update.mode and write.merge.mode to copy-on-write."
        )
    if task.file.file_format.name != "PARQUET":
        raise DataError(
            f"The Iceberg table {place} has {task.file.file_format.name} files. Rewrite it as Parquet."
        )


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
