import hashlib
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from leastcost.columns.identity import id_keys, id_order, row_keys, value_sums
from leastcost.columns.values import to_frame

pytestmark = pytest.mark.filterwarnings("error")


def keys(values, id_column="x"):
    table = pa.table({"x": values})
    found = row_keys(table, id_column, ["x"]).tolist()
    assert found == row_keys(to_frame(table), id_column, ["x"]).tolist()
    return found


def test_keys_are_splitmix64_and_blake2b():
    # The first output of SplitMix64 from the seed 0.
    assert keys([0]) == [0xE220A8397B1DCDAF]
    assert keys(["é"]) == [int.from_bytes(hashlib.blake2b("é".encode(), digest_size=8).digest(), "little")]


@pytest.mark.parametrize("id_column", ["x", None])
@pytest.mark.parametrize(
    "spellings",
    [
        [[-7, None], [-7.0, np.nan], ["-7", None], [Decimal("-7.0"), None], pa.array([-7, None], pa.int8())],
        [[10**18 - 1], [str(10**18 - 1)], [Decimal(10**18 - 1)]],
        [[2**62 + 1], [str(2**62 + 1)], [Decimal(2**62 + 1)], pa.array([2**62 + 1], pa.uint64())],
        [[date(2024, 1, 2)], [datetime(2024, 1, 2)], pa.array([datetime(2024, 1, 2)], pa.timestamp("ns"))],
        [["a"], pa.array(["a"]).dictionary_encode(), [b"a"]],
        [[None], [np.nan], pa.nulls(1, pa.string())],
    ],
)
def test_a_key_does_not_depend_on_the_type(spellings, id_column):
    assert len({tuple(keys(values, id_column)) for values in spellings}) == 1
    assert len({tuple(id_keys(pa.table({"x": values})["x"])) for values in spellings}) == 1


@pytest.mark.parametrize(
    "values",
    [
        [2**53, 2**53 + 1, 2**62, 2**62 + 1, 0, None],
        ["1", "01", "1.5", "", None],
        [[1], [2], None],
        [1e8 + 0.5, 1e8 + 1.5],
    ],
)
def test_different_ids_have_different_keys(values):
    assert len(set(keys(values))) == len(set(id_keys(pa.chunked_array([values])))) == len(values)


def test_text_ids_that_differ_in_one_byte_or_in_length_have_different_keys_wherever_they_stand():
    texts = sorted({"a" * at + odd + "a" * rest for at in range(20) for rest in range(20) for odd in "ab\0"})
    found = id_keys(pa.chunked_array([texts]))
    assert len(set(found)) == len(texts)
    assert id_keys(pa.chunked_array([texts[:7], texts[7:]])[5:]).tolist() == found[5:].tolist()


def test_the_order_of_a_whole_number_id_is_the_number():
    numbers = [-(10**17), -1, 0, 1, 12345, 10**18 - 1]
    assert id_order(id_keys(pa.chunked_array([numbers]))).tolist() == numbers


def test_a_sum_of_values_ignores_the_order_and_types_of_columns_but_not_their_names():
    sums = value_sums(pa.table({"a": [1, 2], "b": [2, 1], "c": ["x", "x"]}))
    other = pa.table({"c": pa.array(["x", "x"]).dictionary_encode(), "b": [2.0, 1.0], "a": [1.0, 2.0]})
    assert sums.tolist() == value_sums(other).tolist() and sums[0] != sums[1]


def test_a_row_is_known_by_its_values_under_their_names():
    frame = pd.DataFrame({"a": [0.1, 2, 0.1], "b": [2, 0.1, 2], "new": None})
    found = row_keys(frame, None, ["a", "b"])
    assert found.dtype == np.uint64
    assert found[0] == found[2] != found[1]
    assert row_keys(frame.astype({"a": "float32"}), None, ["new", "b", "a"]).tolist() == found.tolist()
    assert len(row_keys(frame[:0], "a")) == 0
