"""Which files a path stands for, in which order, and what their folders say about them."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from urllib.parse import unquote

from pyarrow.fs import FileInfo, FileSelector, FileType

from leastcost.data.location import Location, reaching
from leastcost.errors import DataError

Partition = tuple[tuple[str, str | None], ...]

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
SIDECARS = (".crc", ".md5", ".sha1", ".sha256", ".sha512", ".done", ".success", ".md", "_$folder$")
# These tables keep replaced files beside the live ones, and only their log tells which is which.
TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}

_WILDCARD = re.compile(r"[*?\[]")
_KEY_VALUE = re.compile(r"([^=]+)=(.*)", re.DOTALL)


class NoFilesError(DataError):
    """The folder is there, but nothing has arrived in it."""


def list_files(location: Location) -> list[tuple[FileInfo, Partition]]:
    """The data files of a file, folder or glob, in natural order, each with its Hive values."""
    info = location.info()
    if info.type == FileType.File:
        root, found = location.parent, [info]
    elif info.type == FileType.Directory:
        root, found = location, list(_walk(location))
    elif wildcard := _WILDCARD.search(location.path):
        fixed = location.path[: wildcard.start()].rpartition("/")[0]
        root = location.at(fixed or "/")
        pattern = location.path[len(fixed) + 1 :].split("/")
        found = list({info.path: info for info in _glob(root, pattern)}.values())
    else:
        raise DataError(f"{location} does not exist. Give a Parquet file, a folder of them or a glob.")
    if not found:
        raise NoFilesError(
            f"{location} holds no data files. Check the path; names that start with '_' or '.' are skipped."
        )
    found.sort(key=lambda info: [natural(name) for name in info.path.split("/")])
    return [(info, _partition(info.path, root.path)) for info in found]


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts part-2 before part-10."""
    pieces = re.split(r"([0-9]{1,100})", name)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name


def _entries(folder: Location) -> Iterator[FileInfo]:
    with reaching(folder, "list"):
        entries = folder.fs.get_file_info(FileSelector(folder.path, allow_not_found=True))
    for info in entries:
        name = info.base_name
        if name in TABLE_LOGS:
            raise DataError(
                f"{folder} is a {TABLE_LOGS[name]} table, whose folder also holds deleted rows. "
                "Export a snapshot of it as plain Parquet."
            )
        if info.type == FileType.Directory:
            if not name.startswith(("_", ".")) or (name.startswith("_") and "=" in name):
                yield info
        elif not name.startswith(("_", ".")) and not name.lower().endswith(SIDECARS):
            yield info


def _walk(folder: Location) -> Iterator[FileInfo]:
    return _glob(folder, ["*"])


def _glob(folder: Location, pattern: list[str]) -> Iterator[FileInfo]:
    """A folder that matches the whole pattern stands for all the files under it."""
    first, *rest = pattern
    if first == "**" and rest:
        yield from _glob(folder, rest)
    for info in _entries(folder):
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
