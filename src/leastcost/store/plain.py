"""A model's plain data as two files: JSON for the tree, and a NumPy archive for its arrays and bytes."""

import io
import json
import zipfile
from typing import Any

import numpy as np

from leastcost.io.location import Location

TREE = "model.json"
ARRAYS = "model.npz"
NUMERIC_KINDS = "biuf"


def to_files(plain: dict[str, Any]) -> dict[str, bytes]:
    """Arrays and bytes are listed by path beside the tree, so no key or value of a user's needs escaping."""
    leaves: list[dict[str, Any]] = []
    arrays: list[np.ndarray] = []

    def strip(node: Any, path: list[str | int]) -> Any:
        if isinstance(node, dict):
            if not all(isinstance(key, str) for key in node):
                raise TypeError(f"The keys of a model's data must be text, unlike those at {path}.")
            return {key: strip(value, [*path, key]) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [strip(value, [*path, index]) for index, value in enumerate(node)]
        if isinstance(node, bytes | bytearray):
            leaves.append({"path": path, "kind": "bytes"})
            arrays.append(np.frombuffer(node, np.uint8))
            return None
        if isinstance(node, np.ndarray):
            if node.dtype.kind not in NUMERIC_KINDS:
                raise TypeError(f"A model's arrays must be numeric, but the one at {path} is {node.dtype}.")
            leaves.append({"path": path, "kind": "array"})
            arrays.append(node)
            return None
        return node.item() if isinstance(node, np.generic) else node

    tree = strip(plain, [])
    return {TREE: json.dumps({"tree": tree, "leaves": leaves}).encode(), ARRAYS: _archive(arrays)}


def from_files(tree: bytes, arrays: bytes) -> dict[str, Any]:
    described = json.loads(tree)
    with zipfile.ZipFile(io.BytesIO(arrays)) as archive:
        for number, leaf in enumerate(described["leaves"]):
            with archive.open(f"{number}.npy") as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
            *parents, last = leaf["path"]
            node = described["tree"]
            for step in parents:
                node = node[step]
            node[last] = array.tobytes() if leaf["kind"] == "bytes" else array
    return described["tree"]


def write(folder: Location, plain: dict[str, Any]) -> None:
    for name, content in to_files(plain).items():
        (folder / name).write_bytes(content)


def read(folder: Location) -> dict[str, Any]:
    return from_files((folder / TREE).read_bytes(), (folder / ARRAYS).read_bytes())


def _archive(arrays: list[np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    # `np.savez_compressed` cannot be given the fastest level, which matters for a large forest.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return buffer.getvalue()
