"""Scheduled scoring: what has arrived under an input, less what the output shows to be decided.

A file directly under the input is a batch. So are the files of one folder below it, a partition.
A batch's output is the folder that has its first file's path: in/day=1/a.parquet gives out/day=1/a.parquet/.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import pyarrow as pa
from pyarrow.fs import FileInfo

from leastcost.data.files import Partition, list_files
from leastcost.data.location import Location
from leastcost.data.parquet import DataFile
from leastcost.data.source import Source, unify
from leastcost.errors import DataError, LeastcostError, StoreError
from leastcost.scoring.batch import ArrivedFile, BatchRecord, score_batch
from leastcost.scoring.places import check_apart, protected
from leastcost.scoring.scorer import Scorer
from leastcost.scoring.summary import BatchSummary
from leastcost.store.locks import lock

# Batches are handed out in groups of at most this many bytes and this many batches.
GROUP_BYTES = 16 << 20
GROUP_BATCHES = 200
MOST_FAULTS = 10

Listed = tuple[Location, Partition]


@dataclass(frozen=True)
class Arrival:
    """A batch that is yet to be decided. `late` files came after their partition was decided."""

    input: Location
    output: Location
    files: tuple[Listed, ...]
    size: int
    late: bool = False
    overwrite: bool = False

    def open(self) -> tuple[Source, dict[str, ArrivedFile]]:
        """The rows, and what a later run will know these files by."""
        source = _open(self.input, self.files)
        return source, {file.location.name: _describe(source, file) for file in source.files}

    def score(self, scorer: Scorer) -> BatchSummary | LeastcostError:
        """A fault is returned, so that it does not stop the other batches."""
        try:
            source, arrived = self.open()
            return score_batch(scorer, source, self.output, self.overwrite, arrived)
        except LeastcostError as error:
            return error


@dataclass
class Arrivals:
    """`decided` counts the files that need no work, and `faults` are batches that cannot be taken on."""

    pending: list[Arrival] = field(default_factory=list)
    faults: list[LeastcostError] = field(default_factory=list)
    decided: int = 0

    @classmethod
    def find(cls, input: Location, output: Location, overwrite: bool = False) -> "Arrivals":
        root = input
        while not root.is_folder() and root != root.parent:
            root = root.parent
        folders: dict[str, dict[str, tuple[FileInfo, Partition]]] = {}
        for info, partition in _list(input):
            folder, _, name = info.path.removeprefix(root.path).strip("/").rpartition("/")
            folders.setdefault(folder, {})[name] = info, partition
        found = cls()
        for folder, files in folders.items():
            if folder:
                found._add(root / folder, output / folder, files, (output / folder).children(), overwrite)
            else:
                for name, file in files.items():
                    found._add(root / name, output, {name: file}, [output / name], overwrite)
        return found

    @property
    def large(self) -> list[Arrival]:
        """Those worth deciding part by part."""
        return [arrival for arrival in self.pending if arrival.size > GROUP_BYTES]

    @property
    def small_groups(self) -> list[list[Arrival]]:
        groups: list[list[Arrival]] = []
        room = 0
        for arrival in (each for each in self.pending if each.size <= GROUP_BYTES):
            if not groups or arrival.size > room or len(groups[-1]) == GROUP_BATCHES:
                groups.append([])
                room = GROUP_BYTES
            groups[-1].append(arrival)
            room -= arrival.size
        return groups

    def _add(
        self,
        input: Location,
        output: Location,
        files: dict[str, tuple[FileInfo, Partition]],
        earlier_outputs: list[Location],
        overwrite: bool,
    ) -> None:
        def arrival(names: list[str], to: Location, late: bool = False, overwrite: bool = False) -> Arrival:
            chosen = tuple((input.at(files[name][0].path), files[name][1]) for name in names)
            return Arrival(input, to, chosen, sum(files[name][0].size for name in names), late, overwrite)

        new, late = dict.fromkeys(files), False
        for earlier in earlier_outputs:
            try:
                record = None if earlier.name.startswith(".") else BatchRecord.read(earlier)
                known = record.arrived if record else {}
                present = [name for name in known if name in files]
                changed = [name for name in present if _has_changed(input, *files[name], known[name])]
            except LeastcostError as error:
                # Without that record, there is no telling which of these files were decided.
                self.faults.append(error)
                return
            late = late or bool(known)
            new = {name: None for name in new if name not in known}
            if not changed:
                self.decided += len(present)
            elif overwrite:
                self.pending.append(arrival(present, earlier, overwrite=True))
            else:
                self.faults.append(
                    DataError(
                        f"{input.at(files[changed[0]][0].path)} changed after it was decided in {earlier}. "
                        "Give new rows a new file name, or run with --overwrite to decide that batch again."
                    )
                )
        if new:
            self.pending.append(arrival(list(new), output / next(iter(new)), late))


@contextmanager
def watching(scorer: Scorer, input: Location, output: Location) -> Iterator[None]:
    """One run at a time, since two could see different files in a partition and decide some twice."""
    check_apart(output, {**protected(scorer.config), "its input": [input]})
    with lock(output / ".arrivals-lock", f"another run on {output}"):
        yield


def raise_faults(outcomes: list[BatchSummary | LeastcostError]) -> None:
    faults = [outcome for outcome in outcomes if isinstance(outcome, LeastcostError)]
    if not faults:
        return
    lines = [f"- {fault}" for fault in faults[:MOST_FAULTS]]
    rest = [f"And {len(faults) - MOST_FAULTS:,} more."] if len(faults) > MOST_FAULTS else []
    kind = next((type(fault) for fault in faults if isinstance(fault, StoreError)), type(faults[0]))
    opening = f"{len(faults):,} of {len(outcomes):,} new batches could not be decided:"
    raise kind("\n".join([opening, *lines, *rest]))


def _list(input: Location) -> list[tuple[FileInfo, Partition]]:
    try:
        return list_files(input)
    except DataError as error:
        # That nothing has arrived yet is no fault. That the folder is not there may be a slip in the config.
        if "holds no data files" in str(error):
            return []
        raise


def _open(input: Location, listed: tuple[Listed, ...]) -> Source:
    schemas: dict[bytes, pa.Schema] = {}
    files = tuple(DataFile.open(file, file.info(), partition, schemas) for file, partition in listed)
    return Source(input, files, *unify(files))


def _describe(source: Source, file: DataFile) -> ArrivedFile:
    fingerprint = replace(source, files=(replace(file, partition=()),)).fingerprint()
    return ArrivedFile(size=file.size, mtime=file.mtime // _tick(file.location), fingerprint=fingerprint)


def _has_changed(input: Location, info: FileInfo, partition: Partition, known: ArrivedFile) -> bool:
    """A file is read only if its time alone has moved, as when it is copied in again."""
    if info.size != known.size:
        return True
    if (info.mtime_ns or 0) // _tick(input) == known.mtime:
        return False
    source = _open(input, ((input.at(info.path), partition),))
    return _describe(source, source.files[0]).fingerprint != known.fingerprint


def _tick(location: Location) -> int:
    """The nanoseconds in the finest step of a file's time."""
    return 1 if location.is_local else 10**9
