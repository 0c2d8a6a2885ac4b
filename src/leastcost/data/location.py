"""A place on a local disk or in S3, and the few things that are done with one."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode

from pyarrow import fs as arrow_fs

from leastcost.errors import ConfigError, StoreError, listed

S3_OPTIONS = ("endpoint_override", "region", "scheme")

# A secret may hold a slash and a key may hold a glob's "?", so a general URL parser would misread both.
_S3_URI = re.compile(
    r"(?:(?P<key>[^/:@]*):(?P<secret>[^@]*)@)?(?P<path>.*?)(?:\?(?P<query>\w+=[^?]*))?", re.DOTALL
)
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_USER_INFO = re.compile(r"(?<=://)(?:[^/:@\s]*:[^@\s]*|[^/@\s]*)@")
_SECRET_OPTION = re.compile(r"(?i)([?&][\w-]*(?:key|secret|token|password|signature)[\w-]*=)[^&\s'\"]*")


def redact(text: str) -> str:
    """The text without the credentials of any URI in it."""
    return _SECRET_OPTION.sub(r"\1***", _USER_INFO.sub("", text))


@dataclass(frozen=True, repr=False, slots=True)
class Location:
    """`path` is what `fs` takes: an absolute local path, or "bucket/key"."""

    path: str
    is_local: bool = True
    options: tuple[tuple[str, str], ...] = ()
    credentials: tuple[str, str] | None = field(default=None, compare=False)

    @classmethod
    def of(cls, where: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        scheme = _SCHEME.match(text)
        if scheme is None:
            return cls(os.path.normpath(Path(text).expanduser().absolute()))
        rest = text[scheme.end() :]
        if scheme[1].lower() == "file":
            return cls.of(unquote(rest))
        if scheme[1].lower() == "s3":
            return _s3_location(rest)
        raise ConfigError(f"{redact(text)} is not a supported location. Give a local path or an s3:// URI.")

    def __truediv__(self, name: str) -> "Location":
        return self.at(f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        if self.is_local:
            return self.path
        return f"s3://{self.path}" + (f"?{urlencode(self.options)}" if self.options else "")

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
    def fs(self) -> arrow_fs.FileSystem:
        if self.is_local:
            return arrow_fs.LocalFileSystem()
        environment = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
        return _connect(self.options, self.credentials, environment)

    def resolved(self) -> "Location":
        """The place that any links lead to."""
        return self.at(os.path.realpath(self.path)) if self.is_local else self

    def info(self) -> arrow_fs.FileInfo:
        with reaching(self):
            return self.fs.get_file_info(self.path)

    def exists(self) -> bool:
        return self.info().type != arrow_fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self.info().type == arrow_fs.FileType.Directory

    def children(self) -> list["Location"]:
        """The files and folders directly inside, by name. None if this is absent."""
        with reaching(self):
            found = self.fs.get_file_info(arrow_fs.FileSelector(self.path, allow_not_found=True))
        return [self.at(path) for path in sorted(info.path for info in found)]

    def read_bytes(self) -> bytes:
        with reaching(self, "read"), self.fs.open_input_stream(self.path, compression=None) as stream:
            return stream.read()

    def write_bytes(self, content: bytes) -> None:
        """Afterwards the file is whole or as it was before, even if the process is killed."""
        with reaching(self, "write"):
            if self.is_local:
                _replace_file(Path(self.path), content)
            else:
                with self.fs.open_output_stream(self.path, compression=None) as stream:
                    stream.write(content)

    def make_folder(self) -> None:
        """S3 has no folders, so there it does nothing."""
        if self.is_local:
            with reaching(self, "write"):
                self.fs.create_dir(self.path)

    def delete(self) -> None:
        """Removes a file, or a folder with all that it holds. Does nothing if this is absent."""
        with reaching(self, "delete"):
            if self.is_folder():
                self.fs.delete_dir(self.path)
            elif self.exists():
                self.fs.delete_file(self.path)


@contextmanager
def reaching(location: Location, verb: str = "reach") -> Iterator[None]:
    """Turns an OSError, such as a full disk or an unreachable endpoint, into a StoreError."""
    try:
        yield
    except OSError as error:
        cause = redact(os.strerror(error.errno) if error.errno else str(error)).rstrip(". \n")
        remedy = (
            "Check the path, its permissions and the free space."
            if location.is_local
            else "Check the bucket, the credentials, AWS_REGION and AWS_ENDPOINT_URL."
        )
        raise StoreError(f"Cannot {verb} {location}: {cause}. {remedy}") from error


def _s3_location(text: str) -> Location:
    parts = _S3_URI.fullmatch(text)
    assert parts is not None  # Every group is optional.
    path, options = parts["path"].rstrip("/"), dict(parse_qsl(parts["query"] or ""))
    if not re.match(r"[\w.-]+(/|$)", path):
        raise ConfigError(
            "An S3 URI needs a bucket, as in s3://bucket/folder. Percent-encode any secret in it."
        )
    if unknown := options.keys() - S3_OPTIONS:
        raise ConfigError(
            f"s3://{path} has the option {listed(sorted(unknown))}. Use only {listed(S3_OPTIONS)}."
        )
    credentials = (unquote(parts["key"]), unquote(parts["secret"])) if parts["key"] else None
    return Location(path, False, tuple(sorted(options.items())), credentials)


@lru_cache(maxsize=8)
def _connect(
    options: tuple[tuple[str, str], ...],
    credentials: tuple[str, str] | None,
    environment: tuple[tuple[str, str], ...],
) -> arrow_fs.S3FileSystem:
    # pyarrow reads the endpoint variables only in `from_uri`, which cannot take a path with spaces.
    variables = dict(environment)
    endpoint = variables.get("AWS_ENDPOINT_URL_S3") or variables.get("AWS_ENDPOINT_URL")
    key, secret = credentials or (None, None)
    settings = {"endpoint_override": endpoint, **dict(options)}
    return arrow_fs.S3FileSystem(
        access_key=key, secret_key=secret, connect_timeout=5, allow_delayed_open=True, **settings
    )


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
