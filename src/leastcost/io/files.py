"""Which files a path stands for, in which order, and what their folders say about them."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from pyarrow.fs import FileInfo, FileType

from leastcost.errors import DataError
from leastcost.io import commit_logs
from leastcost.io.location import Location

# Values are text from folder names, and of any type from a table.
Partition = tuple[tuple[str, Any], ...]

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
SIDECARS = (".crc", ".md5", ".sha1", ".sha256", ".sha512", ".done", ".success", ".md", "_$folder$")

_WILDCARD = re.compile(r"[*?\[]")
_KEY_VALUE = re.compile(r"([^=]+)=(.*)", re.DOTALL)


class NoFilesError(DataError):
    """The folder is there, but nothing has arrived in it."""


def list_files(location: Location) -> list[tuple[FileInfo, Partition]]:
    """The data files of a file, folder or glob, in natural order, each with its Hive values."""
    info = location.info()
    if info.type != FileType.NotFound:
        commit_logs.refuse_part_of_table(location)
    if info.type == FileType.File:
        root, found = location.parent, [info]
    elif info.type == FileType.Directory:
        root, found = location, list(_glob(location, ["*"], is_root=True))
        if (root / commit_logs.STREAM_LOG).exists():
            committed = commit_logs.streamed_files(root)
            found = [info for info in found if info.base_name in committed]
    elif wildcard := _WILDCARD.search(location.path):
        fixed = location.path[: wildcard.start()].rpartition("/")[0]
        root = location.at(fixed or "/")
        pattern = location.path[len(fixed) + 1 :].split("/")
        commit_logs.refuse_part_of_table(root)
        found = list({info.path: info for info in _glob(root, pattern)}.values())
    else:
        raise DataError(f"{location} does not exist. Give a Parquet file, a folder of them or a glob.")
    if not found:
        raise NoFilesError(
            f"{location} holds no data files. Check the path; names that start with '_' or '.' are skipped."
        )
    found.sort(key=lambda info: [natural(name) for name in info.path.split("/")])
    return [(info, _partition(info.path, root.path)) for info in found]


@lru_cache(maxsize=256)
def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts part-2 before part-10."""
    pieces = re.split(r"([0-9]{1,100})", name)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name


def _entries(folder: Location, is_root: bool) -> Iterator[FileInfo]:
    entries = folder.entries()
    names = {info.base_name for info in entries}
    commit_logs.refuse_table(folder, names - {commit_logs.STREAM_LOG} if is_root else names)
    uncommitted = commit_logs.uncommitted_files(folder, names)
    for info in (info for info in entries if info.base_name not in uncommitted):
        name = info.base_name
        if info.path.rstrip("/") == folder.path:
            raise DataError(
                f"Keys under {folder} have a doubled slash, which neither Spark nor pandas can read. "
                "Copy them to keys with single slashes."
            )
        if info.type == FileType.Directory:
            if not name.startswith(("_", ".")) or (name.startswith("_") and "=" in name):
                yield info
        elif not name.startswith(("_", ".")) and not name.lower().endswith(SIDECARS):
            yield info


def _glob(folder: Location, pattern: list[str], is_root: bool = False) -> Iterator[FileInfo]:
    """A folder that matches the whole pattern stands for all the files under it."""
    first, *rest = pattern
    if first == "**" and rest:
        yield from _glob(folder, rest)
    for info in _entries(folder, is_root):
        if info.base_name != first and not fnmatchcase(info.base_name, first):
            continue
        if info.type == FileType.Directory:
            yield from _glob(folder.at(info.path), pattern if first == "**" else rest or ["*"])
        elif not rest:
            yield info


def _partition(path: str, root: str) -> Partition:
    """The root's own trailing key=value folders count too, so one partition reads as it does in the whole."""
    folders = path.split("/")[:-1]
    start = len(root.rstrip("/").split("/"))
    while start and _KEY_VALUE.fullmatch(folders[start - 1]):
        start -= 1
    pairs = filter(None, map(_KEY_VALUE.fullmatch, folders[start:]))
    values = {unquote(pair[1]): None if pair[2] == HIVE_NULL else unquote(pair[2]) for pair in pairs}
    return tuple(values.items())
