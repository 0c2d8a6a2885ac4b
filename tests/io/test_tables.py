"""Delta and Iceberg tables as their own libraries write them, and other folders that have a log."""

import json
import shutil
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from prefect_server import free_port
from pyiceberg import manifest
from tables import KINDS, Iceberg

from leastcost import ConfigError, DataError
from leastcost.config import load_config
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.labels.source import LabelledSource

ROWS = pa.table(
    {
        "id": range(8),
        "land": ["a b", "100%/x=y", None, "é"] * 2,
        "day": [date(2026, 1, 1)] * 4 + [date(2026, 1, 2)] * 4,
        "x": [0.5] * 8,
    }
)


def read(path):
    source = Source.open(path)
    return source.read(sorted(source.schema.names)).sort_by("id").to_pylist()


@pytest.fixture(params=KINDS)
def table(request, tmp_path):
    return KINDS[request.param](tmp_path, ROWS, by=["land", "day"])


def test_deletes_and_typed_partitions_are_honoured(table):
    table.delete("id < 3")
    assert read(table.path) == ROWS[3:].to_pylist()


def test_a_source_stays_on_its_snapshot_while_a_writer_commits(table):
    source, snapshot = Source.open(table.path), table.snapshot
    table.delete("id < 3")
    table.append(ROWS)
    assert len(source.read()) == 8 and source.snapshots == {table.path: snapshot}
    assert Source.open(table.path).fingerprint() != source.fingerprint()


def test_a_part_of_a_table_is_refused_with_its_root(table):
    file = Location.of(Source.open(table.path).files[0].location)
    for part in (file, file.parent, f"{table.path}/**/*.parquet", Location.of(table.path).parent):
        with pytest.raises(DataError, match=f"{table.path} is an? (Delta Lake|Iceberg) table"):
            Source.open(part)


def test_a_damaged_log_is_never_passed_over(tmp_path):
    with pytest.raises(DataError, match="Cannot read the table"):
        read(folder_of(tmp_path, {"a.parquet": 1, "_delta_log/0.json": "{}"}))


def test_a_missing_library_is_named(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    monkeypatch.setitem(sys.modules, "pyiceberg.table", None)
    with pytest.raises(ConfigError, match=r"`(delta|iceberg)` extra"):
        Source.open(table.path)


def test_iceberg_columns_follow_their_ids_through_renames_drops_and_filters(tmp_path):
    table = Iceberg(tmp_path, ROWS)
    for change in [("rename_column", "id", "old"), ("rename_column", "x", "id"), ("delete_column", "land")]:
        with table.table.update_schema() as update:
            getattr(update, change[0])(*change[1:])
    table.table.update_schema().union_by_name(pa.schema({"land": pa.int64()})).commit()
    assert read(table.path)[7] == {"old": 7, "id": 0.5, "day": date(2026, 1, 2), "land": None}
    keys = {"name": "n", "costs": "balanced", "data": {"path": table.path, "label": "id", "where": "old > 5"}}
    (tmp_path / "c.yaml").write_text(json.dumps(keys))
    assert LabelledSource.open(load_config(tmp_path / "c.yaml")).read()["old"].to_pylist() == [6, 7]


def test_iceberg_is_read_from_a_metadata_file_or_a_catalog_and_with_files_added_from_outside(
    tmp_path, monkeypatch
):
    table = Iceberg(tmp_path, ROWS)
    first = table.table.metadata_location
    pq.write_table(ROWS, tmp_path / "outside.parquet")
    table.table.add_files([str(tmp_path / "outside.parquet")])
    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__URI", table.catalog.properties["uri"])
    monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG", sys.modules["pyiceberg.utils.config"].Config())
    assert read(first) == ROWS.to_pylist() and read("iceberg://lake/db.rows")[::2] == ROWS.to_pylist()
    with pytest.raises(DataError, match="NoSuchTable"):
        read("iceberg://lake/db.other")
    newest = Location.of(table.table.metadata_location).path
    shutil.copy(newest, f"{newest[:-50]}{'0' * 36}.metadata.json")
    with pytest.raises(DataError, match="which metadata file is current"):
        read(table.path)


def commit(root, *actions):
    log = root / "_delta_log"
    (log / f"{len(list(log.glob('*.json'))):020d}.json").write_text("\n".join(map(json.dumps, actions)))


def first_action(root, kind):
    lines = (root / "_delta_log" / f"{0:020d}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


def mapped_table(root, mode, stored, names, partition=()):
    """deltalake cannot rename, so this commit is written as the protocol has it."""
    ids = {}

    def tagged(field):
        inner = pa.struct(map(tagged, field.type)) if pa.types.is_struct(field.type) else field.type
        return pa.field(
            field.name, inner, metadata={"PARQUET:field_id": str(ids.setdefault(field.name, len(ids) + 1))}
        )

    def mapped(fields):
        for field in fields:
            physical = (
                field["name"] if mode == "name" or field["name"] in partition else f"col-{field['name']}"
            )
            field["metadata"] = {
                "delta.columnMapping.id": ids[field["name"]],
                "delta.columnMapping.physicalName": physical,
            }
            field["name"] = names.get(field["name"], field["name"])
            mapped(field["type"]["fields"] if isinstance(field["type"], dict) else [])

    write_deltalake(root, stored, partition_by=list(partition) or None)
    with_ids, metadata = pa.schema(map(tagged, stored.schema)), first_action(root, "metaData")
    for file in root.rglob("*.parquet") if mode == "id" else ():
        pq.write_table(pq.read_table(file).cast(with_ids), file)
    mapped((schema := json.loads(metadata["schemaString"]))["fields"])
    metadata |= {"schemaString": json.dumps(schema), "partitionColumns": [names[each] for each in partition]}
    metadata["configuration"] = {
        "delta.columnMapping.mode": mode,
        "delta.columnMapping.maxColumnId": str(len(ids)),
    }
    commit(root, {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}, {"metaData": metadata})
    return root


def test_a_delta_partition_may_take_another_columns_old_name(tmp_path):
    names = {"x": "land", "land": "on", "day": "x"}
    first = read(mapped_table(tmp_path, "name", ROWS, names, ["day"]))[0]
    assert first == {"id": 0, "on": "a b", "land": 0.5, "x": date(2026, 1, 1)}


@pytest.mark.parametrize("mode", ["name", "id"])
def test_delta_columns_are_mapped_at_every_depth(tmp_path, mode):
    stored = pa.table({"id": [1], "a": [2.5], "s": [{"b": 3, "c": "t"}]})
    names = {"a": "price", "s": "shop", "b": "c", "c": "b"}
    assert read(mapped_table(tmp_path, mode, stored, names)) == [
        {"id": 1, "price": 2.5, "shop": {"c": 3, "b": "t"}}
    ]


def test_a_deletion_vector_takes_out_the_rows_that_deltalake_does(tmp_path):
    write_deltalake(tmp_path, ROWS, configuration={"delta.enableDeletionVectors": "true"})
    before = Source.open(tmp_path).fingerprint()
    added = first_action(tmp_path, "add")
    vector = {
        "storageType": "i",
        "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000005c8Xg0rr91",
        "sizeInBytes": 34,
    }
    removed = {"path": added["path"], "dataChange": True}
    commit(tmp_path, {"remove": removed}, {"add": added | {"deletionVector": vector | {"cardinality": 1}}})
    theirs = QueryBuilder().register("t", DeltaTable(tmp_path)).execute("select * from t order by id")
    assert read(tmp_path) == pa.table(theirs.read_all()).to_pylist() and Source.open(tmp_path).rows == 7
    assert Source.open(tmp_path).fingerprint() != before


def test_position_deletes_take_out_the_rows_that_pyiceberg_does(tmp_path, monkeypatch):
    """pyiceberg cannot write them, so the file is added to a manifest of deletes here."""
    table = Iceberg(tmp_path, ROWS).table
    (data,) = (task.file for task in table.scan().plan_files())
    deletes = pa.table({"file_path": [data.file_path] * 2, "pos": [1, 6]})
    pq.write_table(deletes, file := tmp_path / "deletes.parquet")
    facts = {"file_path": str(file), "file_format": data.file_format, "partition": data.partition}
    sizes = {"record_count": 2, "file_size_in_bytes": file.stat().st_size}
    monkeypatch.setattr(manifest.ManifestWriterV2, "content", lambda _: manifest.ManifestContent.DELETES)
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(
            manifest.DataFile.from_args(content=manifest.DataFileContent.POSITION_DELETES, **facts, **sizes)
        )
    assert (
        read(table.location())
        == table.scan().to_arrow().to_pylist()
        == ROWS.take([0, 2, 3, 4, 5, 7]).to_pylist()
    )


def test_an_iceberg_folder_is_refused_where_its_metadata_may_be_anothers_or_old(tmp_path):
    table = Iceberg(tmp_path, ROWS)
    table.append(ROWS)
    next(Path(table.path).glob("metadata/00000-*")).unlink()
    table.catalog.drop_table("db.rows")
    again = table.catalog.create_table("db.rows", ROWS.schema)
    with pytest.raises(DataError, match="which metadata file is current"):
        read(table.path)
    elsewhere = {"write.metadata.path": str(tmp_path / "elsewhere")}
    moved = table.catalog.create_table("db.moved", ROWS.schema, properties=elsewhere)
    moved.append(ROWS)
    moved.delete("id < 3")
    again.append(ROWS[:2])
    assert read(again.metadata_location) == ROWS[:2].to_pylist()
    assert read(moved.metadata_location) == ROWS[3:].to_pylist()
    with pytest.raises(DataError, match=r"part of an Iceberg table.*Give its metadata file"):
        read(moved.location())


@pytest.mark.parametrize("cloud", ["s3", "az"])
def test_a_delta_table_in_a_cloud(cloud, request, tmp_path):
    write_deltalake(tmp_path, ROWS, partition_by=["day"])
    DeltaTable(tmp_path).delete("id < 3")
    root = Location.of(request.getfixturevalue(cloud)) / "t"
    for file in tmp_path.rglob("*.*"):
        (root / str(file.relative_to(tmp_path))).write_bytes(file.read_bytes())
    assert read(root) == ROWS[3:].to_pylist()
    with pytest.raises(DataError, match="Delta Lake table"):
        read(root / "day=2026-01-02")


def test_an_iceberg_table_on_s3_by_its_folder_or_with_its_catalogs_settings(
    s3, s3_endpoint, tmp_path, monkeypatch
):
    table = Iceberg(tmp_path, ROWS, warehouse=s3, **{"s3.endpoint": s3_endpoint, "s3.region": "us-east-1"})
    table.delete("id < 3")
    assert read(table.path) == ROWS[3:].to_pylist()
    keys = {"s3.access-key-id": "other", "s3.secret-access-key": "dummy"}
    settings = "".join(f"    {key}: {value}\n" for key, value in (table.catalog.properties | keys).items())
    (tmp_path / ".pyiceberg.yaml").write_text(f"catalog:\n  lake:\n{settings}")
    monkeypatch.setenv("PYICEBERG_HOME", str(tmp_path))
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG", sys.modules["pyiceberg.utils.config"].Config())
    assert read("iceberg://lake/db.rows") == ROWS[3:].to_pylist()


def folder_of(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            pq.write_table(pa.table({"id": [content]}), root / name)
        else:
            (root / name).write_text(content)
    return root


def test_only_what_a_spark_stream_or_databricks_committed_is_read(tmp_path):
    def log(*names):
        return "\n".join(
            ["v1", *(json.dumps({"path": f"file:///x/{n}.parquet", "action": "add"}) for n in names)]
        )

    logs = {
        "_spark_metadata/8": "gone",
        "_spark_metadata/9.compact": log("a"),
        "_spark_metadata/10": log("b"),
    }
    stream = folder_of(tmp_path / "s", {"a.parquet": 1, "b.parquet": 2, "failed.parquet": 3} | logs)
    assert read(stream) == [{"id": 1}, {"id": 2}]
    with pytest.raises(DataError, match="Spark stream"):
        read(stream / "*.parquet")
    marks = {"_started_2": "", "_committed_2": '{"removed": ["p-tid-1-a.parquet"]}', "_started_3": ""}
    assert read(folder_of(tmp_path / "d", {f"p-tid-{n}-a.parquet": n for n in (1, 2, 3)} | marks)) == [
        {"id": 2}
    ]


@pytest.mark.parametrize(
    ("mark", "kind"),
    [(".hoodie/x", "Hudi"), ("schema/schema-0", "Paimon"), ("delta_0000001_0000001/x", "Hive ACID")],
)
def test_other_tables_are_refused_by_name(tmp_path, mark, kind):
    with pytest.raises(DataError, match=kind):
        read(folder_of(tmp_path, {"p/a.parquet": 1, mark: ""}))


def test_an_extension_type_is_read_by_its_meaning_or_named(tmp_path):
    pd.DataFrame({"month": pd.period_range("2026-01", periods=2, freq="M")}).to_parquet(tmp_path / "p")
    with pytest.raises(DataError, match=r"'month' has the extension type pandas\.period"):
        Source.open(tmp_path / "p").read()
    cents = pa.field("price", pa.int64(), metadata={"ARROW:extension:name": "shop.cents"})
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 2], pa.int8()))
    pq.write_table(pa.table([[1, 2], flags], pa.schema([cents, ("flag", flags.type)])), tmp_path / "q")
    assert Source.open(tmp_path / "q").read(["flag"])["flag"].to_pylist() == [False, True]
    with pytest.raises(DataError, match=r"shop\.cents"):
        Source.open(tmp_path / "q").read()


def test_folder_markers_on_s3_are_passed_over_and_a_doubled_slash_in_a_key_is_named(s3, s3_endpoint):
    import boto3

    client, rows = boto3.client("s3", endpoint_url=s3_endpoint), pd.DataFrame({"id": [1]}).to_parquet()
    keys = {
        "m": b"",
        "m/": b"",
        "m/p=1": b"",
        "m/p=1_$folder$": b"",
        "m/p=1/a": rows,
        "d/a": rows,
        "d//b": rows,
    }
    for key, content in keys.items():
        client.put_object(Bucket=s3[5:], Key=key, Body=content)
    assert read(f"{s3}//m//") == [{"id": 1, "p": "1"}]
    with pytest.raises(DataError, match="doubled slash"):
        read(f"{s3}/d")
