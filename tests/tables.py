"""A Delta and an Iceberg table with the same verbs, each written by its own library."""

from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog


class Delta:
    def __init__(self, folder, rows, by=()):
        self.path = str(folder / "lake" / "rows")
        write_deltalake(self.path, rows, partition_by=list(by) or None)

    @property
    def snapshot(self):
        return str(DeltaTable(self.path).version())

    def append(self, rows):
        write_deltalake(self.path, rows, mode="append")

    def delete(self, condition):
        DeltaTable(self.path).delete(condition)

    def compact(self):
        DeltaTable(self.path).optimize.compact()
        DeltaTable(self.path).vacuum(0, dry_run=False, enforce_retention_duration=False)


class Iceberg:
    def __init__(self, folder, rows, by=(), **properties):
        properties = {"warehouse": (folder / "lake").as_uri()} | properties
        self.catalog = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", **properties)
        self.catalog.create_namespace("db")
        self.table = self.catalog.create_table("db.rows", rows.schema)
        for column in by:
            self.table.update_spec().add_identity(column).commit()
        self.path = self.table.location().removeprefix("file://")
        self.append(rows)

    @property
    def snapshot(self):
        return str(self.table.current_snapshot().snapshot_id)

    def append(self, rows):
        self.table.append(rows)

    def delete(self, condition):
        self.table.delete(condition)

    def compact(self):
        self.table.overwrite(self.table.scan().to_arrow())


KINDS = {"delta": Delta, "iceberg": Iceberg}
