"""Which ids the files of labels have, so that a run joins only what is new: labels, and batches."""

import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from leastcost.columns.identity import NULL_KEY, id_range, is_among
from leastcost.config import Config
from leastcost.decision_log.files import MOST_SMALL, overlap
from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.schema import BATCH, ID
from leastcost.errors import DataError
from leastcost.io.output import write_parquet
from leastcost.io.parquet import BATCH_ROWS
from leastcost.io.source import Source, coalesced
from leastcost.monitoring.cache import cache_file, read_cache
from leastcost.query.database import database

# For each label: its id's key, a hash of all that it says, and the key of its file.
INDEX = pa.schema(dict.fromkeys(["id", "content", "file"], pa.uint64()))


class Shard(BaseModel, frozen=True):
    """One Parquet file of the index, with labels of these `files`."""

    name: str
    rows: int
    ids: tuple[int, int] | None
    files: frozenset[int]


class Indexed(BaseModel, frozen=True):
    """`sums` are of the content of each batch's labels, by the batch's digest.

    `classes` has the key of the last file in which each was met.
    """

    shards: list[Shard] = []
    sums: dict[str, int] = {}
    classes: dict[str, int] = {}


@dataclass
class LabelIndex:
    """Whoever reads the new files notes their classes in `met`."""

    config: Config

    def __post_init__(self) -> None:
        self._file = cache_file(self.config, "labels/index.json")
        self.met: dict[str, int] = {}

    @cached_property
    def indexed(self) -> Indexed:
        return read_cache(self._file, Indexed)

    @property
    def files(self) -> set[int]:
        return {key for shard in self.indexed.shards for key in shard.files}

    def update(
        self, live: set[int], new: Iterable[pa.Table], log: DecisionLog, batches: Collection[int]
    ) -> dict[int, int]:
        """To the `live` files, given the labels of the `new` ones. Returns each batch's sum."""
        before, digests = self.indexed, {n: log.head.batches[n].digest for n in batches}
        stale = [shard for shard in before.shards if not shard.files <= live]
        small = [shard for shard in before.shards if shard.rows < BATCH_ROWS // 2 and shard not in stale]
        redone = stale + small * (len(small) > MOST_SMALL)
        kept = (
            each.filter(is_among(each["file"], np.array([*live], np.uint64))) for each in self._read(redone)
        )
        old, added = (
            [shard for shard in before.shards if shard not in redone] + self._write(kept),
            self._write(new),
        )
        sums = {} if stale else {n: before.sums[d] for n, d in digests.items() if d in before.sums}
        query = "select batch, sum(content)::varchar from {} group by batch"
        for shards, wanted in ((old, digests.keys() - sums.keys()), (added, digests)):
            for number, content in self._joined(shards, log, wanted, query):
                sums[number] = sums.get(number, 0) + int(content)
        classes = {name: key for name, key in (before.classes | self.met).items() if key in live}
        by_digest = {digest: sums.get(number, 0) for number, digest in digests.items()}
        self.indexed = Indexed(shards=old + added, sums=by_digest, classes=classes)
        if self.indexed != before:
            self._save()
        return sums

    def files_of(self, log: DecisionLog, batches: Collection[int]) -> set[int]:
        """Those that have labels for these batches."""
        return {
            key for (key,) in self._joined(self.indexed.shards, log, batches, "select distinct file from {}")
        }

    def _joined(
        self, shards: list[Shard], log: DecisionLog, batches: Collection[int], query: str
    ) -> list[tuple]:
        files = [
            file for file in log.files_of(batches) if any(overlap(file.ids, each.ids) for each in shards)
        ]
        shards = [shard for shard in shards if any(overlap(file.ids, shard.ids) for file in files)]
        if not shards:
            return []
        decided = (each.filter(np.isin(each[BATCH], [*batches])) for each in log.tables(files, [ID, BATCH]))
        with database(self.config) as db:
            db.load("decided(id ubigint, batch bigint)", (each.columns for each in decided))
            db.load(
                "labels(id ubigint, content ubigint, file ubigint)", (t.columns for t in self._read(shards))
            )
            found = db.rows(query.format(f"decided join labels using (id) where id != {NULL_KEY}"))
            return [row for piece in found for row in zip(*(each.tolist() for each in piece), strict=True)]

    def _read(self, shards: Sequence[Shard]) -> Iterator[pa.Table]:
        try:
            for shard in shards:
                yield from Source.open(self._file.parent / shard.name).batches()
        except DataError as error:
            self._file.delete()
            raise DataError(f"{error} It is only a cache of the labels: run again to rebuild it.") from error

    def _write(self, tables: Iterable[pa.Table]) -> list[Shard]:
        shards = []
        for table in filter(len, coalesced(tables)):
            name, files = f"{uuid.uuid4().hex}.parquet", table["file"].unique().to_pylist()
            write_parquet(
                self._file.parent / name, INDEX, [table], use_dictionary=["file"], compression="none"
            )
            shards.append(
                Shard(name=name, rows=len(table), ids=id_range(table["id"].to_numpy()), files=files)
            )
        return shards

    def _save(self) -> None:
        self._file.write_bytes(self.indexed.model_dump_json().encode())
        names = {self._file.name, *(shard.name for shard in self.indexed.shards)}
        for file in (file for file in self._file.parent.children() if file.name not in names):
            file.delete()
