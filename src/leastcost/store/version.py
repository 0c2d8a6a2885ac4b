"""One version: an immutable folder whose files are checked against its manifest."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from leastcost.errors import LeastcostError, StoreError
from leastcost.io.location import Location, reaching
from leastcost.io.locks import confirm
from leastcost.reference.profile import REFERENCE, Reference
from leastcost.store import plain, upgrade
from leastcost.store.manifest import FILE_NAME, MANIFEST, Manifest, Provenance, StoredFile

if TYPE_CHECKING:
    from leastcost.model import Model

CHUNK_BYTES = 8 << 20
REMEDY = "Restore the version from a backup, go back with `leastcost models rollback`, or train again."

# Bytes, a file to copy, or a function that makes either from the version's name.
Content = bytes | Location | Callable[[str], bytes | Location]


@dataclass(frozen=True)
class Version:
    location: Location
    manifest: Manifest

    @classmethod
    def open(cls, location: Location) -> "Version":
        return cls(location, upgrade.manifest(location / MANIFEST, REMEDY))

    @classmethod
    def write(cls, location: Location, files: Mapping[str, Content], record: Provenance) -> "Version":
        stored: dict[str, StoredFile] = {}
        for name, content in files.items():
            stored[name] = _store(location, name, content(location.name) if callable(content) else content)
        manifest = Manifest.of(record, stored)
        confirm(location)
        (location / MANIFEST).write_bytes(manifest.model_dump_json(indent=2).encode())
        return cls(location, manifest)

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def identity(self) -> list[str]:
        """What an output knows it by. Another store has other models under the same names."""
        return [self.name, *(self.manifest.files[name].sha256 for name in (plain.TREE, plain.ARRAYS))]

    def read(self, file: str) -> bytes:
        return b"".join(self._checked_chunks(file))

    def verify(self) -> None:
        """Raises StoreError unless every file is as it was stored."""
        for file in self.manifest.files:
            for _ in self._checked_chunks(file):
                pass

    def model(self) -> "Model":
        # Listing and promoting versions should not wait for the learners' libraries to load.
        from leastcost.model import Model

        tree, arrays = self.read(plain.TREE), self.read(plain.ARRAYS)
        try:
            return Model.load(upgrade.model(plain.from_files(tree, arrays)))
        except LeastcostError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
            raise StoreError(f"The model in {self.location} cannot be loaded ({cause}). {REMEDY}") from error

    def reference(self) -> Reference:
        return upgrade.reference(self.read(REFERENCE))

    def _checked_chunks(self, name: str) -> Iterator[bytes]:
        expected = self.manifest.files.get(name)
        if expected is None:
            raise StoreError(f"The manifest in {self.location} lists no file {name!r}. {REMEDY}")
        file = self.location / name
        if file.is_local and not Path(file.resolved().path).is_relative_to(self.location.resolved().path):
            raise StoreError(f"{file} is a link that leads out of its version. {REMEDY}")
        info = file.info()
        if not info.is_file:
            raise StoreError(f"{file} is missing. {REMEDY}")
        if info.size != expected.size:
            raise StoreError(
                f"{file} is damaged: it has {info.size:,} bytes, not {expected.size:,}. {REMEDY}"
            )
        digest = hashlib.sha256()
        for chunk in _chunks(file):
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() != expected.sha256:
            raise StoreError(f"{file} is damaged: its hash is not the one in the manifest. {REMEDY}")


def _store(folder: Location, name: str, content: bytes | Location) -> StoredFile:
    if name == MANIFEST or not re.fullmatch(FILE_NAME, name):
        raise ValueError(f"{name!r} cannot name a file of a version.")
    if isinstance(content, Location):
        return _copy(content, folder / name)
    (folder / name).write_bytes(content)
    return StoredFile(size=len(content), sha256=hashlib.sha256(content).hexdigest())


def _copy(source: Location, target: Location) -> StoredFile:
    digest, size = hashlib.sha256(), 0
    target.parent.make_folder()
    with reaching(target, "write"):
        with target.fs.open_output_stream(target.path, compression=None) as stream:
            for chunk in _chunks(source):
                digest.update(chunk)
                size += stream.write(chunk)
        if target.is_local:
            with Path(target.path).open("rb") as file:
                os.fsync(file.fileno())
    return StoredFile(size=size, sha256=digest.hexdigest())


def _chunks(file: Location) -> Iterator[bytes]:
    with reaching(file, "read"), file.fs.open_input_stream(file.path, compression=None) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk
