"""The log as it stood at one moment."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from leastcost.config import Config
from leastcost.decision_log.files import REMEDY, LogFile, LogFiles, read
from leastcost.decision_log.outputs import digest_of
from leastcost.decision_log.schema import BATCH, TIME
from leastcost.errors import StoreError
from leastcost.io.location import Location
from leastcost.io.output import RECORD, SUCCESS
from leastcost.io.records import FORMAT, parse_record
from leastcost.query.clock import Clock, read_clock
from leastcost.store.versions import Store

HEAD, NEXT = "head.json", "next.json"


class LoggedBatch(BaseModel, frozen=True):
    """One output. `place` is where it was last seen, or empty once another has been decided there.

    `store` is where the store was then. `digest` and `stamp` are of the output's record. A dry run's output
    is `transient` if it stands where a scheduled run will write.
    """

    number: int = 0
    place: str
    store: str
    digest: str
    stamp: str = ""
    version: str
    has_ids: bool
    dry_run: bool = False
    transient: bool = False


class Head(BaseModel, frozen=True):
    """All that the log holds. Batches are numbered in order, and `newest` is the last number given.

    `last_change` is the number of the last batch for which an earlier decision gave way.
    `key_columns` are fixed by the first batch, so that a row keeps its key under a later version.
    """

    format: int = FORMAT
    newest: int = 0
    last_change: int = 0
    key_columns: tuple[str, ...] = ()
    batches: dict[int, LoggedBatch] = {}
    files: tuple[LogFile, ...] = ()


@dataclass(frozen=True)
class DecisionLog:
    """A row's *place* counts through the rows of all files. `near` is an output that a run was given."""

    config: Config = field(repr=False)
    head: Head = field(default_factory=Head, repr=False)
    near: Location | None = None

    def reread(self) -> Self:
        """`NEXT` is written just before an output is committed, and holds if that output is whole."""
        coming, head = self._read(NEXT), self._read(HEAD) or Head()
        committed = coming and coming.newest > head.newest and self.holds(coming.batches[coming.newest])
        return replace(self, head=coming if coming and committed else head)

    def changed(self, **fields: object) -> Self:
        return replace(self, head=self.head.model_copy(update=fields))

    @cached_property
    def folder(self) -> Location:
        return Store.of(self.config).location / "log"

    @cached_property
    def files(self) -> LogFiles:
        return LogFiles(self.folder / "rows")

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.head.files)

    @cached_property
    def places(self) -> dict[LogFile, slice]:
        starts = accumulate((file.rows for file in self.head.files), initial=0)
        return {file: slice(at, at + file.rows) for file, at in zip(self.head.files, starts, strict=False)}

    def files_of(self, batches: Collection[int]) -> list[LogFile]:
        return [file for file in self.head.files if any(number in batches for number in file.batches)]

    def tables(self, files: Sequence[LogFile], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return (self.files.read(file, columns) for file in files)

    def clock(self, batches: Collection[int]) -> Clock:
        """Of the rows of these batches."""
        files = [file for file in self.files_of(batches) if file.times]

        def read_file(at: int) -> list[Clock]:
            table = self.files.read(files[at], [TIME, BATCH])
            return [Clock.of(table[TIME].to_numpy()[np.isin(table[BATCH], [*batches])], files[at].calendar)]

        latest = np.array([file.times[1] for file in files if file.times])
        return read_clock(latest, sum(file.rows for file in files), read_file)

    def take(self, places: np.ndarray, columns: Sequence[str] | None = None) -> pa.Table:
        """The rows at these places, of which there is at least one, in their order."""
        order, found = np.argsort(places), []
        for file, own in self.places.items():
            if len(rows := order[slice(*np.searchsorted(places, [own.start, own.stop], sorter=order))]):
                found.append(self.files.read(file, columns).take(places[rows] - own.start))
        return pa.concat_tables(found, promote_options="default").take(np.argsort(order))

    def sample_file(self, digest: str) -> Location:
        return self.folder / "samples" / f"{digest}.parquet"

    def sample(self, batch: LoggedBatch) -> pa.Table | None:
        """Some of the batch's input rows, as they came."""
        return read(file) if (file := self.sample_file(batch.digest)).exists() else None

    def location(self, batch: LoggedBatch) -> Location:
        """Where its output should be."""
        return self.locate(batch.place, batch.store)

    def locate(self, place: str, store: str) -> Location:
        """Where a place is now that was recorded with the `store` there: the two may have moved together.

        A record has no credentials, so those of a place in the same cloud are borrowed.
        """
        now, then = self.folder.parent, Location.of(place)
        if then.cloud:
            others = [self.near, self.config.score and Location.of(self.config.score.output), now]
            alike = (o for o in others if o and o.cloud and o.cloud.scheme == then.cloud.scheme)
            return next(alike, then).at(then.path)
        if not now.is_local or store == now.path or "://" in store:
            return then
        moved = Location.of(f"{now.path}/{os.path.relpath(place, store)}")
        return moved.resolved() if moved.parent.exists() else then

    def holds(self, batch: LoggedBatch) -> bool:
        """Whether its output is still there. One that cannot be reached is taken to be."""
        try:
            whole = batch.place and ((output := self.location(batch)) / SUCCESS).exists()
            return bool(whole and (output / RECORD).exists()) and (
                digest_of((output / RECORD).read_bytes()) == batch.digest
            )
        except StoreError:
            return True

    def _read(self, name: str) -> Head | None:
        try:
            return _parsed(self.folder / name, (self.folder / name).read_bytes())
        except StoreError:
            if (self.folder / name).exists():
                raise
            return None


@lru_cache(maxsize=2)
def _parsed(file: Location, content: bytes) -> Head:
    """A run reads the head several times, and after thousands of batches that would show."""
    return parse_record(content, file, Head, REMEDY)
