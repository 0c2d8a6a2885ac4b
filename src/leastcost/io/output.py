"""A folder of Parquet parts that is whole or absent, and that a killed run can go on with.

    with Output.open(location, job={"input": source.stamp()}, keep_clear={"its input": [...]}) as output:
        if output.finished is None:
            for number, part in enumerate(parts):
                if not output.part(number).exists():
                    write_parquet(output.part(number), schema, tables_of(part))
            output.commit(output.record(len(parts), details={...}))

Parts gather in a hidden draft. On a disk it is renamed into place; in a cloud it is copied, _SUCCESS last.
"""

import errno
import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileInfo
from pydantic import BaseModel

from leastcost.errors import ConfigError, DataError, StoreError, listed
from leastcost.io.location import Location, reaching
from leastcost.io.locks import confirm, lock
from leastcost.io.overlap import check_apart
from leastcost.io.records import FORMAT, read_record

RECORD = "_leastcost.json"
SUCCESS = "_SUCCESS"
WORK = ".leastcost"


class OutputRecord(BaseModel, frozen=True):
    """`job` is all that decides the rows, and `files` has the size of each part."""

    format: int
    job: dict[str, Any]
    files: dict[str, int]
    details: dict[str, Any]


@dataclass(frozen=True)
class Output:
    """Workers may be given this to write parts. `finished` is set if the same job is already done."""

    location: Location
    job: dict[str, Any]
    overwrite: bool
    finished: OutputRecord | None = None

    @classmethod
    @contextmanager
    def open(
        cls,
        location: Location,
        job: Mapping[str, Any],
        keep_clear: Mapping[str, Iterable[Location]],
        overwrite: bool = False,
    ) -> Iterator["Output"]:
        """Waits for any other run on this output. The keys of `job` are words for messages."""
        check_apart(location, keep_clear)
        if location.exists() and not location.is_folder():
            raise ConfigError(f"The output {location} is a file, and outputs are folders. Choose another.")
        output = cls(location.resolved(), json.loads(json.dumps(job)), overwrite)
        _refuse_mount_point(output.location)
        work = output._work
        with _locked(output.location):
            if finished := output.inspect():
                work.delete()
                yield replace(output, finished=finished)
                return
            for other in work.children():
                if other != output.scratch:
                    other.delete()
            try:
                yield output
            except (ConfigError, DataError):
                # The same job would be refused again, so its parts are of no use.
                with suppress(StoreError):
                    work.delete()
                raise

    @property
    def scratch(self) -> Location:
        """For the caller's own files. It lasts until the commit, and only the same job finds it again."""
        return self._work / hashlib.sha256(json.dumps(self.job, sort_keys=True).encode()).hexdigest()[:32]

    def part(self, number: int) -> Location:
        """Where to write a part."""
        return self._draft / f"part-{number:06d}.parquet"

    def record(self, parts: int, details: Mapping[str, Any]) -> OutputRecord:
        written = _sizes(self._draft)
        names = [self.part(number).name for number in range(parts)]
        if missing := [name for name in names if name not in written]:
            raise StoreError(
                f"{self._draft} lacks {listed(missing)}. Run again. "
                "With Dask, every worker must reach the output by the same path."
            )
        files = {name: written[name] for name in names}
        return OutputRecord(format=FORMAT, job=self.job, files=files, details=dict(details))

    def commit(self, record: OutputRecord) -> None:
        # Someone may have put a file there since the run began.
        self.inspect()
        confirm(self.location)
        with reaching(self.location, "write"):
            (self._rename if self.location.is_local else self._copy)(record)
        self._work.delete()

    @property
    def _work(self) -> Location:
        return _work_of(self.location)

    @property
    def _draft(self) -> Location:
        return self.scratch / "draft"

    def inspect(self) -> OutputRecord | None:
        """The record if this job is done, None if the place may be written, and otherwise a refusal."""
        found = _sizes(self.location)
        record = _read_record(self.location) if RECORD in found else None
        ours = {} if record is None else {**record.files, RECORD: found[RECORD], SUCCESS: 0}
        whole = record is not None and ours.items() <= found.items()
        if record and whole and record.job == self.job:
            return record
        if foreign := sorted(name for name, size in found.items() if ours.get(name) != size):
            raise ConfigError(
                f"The output {self.location} holds {listed(foreign)}, which leastcost did not write, "
                "so it is never overwritten. Choose another folder."
            )
        interrupted = not self.location.is_local and SUCCESS not in found
        if record is None or interrupted or self.overwrite:
            return None
        changed = " and ".join(
            key for key in self.job | record.job if record.job.get(key) != self.job.get(key)
        )
        cause = f"is from a run that differs in its {changed}" if changed else "has lost some of its files"
        raise ConfigError(f"The output {self.location} {cause}. Choose another folder, or set `overwrite`.")

    def _rename(self, record: OutputRecord) -> None:
        for name in _sizes(self._draft).keys() - record.files.keys():
            (self._draft / name).delete()
        _write_record(self._draft, record)
        (self._draft / SUCCESS).write_bytes(b"")
        target = Path(self.location.path)
        if (self.location / RECORD).exists():
            target.rename((self._work / "replaced").path)
        Path(self._draft.path).rename(target)

    def _copy(self, record: OutputRecord) -> None:
        """In this order, the record names every part that is there, wherever a kill falls."""
        (self.location / SUCCESS).delete()
        for name in _sizes(self.location).keys() - {RECORD}:
            (self.location / name).delete()
        _write_record(self.location, record)
        for name in record.files:
            self.location.fs.copy_file((self._draft / name).path, (self.location / name).path)
        (self.location / SUCCESS).write_bytes(b"")


def read_output(location: Location) -> OutputRecord | None:
    """The record of a whole output, or None if there is none at that place."""
    found = _sizes(location) if location.is_folder() else {}
    if not {RECORD, SUCCESS} <= found.keys():
        return None
    record = _read_record(location)
    if lost := [name for name, size in record.files.items() if found.get(name) != size]:
        raise StoreError(
            f"In {location}, {listed(lost)} was removed or changed. Delete that output and run again."
        )
    return record


def list_folders(folder: Location) -> dict[str, dict[str, FileInfo]]:
    """The files in each folder that is not hidden, at any depth, by its path under this one."""
    listing: dict[str, dict[str, FileInfo]] = {}
    for info in folder.entries(recursive=True) if folder.is_folder() else ():
        parent, _, name = info.path[len(folder.path) :].strip("/").rpartition("/")
        if info.is_file and "/." not in f"/{parent}":
            listing.setdefault(parent, {})[name] = info
    return listing


def find_outputs(place: Location) -> dict[Location, FileInfo]:
    """The finished outputs at or under a place, by name, each with its record."""
    folders = sorted(list_folders(place).items())
    whole = ((path, files) for path, files in folders if RECORD in files and SUCCESS in files)
    return {place / path if path else place: files[RECORD] for path, files in whole}


def copy_output(location: Location, to: Location) -> None:
    """On one file system."""
    to.make_folder()
    with reaching(to, "write"):
        for name in sorted(_sizes(location), key=SUCCESS.__eq__):
            location.fs.copy_file((location / name).path, (to / name).path)


def delete_output(location: Location) -> None:
    """On a disk it goes by one rename, so that a kill leaves no parts for a reader to find."""
    with _locked(location):
        if location.is_local:
            (work := _work_of(location)).delete()
            with reaching(location, "delete"):
                Path(location.path).rename(work.path)
            location = work
        location.delete()


def discard_interrupted(location: Location) -> None:
    """Removes the parts that a killed commit left in a cloud. Its draft stays, for the same job to resume."""
    if location.is_local or not _work_of(location).exists():
        return
    with _locked(location):
        if not (location / SUCCESS).exists():
            for name in [*_read_record(location).files, RECORD]:
                (location / name).delete()


def write_parquet(file: Location, schema: pa.Schema, tables: Iterable[pa.Table], **options: Any) -> None:
    """Afterwards the file is whole or absent. `options` go to pyarrow's ParquetWriter."""
    # A writer that is interrupted still closes its file as a valid one, so it gets another name at first.
    unfinished = file.parent / f"_{uuid.uuid4().hex}.tmp"
    file.parent.make_folder()
    try:
        with reaching(file, "write"):
            with (
                file.fs.open_output_stream(unfinished.path, compression=None) as stream,
                pq.ParquetWriter(stream, schema, write_page_checksum=True, **options) as writer,
            ):
                for table in tables:
                    writer.write_table(table)
            if file.is_local:
                with Path(unfinished.path).open("rb") as written:
                    os.fsync(written.fileno())
                file.fs.move(unfinished.path, file.path)
            else:
                # Not every cloud can rename.
                file.fs.copy_file(unfinished.path, file.path)
                file.fs.delete_file(unfinished.path)
    except BaseException:
        with suppress(StoreError):
            unfinished.delete()
        raise


def _refuse_mount_point(location: Location) -> None:
    """Linux compares the mounts before it looks for the file, so this also finds a bind mount."""
    absent = f".{uuid.uuid4().hex}"
    try:
        if location.is_local:
            Path(location.parent.path, absent).rename(Path(location.path, absent))
    except OSError as error:
        if error.errno == errno.EXDEV:
            raise ConfigError(
                f"The output {location} is a mount point, which cannot be replaced whole. "
                f"Give a folder inside it, such as {location / 'decisions'}."
            ) from None


def _work_of(location: Location) -> Location:
    # In a cloud it is inside, since a run may be allowed to write under this one prefix only.
    return location.parent / f".{location.name}{WORK}" if location.is_local else location / WORK


def _locked(location: Location) -> AbstractContextManager[None]:
    work = _work_of(location)
    return lock(work.parent / f"{work.name}-lock", f"another run on {location}")


def _sizes(folder: Location) -> dict[str, int]:
    """What a folder holds, but for the work of a run. A subfolder's size is -1."""
    return {
        info.base_name: info.size if info.is_file else -1
        for info in folder.entries()
        if folder.is_local or not info.base_name.startswith(WORK)
    }


def _read_record(folder: Location) -> OutputRecord:
    return read_record(folder / RECORD, OutputRecord, "Delete that output, or choose another folder.")


def _write_record(folder: Location, record: OutputRecord) -> None:
    (folder / RECORD).write_bytes(record.model_dump_json().encode())
