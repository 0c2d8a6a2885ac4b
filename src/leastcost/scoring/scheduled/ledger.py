"""Which files the outputs under a folder have decided, and where each of those files was last seen.

The outputs say what is decided. The ledger beside them spares a run from reading every record and from
hashing a file again, and follows a file that is renamed, so that a later change to it is still noticed.
"""

import hashlib
import json
import posixpath
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from pydantic import BaseModel

from leastcost.decision_log.outputs import ArrivedFile, BatchRecord
from leastcost.errors import StoreError, can_pass
from leastcost.io.location import Location
from leastcost.io.output import RECORD, SUCCESS, copy_output, discard_interrupted, list_folders
from leastcost.io.records import FORMAT, read_record

LEDGER = ".arrivals.json"
REPLACED = ".replaced"


class KnownFile(ArrivedFile, frozen=True):
    """`path` starts at the input's folder. It is None once another decided file has taken that name."""

    path: str | None


class KnownOutput(BaseModel, frozen=True):
    """One output. `stamp` is a hash of its listing, and `batch` one of the files that its record names."""

    stamp: str
    batch: str
    files: tuple[KnownFile, ...]


class LedgerRecord(BaseModel, frozen=True):
    format: int = FORMAT
    entries: dict[str, KnownOutput] = {}


@dataclass
class ArrivalLedger:
    """`entries` and `damaged` are by an output's path under `folder`."""

    folder: Location
    entries: dict[str, KnownOutput] = field(default_factory=dict)
    damaged: dict[str, StoreError] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Location, paths: Collection[str]) -> "ArrivalLedger":
        """`paths` are those of the input's files."""
        ledger, listing = cls(folder), list_folders(folder)
        saved = LedgerRecord()
        if LEDGER in listing.get("", {}):
            saved = read_record(folder / LEDGER, LedgerRecord, "Delete it: it is rebuilt from the outputs.")
        # A folder with a ledger of its own is the output of another input or model.
        others = {f"{name}/" for name, files in listing.items() if name and LEDGER in files}
        apart = tuple(other for other in others if not any(path.startswith(other) for path in paths))
        for output, files in sorted(listing.items()):
            if output and RECORD in files and not output.startswith(apart):
                if SUCCESS not in files:
                    discard_interrupted(folder / output)
                stamp = _digest(sorted((name, info.size, info.mtime_ns) for name, info in files.items()))
                ledger._add(output, stamp, saved.entries.get(output))
        return ledger

    def save(self) -> None:
        (self.folder / LEDGER).write_bytes(LedgerRecord(entries=self.entries).model_dump_json().encode())

    def expect_change(self, output: str) -> None:
        """A cloud gives times in seconds, so an output that is replaced at once could keep its stamp."""
        self.entries[output] = self.entries[output].model_copy(update={"stamp": ""})

    def set_aside(self, output: str) -> Location:
        """A copy of the output, where readers of the decisions do not look."""
        copy = self.folder / REPLACED / f"{output}-{self.entries[output].batch[:8]}"
        copy_output(self.folder / output, copy)
        return copy

    def _add(self, output: str, stamp: str, earlier: KnownOutput | None) -> None:
        if earlier and earlier.stamp == stamp:
            self.entries[output] = earlier
            return
        try:
            record = BatchRecord.read(self.folder / output)
        except StoreError as error:
            if can_pass(error):
                raise
            self.damaged[output] = error
            if earlier:
                self.entries[output] = earlier
            return
        if record and record.arrived:
            batch = _digest(record.model_dump(include={"arrived"}))
            recorded = tuple(
                KnownFile(path=posixpath.normpath(f"{output}/../{name}"), **file.model_dump())
                for name, file in record.arrived.items()
            )
            files = earlier.files if earlier and earlier.batch == batch else recorded
            self.entries[output] = KnownOutput(stamp=stamp, batch=batch, files=files)


def recorded_name(path: str, output: str) -> str:
    """What an output's record calls a file: its name alone, unless it lies in another folder."""
    return posixpath.relpath(f"/{path}", PurePosixPath("/", output).parent)


def _digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
