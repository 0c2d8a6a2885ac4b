import pickle
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leastcost.columns.values import to_frame
from leastcost.errors import DataError, LeastcostWarning
from leastcost.io.location import Location
from leastcost.io.parquet import BATCH_BYTES, BATCH_ROWS
from leastcost.io.source import Source


def write(path, columns, **options):
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), buffer, **options)
    Location.of(path).write_bytes(buffer.getvalue().to_pybytes())
    return path


def two_files(folder, first, second):
    write(folder / "a.parquet", {"n": range(len(first)), "x": first})
    write(folder / "b.parquet", {"n": range(len(second)), "x": second})
    return Source.open(folder)


@pytest.fixture
def folder(anywhere):
    return anywhere / "mes données"


def test_a_folder_is_read_in_natural_order_without_its_markers(folder):
    for number in (10, 2, 1):
        write(folder / f"part-{number}.parquet", {"été 1": [number]})
    write(folder / "part-3.parquet", {"other": pa.array([], pa.string())})
    for name in ("_SUCCESS", ".part-1.parquet.crc", "part-1.parquet.md5", "_temporary/0/part.parquet"):
        (folder / name).write_bytes(b"x")
    assert Source.open(folder).read().to_pydict() == {"été 1": [1, 2, 10]}


def test_hive_values_stay_text_and_are_decoded(folder):
    for i, value in enumerate(["01", "S%C3%A3o%20Paulo%2F1", "__HIVE_DEFAULT_PARTITION__"]):
        write(folder / f"_shop={value}" / "0.parquet", {"x": [i, i]})
    source = Source.open(folder)
    assert source.read(["_shop"])["_shop"].to_pylist() == ["01"] * 2 + ["São Paulo/1"] * 2 + [None] * 2
    for alone in (folder / "_shop=01", folder / "_shop=01" / "0.parquet", folder / "*=01"):
        assert Source.open(alone).read().to_pydict() == {"x": [0, 0], "_shop": ["01", "01"]}


def test_a_stored_column_wins_over_its_folder(tmp_path):
    write(tmp_path / "k=1" / "0.parquet", {"k": [1]})
    assert Source.open(tmp_path).read().to_pydict() == {"k": [1]}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.pq", [0]),
        ("*/*.pq", [1]),
        ("**/*.pq", [0, 1, 2]),
        ("b/**", [1, 2]),
        ("[b]", [1, 2]),
        ("b/?.pq", [1]),
    ],
)
def test_a_glob_reads_the_files_that_match_it(tmp_path, pattern, expected):
    for i, name in enumerate(["a.pq", "b/a.pq", "b/c/a.pq"]):
        write(tmp_path / name, {"x": [i]})
    assert Source.open(f"{tmp_path}/{pattern}").read()["x"].to_pylist() == expected


def test_a_null_column_and_a_float_column_are_one_float_column(tmp_path):
    column = two_files(tmp_path, pa.nulls(2), [1.5]).read()["x"]
    assert (column.type, column.to_pylist()) == (pa.float64(), [None, None, 1.5])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pa.array([1], pa.int8()), [2**60 + 1], [1, 2**60 + 1]),
        ([1], [0.5], [1, 0.5]),
        ([-1], pa.array([2**64 - 1], pa.uint64()), [-1, 2**64 - 1]),
        ([Decimal("1234.57")], [0.5], [1234.57, 0.5]),
        ([Decimal("0.25")], [2**60 + 1], [0.25, 2**60 + 1]),
        ([True], [0], [1, 0]),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"], pa.string_view()), ["a", "b"]),
        ([b"a"], ["b"], ["a", "b"]),
        (pa.array([None], pa.int32()), ["b"], [None, "b"]),
        (pa.array([None], pa.float64()), [2**60 + 1], [None, 2**60 + 1]),
        ([date(2024, 1, 2)], [datetime(2024, 1, 2, 3)], [datetime(2024, 1, 2), datetime(2024, 1, 2, 3)]),
        (
            pa.array([0], pa.timestamp("ms", "Asia/Tokyo")),
            pa.array([0], pa.timestamp("ns", "UTC")),
            [datetime(1970, 1, 1, tzinfo=UTC)] * 2,
        ),
        ([[1]], [[0.5]], [[1], [0.5]]),
    ],
)
def test_types_that_drift_keep_their_values(tmp_path, first, second, expected):
    assert two_files(tmp_path, first, second).read()["x"].to_pylist() == expected


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([1], ["one"], r"'x' is int64 in .*a.parquet but string in .*b.parquet"),
        ([2**60 + 1], [0.5], r"'x' is int64 in .*a.parquet.*double"),
        ([datetime(2024, 1, 1)], pa.array([0], pa.timestamp("us", "Asia/Tokyo")), "'x' is timestamp.*Tokyo"),
    ],
)
def test_types_that_clash_are_an_error_only_when_read(tmp_path, first, second, message):
    source = two_files(tmp_path, first, second)
    assert source.read(["n"]).num_rows == 2
    with pytest.raises(DataError, match=message):
        source.read()


def test_a_column_that_some_files_lack_does_not_vanish(tmp_path):
    write(tmp_path / "a.parquet", {"x": [1]})
    write(tmp_path / "b.parquet", {"late": [3], "x": [2]})
    source = Source.open(tmp_path)
    with pytest.warns(LeastcostWarning, match=r"'late' is missing from .*a.parquet"):
        assert source.read(["late"]).to_pydict() == {"late": [None, 3]}
    with pytest.raises(DataError, match=r"'late' is missing from .*a.parquet \(a feature\)"):
        source.require(["x", "late"], "a feature")
    with pytest.raises(DataError, match=r"no column 'Late'.*Did you mean 'late'"):
        source.require(["Late"], "a feature")


def test_repeated_names_are_an_error_only_when_read(tmp_path):
    source = Source.open(write(tmp_path / "a.parquet", pa.table([[1], [2], [3]], names=["x", "x", "y"])))
    assert source.read(["y"]).to_pydict() == {"y": [3]}
    with pytest.raises(DataError, match=r"a.parquet has 2 columns named 'x'"):
        source.read()


def test_a_name_with_a_dot_is_not_a_nested_field(tmp_path):
    source = Source.open(write(tmp_path / "a.parquet", {"a": [{"b": 1, "c": 2}], "a.b": [3]}))
    assert source.read(["a.b"]).to_pydict() == {"a.b": [3]}
    assert source.read(["a"]).to_pydict() == {"a": [{"b": 1, "c": 2}]}


def test_only_a_named_pandas_index_is_a_column(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3]}, index=[7, 3, 4])
    frame.to_parquet(tmp_path / "unnamed.parquet")
    frame.rename_axis("id").to_parquet(tmp_path / "named.parquet")
    assert Source.open(tmp_path / "unnamed.parquet").schema.names == ["x"]
    assert to_frame(Source.open(tmp_path / "named.parquet").read())["id"].tolist() == [7, 3, 4]


def test_an_empty_table_keeps_its_columns(tmp_path):
    source = Source.open(write(tmp_path / "a.parquet", {"x": pa.array([], pa.int32())}))
    assert (source.rows, list(source.batches()), source.read().schema) == (
        0,
        [],
        pa.schema({"x": pa.int32()}),
    )
    assert ([part.rows for part in source.parts()], source.estimate_bytes()) == ([0], 0)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.csv", b"a,b\n1,2\n", "b.csv is CSV.*frame.*its own separator"),
        ("b.parquet", b"", "b.parquet is empty"),
        ("b.parquet", b"PAR1" + bytes(50), "b.parquet is cut short"),
        ("b.parquet", b"PAR1" + b"\xff" * 50 + b"\x10\0\0\0PAR1", "b.parquet is damaged"),
        ("b.json", b"{}", "b.json is not a Parquet file"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(folder, name, content, message):
    write(folder / "a.parquet", {"x": [1]})
    (folder / name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        Source.open(folder)


@pytest.mark.parametrize(("path", "message"), [("absent", "does not exist"), ("*.parquet", "no data files")])
def test_no_files_is_an_error(folder, path, message):
    with pytest.raises(DataError, match=message):
        Source.open(folder / path)


def test_a_flipped_bit_is_caught_by_the_page_checksum(tmp_path):
    path = write(tmp_path / "a.parquet", {"x": range(1000)}, compression=None, write_page_checksum=True)
    content = bytearray(path.read_bytes())
    content[500] ^= 1
    path.write_bytes(content)
    with pytest.raises(DataError, match=r"a.parquet is damaged.*checksum"):
        Source.open(path).read()


def test_text_that_is_not_utf8_is_refused(tmp_path):
    path = write(tmp_path / "a.parquet", {"x": pa.array([b"caf\xe9"]).view(pa.string())})
    with pytest.raises(DataError, match=r"a.parquet is damaged.*UTF8"):
        Source.open(path).read()


def test_a_file_replaced_or_removed_after_opening_is_an_error(folder):
    source = Source.open(write(folder / "a.parquet", {"x": [1]}))
    write(folder / "a.parquet", {"x": [2]})
    assert Source.open(folder).stamp() != source.stamp()
    with pytest.raises(DataError, match=r"a.parquet was changed"):
        source.read()
    folder.delete()
    for use in (source.read, source.fingerprint):
        with pytest.raises(DataError, match=r"a.parquet was changed or removed"):
            use()


def test_a_file_rewritten_between_batches_is_an_error(tmp_path):
    path = write(tmp_path / "a.parquet", {"x": np.arange(2 * BATCH_ROWS)})
    batches = Source.open(path).batches()
    next(batches)
    path.write_bytes(b"PAR1")
    with pytest.raises(DataError, match="was changed"):
        next(batches)


def test_the_fingerprint_follows_the_content_not_the_place(tmp_path):
    write(tmp_path / "a" / "k=1" / "0.parquet", {"x": [1]})
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    shutil.copytree(tmp_path / "a" / "k=1", tmp_path / "other_key" / "k=2")
    write(tmp_path / "other_value" / "k=1" / "0.parquet", {"x": [2]})
    prints = [
        Source.open(tmp_path / name).fingerprint() for name in ("a", "copy", "other_key", "other_value")
    ]
    assert prints[0] == prints[1]
    assert len(set(prints)) == 3


def test_parts_cover_every_row_in_order_and_travel_alone(folder):
    write(folder / "0.parquet", {"x": range(25)}, row_group_size=5)
    write(folder / "1.parquet", {"x": range(25, 28)})
    write(folder / "2-last.parquet", {"x": range(28, 50)})
    parts = Source.open(folder).parts(rows=10)
    assert [part.rows for part in parts] == [10, 10, 8, 22]
    assert len({part.stamp() for part in parts}) == 4
    assert b"2-last" not in pickle.dumps(parts[0])
    assert [x for part in pickle.loads(pickle.dumps(parts)) for x in part.read()["x"].to_pylist()] == [
        *range(50)
    ]


def test_small_files_are_joined_into_one_batch(tmp_path):
    for i in range(30):
        write(tmp_path / f"{i}.parquet", {"x": [i]})
    assert [batch.num_rows for batch in Source.open(tmp_path).batches()] == [30]


def test_batches_of_wide_rows_are_bounded_in_bytes(tmp_path):
    text = pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), ["x" * 2000])
    source = Source.open(write(tmp_path / "a.parquet", {"text": text}, store_schema=False))
    assert max(batch.nbytes for batch in source.batches()) < 1.5 * BATCH_BYTES
    assert source.estimate_bytes() == pytest.approx(50_000 * 2000, rel=0.05)


def test_one_huge_row_group_is_not_loaded_whole(tmp_path):
    rows = 6_000_000
    options = {"row_group_size": rows, "compression": None, "use_dictionary": False}
    source = Source.open(write(tmp_path / "a.parquet", {"x": np.arange(rows)}, **options))
    before = pa.total_allocated_bytes()
    assert max(pa.total_allocated_bytes() for _ in source.batches()) - before < 8 * rows / 3


def test_frames_keep_large_ids_and_read_decimals_as_numbers():
    big = 2**60 + 1
    table = pa.table(
        {
            "signed": [big, None],
            "unsigned": pa.array([2**64 - 1, None], pa.uint64()),
            "decimal": [Decimal(big), None],
            "huge": [Decimal(10**30 + 1), None],
            "price": [Decimal("1234.57"), None],
        }
    )
    frame = to_frame(table)
    assert [frame[name][0] for name in frame] == [big, 2**64 - 1, big, 10**30 + 1, 1234.57]
    assert frame.iloc[1].isna().all()


def test_every_file_of_parquet_testing_is_read(shared_data):
    paths = sorted((shared_data / "parquet-testing").glob("*.parquet"))
    assert paths
    for path in paths:
        expected = pq.read_table(path, coerce_int96_timestamp_unit="us")
        table = Source.open(path).read()
        assert to_frame(table).shape == expected.shape, path.name
        assert table.to_pandas().equals(expected.cast(table.schema).to_pandas()), path.name


def test_spark_times_past_2262_do_not_wrap(shared_data):
    column = Source.open(shared_data / "parquet-testing" / "int96_from_spark.parquet").read().column(0)
    assert column[2].as_py().year == 9999
