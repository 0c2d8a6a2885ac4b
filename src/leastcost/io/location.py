"""A place on a local disk or in a cloud, and the few things that are done with one."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from pyarrow import ArrowException
from pyarrow import fs as arrow_fs

from leastcost.errors import ConfigError, StoreError
from leastcost.io.clouds import ALIASES, OPTIONS, REMEDIES, Cloud, is_cloud_fault

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_USER_INFO = re.compile(r"(?<=://)(?:[^/:@\s]*:[^@\s]*|[^/@\s]*)@(?:[^/@\s]*@)*(?!\w+\.(?:dfs|blob)\.core\.)")
_MISTYPED = re.compile(r"(?i)(?:^|(?<=[\s/'\"]))(s3a?|gc?s|az|abfss?)(?::/(?!/)|//|:(?!/))[^/:@\s]*:[^@\s]*@")
_SECRET_OPTION = re.compile(r"(?i)([?&][\w-]*(?:key|secret|token|password|sig)[\w-]*=)[^&\s'\"]*")


def redact(text: str) -> str:
    """The text without the credentials of any URI in it."""
    return _SECRET_OPTION.sub(r"\1***", _USER_INFO.sub("", _MISTYPED.sub(r"\1:/", text)))


@dataclass(frozen=True, repr=False, slots=True)
class Location:
    """`path` is what `fs` takes: an absolute local path, or "bucket/key"."""

    path: str
    cloud: Cloud | None = None

    @classmethod
    def of(cls, where: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        scheme = _SCHEME.match(text)
        if scheme is None:
            return cls(os.path.normpath(Path(text).expanduser().absolute()))
        name, rest = scheme[1].lower(), text[scheme.end() :]
        if name == "file":
            return cls.of(unquote(rest))
        if name not in (*OPTIONS, *ALIASES):
            raise ConfigError(
                f"{redact(text)} is not supported. Give a local path, or an s3://, gs:// or az:// URI."
            )
        cloud, path = Cloud.parse(name, rest)
        return cls(path, cloud)

    @property
    def is_local(self) -> bool:
        return self.cloud is None

    def resolve(self, reference: str) -> "Location":
        """A path or URI that a table here names. In the same cloud, it is reached in the same way."""
        if not _SCHEME.match(reference := re.sub("^file:(//)?", "", reference)):
            return Location.of(reference) if reference.startswith("/") else self / reference
        other = Location.of(reference)
        same = self.cloud and other.cloud and self.cloud.scheme == other.cloud.scheme
        return self.at(other.path) if same else other

    def __truediv__(self, name: str) -> "Location":
        return self.at(f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.cloud.uri(self.path) if self.cloud else self.path

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    def at(self, path: str) -> "Location":
        """Another path on the same file system."""
        return replace(self, path=path)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return self.at(self.path.rpartition("/")[0] or ("/" if self.is_local else self.path))

    @property
    def root(self) -> "Location":
        """The bucket, or the top of the disk."""
        return self.at(self.path.partition("/")[0] or "/")

    @property
    def fs(self) -> arrow_fs.FileSystem:
        return self.cloud.fs if self.cloud else arrow_fs.LocalFileSystem()

    def resolved(self) -> "Location":
        """The place that any links lead to."""
        return self.at(os.path.realpath(self.path)) if self.is_local else self

    def info(self) -> arrow_fs.FileInfo:
        with reaching(self):
            info = self.fs.get_file_info(self.path)
            # Some tools mark a folder with an empty object of its name.
            if self.cloud and info.size == 0 and info.is_file and self.entries():
                return arrow_fs.FileInfo(self.path, arrow_fs.FileType.Directory)
            return info

    def exists(self) -> bool:
        return self.info().type != arrow_fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self.info().type == arrow_fs.FileType.Directory

    def children(self) -> list["Location"]:
        """The files and folders directly inside, by name. None if this is absent."""
        return [self.at(path) for path in sorted(info.path for info in self.entries())]

    def entries(self, recursive: bool = False) -> list[arrow_fs.FileInfo]:
        """What a folder holds, without any empty object that only marks a folder."""
        # On GCS, pyarrow lists only the folders that have a marker, so they are told from the files.
        derived = bool(self.cloud and self.cloud.scheme == "gs" and not recursive)
        with reaching(self, "list"):
            found = self.fs.get_file_info(arrow_fs.FileSelector(self.path, True, recursive or derived))
        found = _directly_in(self.path, found) if derived else found
        folders = {info.path for info in found if not info.is_file}
        return [info for info in found if not (info.is_file and not info.size and info.path in folders)]

    def read_bytes(self) -> bytes:
        with reaching(self, "read"), self.fs.open_input_stream(self.path, compression=None) as stream:
            return stream.read()

    def write_bytes(self, content: bytes) -> None:
        """Afterwards the file is whole or as it was before, even if the process is killed."""
        with reaching(self, "write"):
            if self.is_local:
                _replace_file(Path(self.path), content)
                return
            # On Azure, pyarrow first makes an empty blob. It deletes a folder with no lease, unlike a file.
            drafted = content and self.cloud and self.cloud.scheme == "az"
            path = (self.parent / f".{uuid.uuid4().hex}.tmp/draft").path if drafted else self.path
            with self.fs.open_output_stream(path, compression=None) as stream:
                stream.write(content)
            if drafted:
                self.fs.copy_file(path, self.path)
                self.fs.delete_dir(path.removesuffix("/draft"))

    def make_folder(self) -> None:
        """A cloud has no folders, so there it does nothing."""
        if self.is_local:
            with reaching(self, "write"):
                self.fs.create_dir(self.path)

    def delete(self) -> None:
        """Removes a file, or a folder with all that it holds. Does nothing if this is absent."""
        with reaching(self, "delete"):
            if self.is_folder():
                try:
                    self.fs.delete_dir(self.path)
                except FileNotFoundError:
                    # On GCS, pyarrow ends by deleting the folder's marker, which need not be there.
                    if self.exists():
                        raise
            elif self.exists():
                self.fs.delete_file(self.path)


@contextmanager
def reaching(location: Location, verb: str = "reach") -> Iterator[None]:
    """Turns an OSError, such as a full disk or an unreachable endpoint, into a StoreError."""
    try:
        yield
    except (OSError, ArrowException) as error:
        if not (isinstance(error, OSError) or is_cloud_fault(error)):
            raise
        number = getattr(error, "errno", None)
        cause = redact(os.strerror(number) if number else str(error))[:500].rstrip(". \n")
        local = "Check the path, its permissions and the free space."
        remedy = REMEDIES[location.cloud.scheme] if location.cloud else local
        raise StoreError(f"Cannot {verb} {location}: {cause}. {remedy}") from error


def _directly_in(folder: str, found: list[arrow_fs.FileInfo]) -> list[arrow_fs.FileInfo]:
    names = [info.path.removeprefix(f"{folder}/").partition("/") for info in found]
    files = [info for info, (_, below, _) in zip(found, names, strict=True) if info.is_file and not below]
    folders = {name for info, (name, below, _) in zip(found, names, strict=True) if below or not info.is_file}
    return files + [arrow_fs.FileInfo(f"{folder}/{name}", arrow_fs.FileType.Directory) for name in folders]


def _replace_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
