import errno
import pickle
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from leastcost.errors import ConfigError, StoreError
from leastcost.io.location import Location, reaching, redact


@pytest.fixture
def folder(anywhere):
    return anywhere


def test_files_are_written_listed_read_and_deleted(folder):
    inner = folder / "año 1"
    assert (inner.exists(), inner.children()) == (False, [])
    (inner / "b.gz").write_bytes(b"old")
    (inner / "b.gz").write_bytes(b"new")
    (inner / "a" / "deep").write_bytes(b"")
    assert [child.name for child in inner.children()] == ["a", "b.gz"]
    assert pickle.loads(pickle.dumps(inner / "b.gz")).read_bytes() == b"new"
    assert (inner / "a" / "deep").read_bytes() == b""
    (inner / "b.gz").delete()
    assert inner.children() == [inner / "a"]
    inner.delete()
    inner.delete()
    assert not inner.exists()


def test_reading_an_absent_file_names_it(folder):
    with pytest.raises(StoreError, match=r"Cannot read .*absent"):
        (folder / "absent").read_bytes()


def test_a_failed_write_leaves_nothing(tmp_path):
    (tmp_path / "taken" / "inside").mkdir(parents=True)
    with pytest.raises(StoreError, match="Cannot write"):
        Location.of(tmp_path / "taken").write_bytes(b"x")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_a_full_disk_is_a_store_error(tmp_path):
    with pytest.raises(StoreError, match="No space left"), reaching(Location.of(tmp_path), "write"):
        raise OSError(errno.ENOSPC, "")


def test_relative_paths_and_file_uris_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        Location.of("x/../a b") == Location.of((tmp_path / "a b").as_uri()) == Location.of(tmp_path) / "a b"
    )


def test_credentials_are_kept_for_use_and_never_shown():
    location = Location.of("s3://KEY:se/cr%2Bet@bucket/day-?/?region=eu-west-1") / "a"
    assert location.cloud.credentials == ("KEY", "se/cr+et")
    assert str(location) == "s3://bucket/day-?/a?region=eu-west-1"
    assert "KEY" not in repr(location)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see s3://KEY:a/b@bucket/x now", "see s3://bucket/x now"),
        ("s3://bucket/x?secret_key=abc&region=r", "s3://bucket/x?secret_key=***&region=r"),
        ("postgresql://me:p@ss@host/db?sig=x", "postgresql://host/db?sig=***"),
        ("abfss://box@acct.dfs.core.windows.net/x", "abfss://box@acct.dfs.core.windows.net/x"),
        ("s3://bucket/me@work/x", "s3://bucket/me@work/x"),
    ],
)
def test_credentials_are_removed_from_a_uri(text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize("uri", ["gs://me:hidden@bucket/x", "s3://", "s3://bucket?secret_key=hidden"])
def test_unusable_uris_are_refused_without_their_secret(uri):
    with pytest.raises(ConfigError) as refusal:
        Location.of(uri)
    assert "hidden" not in str(refusal.value)


def test_an_unreachable_endpoint_is_a_clear_error(s3_endpoint, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(StoreError, match=r"Cannot reach s3://bucket/x.*AWS_ENDPOINT_URL") as fault:
            Location.of("s3://KEY:hidden@bucket/x").exists()
    assert "hidden" not in str(fault.value)


def test_each_way_to_write_an_azure_place_gives_the_same_one():
    full = Location.of("abfss://box@acct.dfs.core.windows.net/a//b/")
    assert full == Location.of(str(full)) == Location.of("az://box/a/b?account=acct")


@pytest.mark.parametrize("option", ["scheme=http", "region=eu-west-1"])
def test_a_path_after_the_options_is_refused(option):
    with pytest.raises(ConfigError, match="path goes before"):
        Location.of(f"s3://risk?{option}/models")


@pytest.mark.parametrize(
    ("connection", "settings"),
    [
        (
            "BlobEndpoint=https://acct.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=a%3D",
            {
                "account_name": "acct",
                "sas_token": "sv=1&sig=a%3D",
                "endpoint": "https://acct.blob.core.windows.net/",
            },
        ),
        (
            "AccountName=acct;AccountKey=a2V5;EndpointSuffix=core.chinacloudapi.cn",
            {
                "account_name": "acct",
                "account_key": "a2V5",
                "endpoint": "https://acct.blob.core.chinacloudapi.cn",
            },
        ),
    ],
)
def test_an_azure_connection_string_is_honoured(connection, settings, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection)
    assert Location.of("az://box/a").cloud.settings() == settings


def test_a_blob_on_azure_is_never_seen_empty(az):
    (file := Location.of(az) / "record").write_bytes(b"0")
    with ThreadPoolExecutor(1) as pool:
        writing, sizes = pool.submit(lambda: [file.write_bytes(b"1") for _ in range(15)]), set()
        while not writing.done():
            sizes.add(file.fs.get_file_info(file.path).size)
    assert writing.result() and sizes == {1} and file.parent.children() == [file]
