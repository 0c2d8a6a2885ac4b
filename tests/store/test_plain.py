import io
import json
import zipfile

import numpy as np
import pytest

from leastcost.store import plain


def round_trip(tree):
    files = plain.to_files(tree)
    return plain.from_files(files[plain.TREE], files[plain.ARRAYS])


def test_arrays_bytes_and_awkward_keys_come_back_as_they_were():
    matrix = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3))
    back = round_trip(
        {"../$é": [matrix, b"\x00\xff", None], "leaves": {"0": np.array([], np.int8)}, "n": np.int64(2**60)}
    )
    np.testing.assert_array_equal(back["../$é"][0], matrix, strict=True)
    np.testing.assert_array_equal(back["leaves"]["0"], np.array([], np.int8), strict=True)
    assert back["../$é"][1:] == [b"\x00\xff", None]
    assert back["n"] == 2**60


@pytest.mark.parametrize("tree", [{"a": np.array([object()])}, {"a": {1: 2}}, {"a": object()}])
def test_what_is_not_plain_is_refused(tree):
    with pytest.raises(TypeError):
        plain.to_files(tree)


def test_a_pickled_array_is_not_loaded():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, archive.open("0.npy", "w") as member:
        np.lib.format.write_array(member, np.array([{"a": 1}]), allow_pickle=True)
    tree = json.dumps({"tree": {"a": None}, "leaves": [{"path": ["a"], "kind": "array"}]})
    with pytest.raises(ValueError, match="allow_pickle"):
        plain.from_files(tree.encode(), buffer.getvalue())
