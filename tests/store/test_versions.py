import hashlib
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from leastcost.errors import ConfigError, LeastcostWarning, StoreError
from leastcost.io.location import Location
from leastcost.io.records import FORMAT
from leastcost.store.versions import Provenance, Store

MODEL = SimpleNamespace(dump=lambda: {"booster": b"trees"})
RECORD = Provenance(
    config={"name": "loans"},
    run_key="key",
    data_fingerprint="abc",
    rows=10,
    trained_on="all rows",
    strategy="plain",
    learner="boosting",
    savings=0.5,
    id_column="id",
    class_counts={"no": 8, "yes": 2},
    seen_all=True,
    snapshots={},
    overridden={},
    logged=0,
)


@pytest.fixture
def local(tmp_path):
    return Store(Location.of(tmp_path / "my störe" / "loans"))


@pytest.fixture(params=["local", "s3", "gs", "az"])
def store(request, local):
    return (
        local
        if request.param == "local"
        else Store(Location.of(request.getfixturevalue(request.param)) / "loans")
    )


def add(store, promote=False):
    version = store.add(MODEL, {"report.html": lambda name: f"<h1>{name}</h1>".encode()}, RECORD)
    if promote:
        store.promote(version.name, "It is better.")
    return version


def edit_manifest(version, **fields):
    path = Path(version.location.path, "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_a_version_keeps_bytes_and_files(store, tmp_path):
    (tmp_path / "part-0.parquet").write_bytes(b"rows")
    store.add(MODEL, {"a.json": b"{}", "one": Location.of(tmp_path / "part-0.parquet")}, RECORD)
    version = store.find("v1")
    assert [version.read(name) for name in ("a.json", "one")] == [b"{}", b"rows"]
    assert version.manifest.files["one"].sha256 == hashlib.sha256(b"rows").hexdigest()
    assert (version.manifest.format, version.manifest.class_counts) == (FORMAT, {"no": 8, "yes": 2})
    assert store.current() is None


def test_a_file_can_hold_the_name_of_its_version(local):
    add(local)
    assert add(local).read("report.html") == b"<h1>v2</h1>"


def test_a_folder_without_a_manifest_does_not_exist(store):
    add(store, promote=True)
    (store.location / "versions/v2/model.json").write_bytes(b"{")
    with pytest.raises(ConfigError, match="no version 'v2'"):
        store.find("v2")
    add(store)
    assert [version.name for version in store.versions()] == ["v1", "v3"]
    assert store.find().name == "v1"


def test_a_failed_write_leaves_nothing(local):
    with pytest.raises(StoreError, match=r"absent\.parquet"):
        local.add(MODEL, {"a": b"1", "b": local.location / "absent.parquet"}, RECORD)
    assert (local.location / "versions").children() == []


def test_an_empty_store_says_to_train(local):
    with pytest.raises(ConfigError, match="leastcost train"):
        local.find()


def test_a_version_name_is_not_a_path(local):
    add(local)
    with pytest.raises(ConfigError, match="Use one of 'v1'"):
        local.find("../versions/v1")


def test_repeated_rollback_walks_back_through_history(store):
    for promote in (True, False, True, True):
        add(store, promote)
    assert store.rollback().name == "v3"
    add(store, promote=True)
    assert [store.rollback().name, store.rollback().name] == ["v3", "v1"]
    with pytest.raises(ConfigError, match="no earlier version"):
        store.rollback()
    with pytest.raises(ConfigError, match="never been current"):
        store.rollback("v2")
    assert store.rollback("v4").name == store.current().name == "v4"
    assert [record.version for record in store.history()] == ["v1", "v3", "v4", "v3", "v5", "v3", "v1", "v4"]


def test_a_deleted_current_version_can_be_rolled_back_and_keeps_its_name(local):
    add(local, promote=True)
    add(local, promote=True).location.delete()
    with pytest.raises(StoreError, match="v2, is gone"):
        local.current()
    assert local.rollback().name == "v1"
    assert add(local).name == "v3"


def test_writers_at_once_share_no_name_and_lose_no_promotion(store):
    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(lambda _: add(store, promote=True).name, range(6)))
    assert len(set(names)) == 6
    assert sorted(record.version for record in store.history()) == sorted(names)
    assert all(store.find(name).read("report.html") == f"<h1>{name}</h1>".encode() for name in names)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"<h1>v7</h1>", "hash"), (b"<h1>", "4 bytes"), (None, "missing")]
)
def test_a_damaged_file_is_neither_read_nor_promoted(local, content, cause):
    version = add(local)
    file = version.location / "report.html"
    file.delete() if content is None else file.write_bytes(content)
    with pytest.raises(StoreError, match=f"{cause}.*backup"):
        version.read("report.html")
    with pytest.raises(StoreError, match=cause):
        local.promote("v1", "By hand.")
    assert local.history() == []


def test_a_later_format_is_refused(local):
    edit_manifest(add(local, promote=True), format=FORMAT + 1, files="laid out anew")
    with pytest.raises(StoreError, match=rf"format {FORMAT + 1}.*Upgrade"):
        local.current()


def test_a_damaged_manifest_does_not_hide_the_other_versions(local):
    (add(local).location / "manifest.json").write_bytes(b"\xff{")
    add(local)
    with pytest.warns(LeastcostWarning, match="v1 is left out"):
        assert [version.name for version in local.versions()] == ["v2"]


def test_a_damaged_version_is_told_from_a_pruned_one(local):
    (add(local).location / "manifest.json").write_bytes(b"{")
    local.delete(add(local).name)
    assert (local.holds("v1"), local.holds("v2")) == (True, False)
    with pytest.raises(StoreError, match=r"v1/manifest\.json is damaged"):
        local.find("v1")
    with pytest.raises(ConfigError, match="no version 'v2'"):
        local.find("v2")


@pytest.mark.parametrize(("rows", "seen_all"), [(10, True), (5, False)])
def test_a_first_manifest_is_read_with_the_later_keys(local, rows, seen_all):
    path = Path(add(local).location.path, "manifest.json")
    first = json.loads(path.read_text()) | {"format": 1, "rows": rows, "config": {"data": {"label": "y"}}}
    del first["seen_all"], first["snapshots"]
    path.write_text(json.dumps(first))
    manifest = local.find("v1").manifest
    assert (manifest.seen_all, manifest.snapshots) == (seen_all, {})
    assert (manifest.config["capacity_per"], manifest.config["decisions"]["reasons"]) == ("batch", 0)
    assert (manifest.config["data"]["label"], manifest.config["data"]["window"]) == ("y", None)


@pytest.mark.parametrize("name", ["../v2/report.html", "/report.html", "a/../../b", "a\n"])
def test_a_manifest_cannot_name_a_file_outside_its_version(local, name):
    edit_manifest(add(local), files={name: {"size": 0, "sha256": ""}})
    with pytest.raises(StoreError, match="damaged"):
        local.find("v1")


def test_a_link_out_of_the_version_is_not_followed(local, tmp_path):
    version = add(local)
    report = Path(version.location.path, "report.html")
    report.rename(tmp_path / "outside")
    report.symlink_to(tmp_path / "outside")
    with pytest.raises(StoreError, match="leads out"):
        version.read("report.html")


WRITER = """
import sys, types
from leastcost.io.location import Location
from leastcost.io.records import FORMAT
from leastcost.store.versions import Provenance, Store

store, record = Store(Location.of(sys.argv[1])), Provenance.model_validate_json(sys.argv[2])
print(flush=True)
while True:
    with store.lock():
        version = store.add(types.SimpleNamespace(dump=dict), {"data": bytes(100_000)}, record)
        store.promote(version.name, "")
"""


def test_a_killed_writer_leaves_every_version_whole_and_no_lock(local):
    add(local, promote=True)
    moments = random.Random(0)
    for _ in range(3):
        command = [sys.executable, "-c", WRITER, str(local.location), RECORD.model_dump_json()]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            time.sleep(moments.uniform(0.02, 0.2))
            writer.kill()
        assert writer.returncode == -9
        local.current().verify()
        with local.lock():
            assert add(local, promote=True).name == local.current().name
    for version in local.versions():
        version.verify()
