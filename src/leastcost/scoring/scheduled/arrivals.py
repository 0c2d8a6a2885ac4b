"""Scheduled scoring: what has arrived under an input, less what the output shows to be decided.

A file directly under the input is a batch. So are the files of one folder below it, a partition.
A batch's output is the folder that has its first file's path: in/day=1/a.parquet gives out/day=1/a.parquet/.
"""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePosixPath

from leastcost.config import Config
from leastcost.decision_log import writer
from leastcost.decision_log.access import locked_log, read_log
from leastcost.decision_log.outputs import ArrivedFile, BatchSummary
from leastcost.errors import DataError, LeastcostError, StoreError
from leastcost.io.location import Location
from leastcost.io.locks import lock
from leastcost.io.output import delete_output
from leastcost.io.overlap import check_apart
from leastcost.io.source import Source
from leastcost.scoring.batch import score_batch
from leastcost.scoring.places import protected
from leastcost.scoring.run import ScoringRun
from leastcost.scoring.scheduled.inbox import Inbox, InputFile, describe, open_files
from leastcost.scoring.scheduled.ledger import ArrivalLedger, recorded_name

# Batches are handed out in groups of at most this many bytes and this many batches.
GROUP_BYTES = 16 << 20
GROUP_BATCHES = 200
MOST_FAULTS = 10


@dataclass(frozen=True)
class Arrival:
    """A batch that is yet to be decided. `names` are what its record will call the files."""

    input: Location
    output: Location
    files: tuple[InputFile, ...]
    size: int
    names: tuple[str, ...] = ()
    overwrite: bool = False

    @property
    def is_large(self) -> bool:
        """Whether it is worth deciding part by part."""
        return self.size > GROUP_BYTES

    def open(self) -> tuple[Source, dict[str, ArrivedFile]]:
        """The rows, and what a later run will know these files by."""
        source = open_files(self.input, self.files)
        return source, {
            name: describe(source, file) for name, file in zip(self.names, source.files, strict=True)
        }

    def score(self, run: ScoringRun) -> BatchSummary | LeastcostError:
        """A fault is returned, so that it does not stop the other batches."""
        try:
            source, arrived = self.open()
            return score_batch(run, source, self.output, self.overwrite, arrived)
        except LeastcostError as error:
            return error


@dataclass
class Arrivals:
    """`decided` counts the files that need no work, and `faults` are batches that cannot be taken on."""

    pending: list[Arrival] = field(default_factory=list)
    faults: list[LeastcostError] = field(default_factory=list)
    decided: int = 0
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def find(cls, input: Location, output: Location, overwrite: bool = False) -> "Arrivals":
        """Also brings the ledger up to date, so call it while `sole_run`."""
        inbox = Inbox.open(input)
        ledger = ArrivalLedger.read(output, inbox.files)
        before, ledger.entries = ledger.entries, inbox.recognise(ledger.entries)
        found = cls(faults=list(inbox.unreadable.values()))
        found._add_decided(inbox, ledger, overwrite)
        found._add_new(inbox, ledger, overwrite)
        if found.pending or ledger.entries != before:
            ledger.save()
        return found

    @property
    def groups(self) -> list[list[Arrival]]:
        """To be decided in this order, since the first decision is in force. A large batch is alone."""
        groups: list[list[Arrival]] = []
        room = 0
        for arrival in self.pending:
            if not groups or arrival.size > room or len(groups[-1]) == GROUP_BATCHES:
                groups.append([])
                room = GROUP_BYTES
            groups[-1].append(arrival)
            room -= arrival.size
        return groups

    def _add_decided(self, inbox: Inbox, ledger: ArrivalLedger, overwrite: bool) -> None:
        batches: dict[str, list[str]] = {}
        for path in inbox.files:
            if slot := inbox.decided.get(path) or inbox.changed.get(path):
                batches.setdefault(slot[0], []).append(path)
        for output, fault in ledger.damaged.items():
            if batches.pop(output, None) or any(_batch_of(path) == _batch_of(output) for path in inbox.files):
                self.faults.append(fault)
        for output, paths in batches.items():
            changed = next((inbox.files[path].location for path in paths if path in inbox.changed), None)
            if changed is None:
                self.decided += len(paths)
            elif overwrite:
                if len(paths) < len(ledger.entries[output].files):
                    self.warnings.append(
                        f"{ledger.folder / output} is decided again without files that have left the input. "
                        f"Its earlier decisions are kept in {ledger.set_aside(output)}."
                    )
                ledger.expect_change(output)
                self._add(inbox, paths, ledger, output, overwrite)
            else:
                self.faults.append(
                    DataError(
                        f"{changed} changed after it was decided in {ledger.folder / output}. "
                        "Give new rows a new file name, or set `overwrite` to decide that batch again."
                    )
                )

    def _add_new(self, inbox: Inbox, ledger: ArrivalLedger, overwrite: bool) -> None:
        # Without its record, there is no telling which files an output decided.
        unknown = {_batch_of(output) for output in ledger.damaged}
        batches: dict[str, list[str]] = {}
        for path in inbox.unclaimed:
            if _batch_of(path) not in unknown:
                batches.setdefault(_batch_of(path), []).append(path)
        outputs = {*ledger.entries, *ledger.damaged}
        folders = {
            str(folder) for output in outputs if "/" in output for folder in PurePosixPath(output).parents
        }
        for batch, paths in batches.items():
            if batch in folders:
                self.warnings.append(f"{inbox.root / batch} gained files since it was decided: a new batch.")
            self.warnings += [
                f"{inbox.files[path].location} is a copy of a file that is decided in "
                f"{ledger.folder / inbox.copies[path][0]}. It gets an output too, "
                "in which a row with an id repeats its decision."
                for path in paths
                if path in inbox.copies
            ][:1]
            output = _free_place(paths[0], outputs, folders)
            outputs.add(output)
            self._add(inbox, paths, ledger, output, overwrite)

    def _add(
        self, inbox: Inbox, paths: list[str], ledger: ArrivalLedger, output: str, overwrite: bool
    ) -> None:
        files = tuple(inbox.files[path] for path in paths)
        shared = posixpath.commonpath([_batch_of(path) for path in paths])
        input, size = inbox.root / shared if shared else inbox.root, sum(file.size for file in files)
        names = tuple(recorded_name(path, output) for path in paths)
        self.pending.append(Arrival(input, ledger.folder / output, files, size, names, overwrite))


@contextmanager
def sole_run(run: ScoringRun, input: Location, output: Location) -> Iterator[None]:
    """One run at a time, since two could see different files in a partition and decide some twice."""
    check_apart(output, {**protected(run.config), "its input": [input]})
    with lock(output / ".arrivals-lock", f"another run on {output}"):
        _clear_dry_runs(run.config, output)
        yield


def _clear_dry_runs(config: Config, folder: Location) -> None:
    """Their outputs stand where the decisions of the same rows belong."""
    log, inside = read_log(config, folder), f"{folder.resolved()}/"
    tried = [b for b in log.head.batches.values() if b.transient and str(log.location(b)).startswith(inside)]
    for batch in filter(log.holds, tried):
        delete_output(log.location(batch))
    if tried:
        with locked_log(config, folder) as log:
            writer.save(writer.drop(log, {batch.number for batch in tried}), log)


def raise_faults(outcomes: list[BatchSummary | LeastcostError]) -> None:
    faults = [outcome for outcome in outcomes if isinstance(outcome, LeastcostError)]
    if not faults:
        return
    lines = [f"- {fault}" for fault in faults[:MOST_FAULTS]]
    rest = [f"And {len(faults) - MOST_FAULTS:,} more."] if len(faults) > MOST_FAULTS else []
    kind = next((type(fault) for fault in faults if isinstance(fault, StoreError)), type(faults[0]))
    opening = f"{len(faults):,} of {len(outcomes):,} new batches could not be decided:"
    raise kind("\n".join([opening, *lines, *rest]))


def _batch_of(path: str) -> str:
    """The partition that a file is in, or else the file."""
    return posixpath.dirname(path) or path


def _free_place(path: str, outputs: set[str], folders: set[str]) -> str:
    """`path`, with ~2, ~3 and so on where it would be on, inside or around another output."""
    place, names = PurePosixPath(), path.split("/")
    for depth, name in enumerate(names, 1):
        options = (place / (f"{name}~{number}" if number > 1 else name) for number in count(1))
        place = next(
            option
            for option in options
            if str(option) not in outputs and (depth < len(names) or str(option) not in folders)
        )
    return str(place)
