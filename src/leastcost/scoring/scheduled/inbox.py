"""The files under an input, each known by its bytes: as decided, changed or new."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from leastcost.decision_log.outputs import ArrivedFile
from leastcost.errors import LeastcostError
from leastcost.io.files import NoFilesError, Partition, list_files
from leastcost.io.location import Location
from leastcost.io.parquet import DataFile
from leastcost.io.source import Source, open_footers, unify
from leastcost.scoring.scheduled.ledger import KnownFile, KnownOutput

Slot = tuple[str, int]
"""An output, and a place among its files."""


@dataclass(frozen=True)
class InputFile:
    location: Location
    partition: Partition
    size: int
    mtime: int


@dataclass
class Inbox:
    """Files are by their path under `root`.

    `decided` and `changed` give a file's slot, and `copies` the slot that has the same bytes as a new file.
    """

    root: Location
    files: dict[str, InputFile]
    decided: dict[str, Slot] = field(default_factory=dict)
    changed: dict[str, Slot] = field(default_factory=dict)
    copies: dict[str, Slot] = field(default_factory=dict)
    unreadable: dict[str, LeastcostError] = field(default_factory=dict)

    @classmethod
    def open(cls, input: Location) -> "Inbox":
        root = input
        while not root.is_folder() and root != root.parent:
            root = root.parent
        try:
            listed = list_files(input)
        except NoFilesError:
            # That nothing has arrived yet is no fault. A folder that is missing may be a slip in the config.
            listed = []
        files = {
            info.path.removeprefix(root.path).strip("/"): InputFile(
                input.at(info.path), partition, info.size, (info.mtime_ns or 0) // _tick(input)
            )
            for info, partition in listed
        }
        return cls(root, files)

    @property
    def unclaimed(self) -> list[str]:
        """After `recognise`, these are the new files."""
        claims = (self.decided, self.changed, self.unreadable)
        return [path for path in self.files if not any(path in claimed for claimed in claims)]

    def recognise(self, entries: Mapping[str, KnownOutput]) -> dict[str, KnownOutput]:
        """Gives each slot to one file at most, and returns the entries with their files as they are now.

        The surest evidence goes first, so a new file may take the name of one that was renamed.
        """
        known = {(output, i): file for output, entry in entries.items() for i, file in enumerate(entry.files)}
        free = dict(sorted(known.items(), key=lambda item: -item[1].mtime))
        for slot, was in list(free.items()):
            file = self.files.get(was.path or "")
            if file and (file.size, file.mtime) == (was.size, was.mtime):
                self._claim(self.decided, was.path, slot, free)
        fingerprints = self._hash({file.size for file in known.values()})
        for slot, was in list(free.items()):
            if fingerprints.get(was.path or "") == was.fingerprint:
                self._claim(self.decided, was.path, slot, free)
        holders: dict[str, list[str]] = {}
        for path in self.unclaimed:
            holders.setdefault(fingerprints.get(path, ""), []).append(path)
        for slot, was in list(free.items()):
            if holders.get(was.fingerprint):
                self._claim(self.decided, holders[was.fingerprint].pop(0), slot, free)
        for slot, was in list(free.items()):
            self._claim(self.changed, was.path, slot, free)
        self.copies = {path: slot for slot, was in known.items() for path in holders.get(was.fingerprint, ())}
        known |= {slot: self._seen(known[slot], path) for path, slot in self.decided.items()}
        taken = self.decided.keys() | self.changed.keys()
        known |= {
            slot: was.model_copy(update={"path": None}) for slot, was in free.items() if was.path in taken
        }
        return {
            output: entry.model_copy(
                update={"files": tuple(known[output, i] for i in range(len(entry.files)))}
            )
            for output, entry in entries.items()
        }

    def _claim(
        self, claims: dict[str, Slot], path: str | None, slot: Slot, free: dict[Slot, KnownFile]
    ) -> None:
        if path in self.files and not (
            path in self.decided or path in self.changed or path in self.unreadable
        ):
            claims[path] = slot
            del free[slot]

    def _hash(self, sizes: set[int]) -> dict[str, str]:
        """Only a file with the size of a decided one can have its bytes, so no other is read."""
        fingerprints = {}
        for path in (path for path in self.unclaimed if self.files[path].size in sizes):
            try:
                source = open_files(self.root, [self.files[path]])
                fingerprints[path] = describe(source, source.files[0]).fingerprint
            except LeastcostError as error:
                self.unreadable[path] = error
        return fingerprints

    def _seen(self, file: KnownFile, path: str) -> KnownFile:
        now = {"path": path, "mtime": self.files[path].mtime}
        return file if (file.path, file.mtime) == tuple(now.values()) else file.model_copy(update=now)


def open_files(input: Location, files: Iterable[InputFile]) -> Source:
    opened = open_footers([(file.location, None, file.partition) for file in files])
    return Source(input, opened, *unify(opened))


def describe(source: Source, file: DataFile) -> ArrivedFile:
    """What a later run will know the file by. It reads the whole file."""
    fingerprint = replace(source, files=(replace(file, partition=()),)).fingerprint()
    return ArrivedFile(size=file.size, mtime=file.mtime // _tick(file.location), fingerprint=fingerprint)


def _tick(location: Location) -> int:
    """The nanoseconds in the finest step of a file's time."""
    return 1 if location.is_local else 10**9
