from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from leastcost.errors import ConfigError, DataError, StoreError
from leastcost.io import locks
from leastcost.io.location import Location
from leastcost.io.output import Output, read_output, write_parquet

SCHEMA = pa.schema({"x": pa.int64()})


@pytest.fixture
def place(anywhere, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 4.0)
    return anywhere / "my öut"


def run(place, values, overwrite=False, fail=None, clear=()):
    """Writes a part for each value, and returns the values that it had to write."""
    written = []
    with Output.open(place, {"input": values}, {"its input": clear}, overwrite) as output:
        if output.finished is None:
            for number, value in enumerate(values):
                if fail and number == 1:
                    raise fail
                if not output.part(number).exists():
                    write_parquet(output.part(number), SCHEMA, [pa.table({"x": [value]})])
                    written.append(value)
            output.commit(output.record(len(values), {"note": "ours"}))
    return written


def read(place):
    return pd.read_parquet(place.path, filesystem=place.fs)["x"].tolist()


def test_an_output_opens_in_order_and_a_rerun_does_nothing(place):
    values = list(range(12, 0, -1))
    assert run(place, values) == values
    assert run(place, values) == []
    assert read(place) == values
    assert read_output(place).details == {"note": "ours"}
    assert [child.name for child in place.children()][:3] == [
        "_SUCCESS",
        "_leastcost.json",
        "part-000000.parquet",
    ]
    assert place.parent.children() == [place]


def test_an_interrupted_output_is_absent_and_resumes(place):
    with pytest.raises(KeyboardInterrupt):
        run(place, [1, 2, 3], fail=KeyboardInterrupt)
    assert not (place if place.is_local else place / "_SUCCESS").exists()
    assert run(place, [1, 2, 3]) == [2, 3]
    assert read(place) == [1, 2, 3]


def test_the_parts_of_another_job_are_not_resumed(place):
    with pytest.raises(KeyboardInterrupt):
        run(place, [1, 2], fail=KeyboardInterrupt)
    assert run(place, [7]) == read(place) == [7]


def test_another_job_needs_overwrite_and_keeps_the_old_output_until_it_succeeds(place):
    run(place, [1, 2, 3])
    with pytest.raises(ConfigError, match=r"differs in its input.*set `overwrite`"):
        run(place, [4, 5])
    with pytest.raises(DataError):
        run(place, [4, 5], overwrite=True, fail=DataError())
    assert read(place) == [1, 2, 3]
    run(place, [4, 5], overwrite=True)
    assert read(place) == [4, 5]


@pytest.mark.parametrize("name", ["notes.txt", "more/notes.txt", "part-000000.parquet"])
def test_a_users_file_is_never_overwritten(place, name):
    run(place, [1])
    (place / name).write_bytes(b"mine")
    with pytest.raises(ConfigError, match="did not write"):
        run(place, [2], overwrite=True)
    assert (place / name).read_bytes() == b"mine"


def test_another_tools_output_is_never_overwritten(place):
    (place / "_SUCCESS").write_bytes(b"")
    with pytest.raises(ConfigError, match="did not write"):
        run(place, [1], overwrite=True)
    with pytest.raises(ConfigError, match="is a file"):
        run(place / "_SUCCESS", [1], overwrite=True)


def test_a_file_that_appears_during_the_run_is_kept(place):
    with pytest.raises(ConfigError, match="did not write"), Output.open(place, {}, {}, True) as output:
        write_parquet(output.part(0), SCHEMA, [])
        (place / "notes.txt").write_bytes(b"mine")
        output.commit(output.record(1, {}))
    assert (place / "notes.txt").read_bytes() == b"mine"


def test_a_lost_part_is_noticed(place):
    run(place, [1, 2])
    (place / "part-000001.parquet").delete()
    with pytest.raises(StoreError, match="removed or changed"):
        read_output(place)
    with pytest.raises(ConfigError, match="lost some"):
        run(place, [1, 2])
    assert run(place, [1, 2], overwrite=True) == read(place) == [1, 2]


def test_two_runs_at_once_do_the_work_once(place):
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda _: run(place, [1, 2]), range(2))) == [[], [1, 2]]
    assert read(place) == [1, 2]


def test_on_s3_an_output_without_its_marker_is_absent_and_is_replaced(s3):
    place = Location.of(s3) / "out"
    run(place, [1, 2])
    (place / "_SUCCESS").delete()
    assert read_output(place) is None
    assert run(place, [3]) == read(place) == [3]


def test_an_empty_folder_may_be_the_output(tmp_path):
    (tmp_path / "out").mkdir()
    assert run(Location.of(tmp_path / "out"), [1]) == [1]


def test_a_writer_that_fails_leaves_no_file(place):
    def tables():
        yield pa.table({"x": [1]})
        raise DataError

    with pytest.raises(DataError):
        write_parquet(place / "part.parquet", SCHEMA, tables())
    assert place.children() == []


@pytest.mark.parametrize(
    ("input", "output"),
    [
        ("data", "data"),
        ("data", "data/out"),
        ("data/in/a.parquet", "data"),
        ("data/*", "data/out"),
        ("data/*/*.parquet", "data/out"),
        ("data/**/*.parquet", "data/a/b"),
        ("data", "link/out"),
        ("link", "data/in/.."),
    ],
)
def test_an_output_stays_clear_of_its_input(tmp_path, input, output):
    (tmp_path / "data").mkdir()
    (tmp_path / "link").symlink_to("data")
    with pytest.raises(ConfigError, match="overlaps its input"):
        run(Location.of(tmp_path / output), [1], overwrite=True, clear=[Location.of(tmp_path / input)])
    assert list((tmp_path / "data").iterdir()) == []


@pytest.mark.parametrize("input", ["data/*.parquet", "data/out2", "data/a.parquet", "data/day=*"])
def test_an_output_may_lie_beside_its_input(tmp_path, input):
    assert run(Location.of(tmp_path / "data/out"), [1], clear=[Location.of(tmp_path / input)]) == [1]


@pytest.mark.skipif(not Path("/dev/shm").is_mount(), reason="needs a mount point")
def test_a_mount_point_is_refused_before_any_work():
    with pytest.raises(ConfigError, match="is a mount point"):
        run(Location.of("/dev/shm"), [1])
