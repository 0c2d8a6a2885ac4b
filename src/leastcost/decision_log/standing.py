"""Which decisions are in force once a new batch is added.

A row's first decision is, since it was acted on. It gives way when its output is replaced, when its output
is gone and the row is decided again, and if it was made under an override, to a plain run.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Self

import numpy as np
import pyarrow as pa

from leastcost.columns.identity import NULL_KEY
from leastcost.decision_log.files import LogFile
from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.schema import BATCH, DECISION, IN_FORCE, KEY, OVERRIDDEN
from leastcost.decision_log.usage import have_room
from leastcost.io.location import Location
from leastcost.policy.quota import Quota
from leastcost.query.database import Columns, Database, database, numbered

# Scoring runs in flat memory, so its joins get no more than this.
JOIN_BYTES = 256 << 20
_LOADED = "place bigint, key ubigint, batch bigint, overridden boolean"


@dataclass(frozen=True)
class NewBatch:
    """`files` describe its rows in order, and `tables` reads those that they stand for."""

    files: Sequence[LogFile]
    tables: Callable[[], Iterable[pa.Table]]
    output: Location | None = None
    overridden: bool = False

    @classmethod
    def written(
        cls,
        log: DecisionLog,
        files: Sequence[LogFile],
        output: Location | None = None,
        overridden: bool = False,
    ) -> Self:
        return cls(files, lambda: log.tables(files, [KEY, IN_FORCE]), output, overridden)

    def row_keys(self) -> Iterator[np.ndarray]:
        """A row with no decision is the same as no other."""
        return (table[KEY].to_numpy() * table[IN_FORCE].to_numpy() for table in self.tables())

    def may_repeat_itself(self) -> bool:
        if any(ours.may_share_rows(theirs) for ours, theirs in combinations(self.files, 2)):
            return True
        ordered = (np.sort(keys[keys != NULL_KEY]) for keys in self.row_keys())
        return any((keys[1:] == keys[:-1]).any() for keys in ordered)


@dataclass(frozen=True)
class Standing:
    """For each new row: 1 + the place of an `earlier` decision that stays in force, or else 0. Likewise,
    `first` is the batch's own first row with the same key.

    For each place in the log, `flips` says that its decision gives way or comes into force.
    `replaced` are the batches that were at the new output's place. Zeros take no memory until they are set.
    """

    earlier: np.ndarray
    first: np.ndarray
    flips: np.ndarray
    replaced: frozenset[int] = frozenset()

    @classmethod
    def find(cls, log: DecisionLog, batch: NewBatch, quota: Quota | None = None) -> Self:
        rows, output = sum(file.rows for file in batch.files), batch.output
        named_alike = [b for b in log.head.batches.values() if output and b.place.endswith(output.name)]
        replaced = frozenset(each.number for each in named_alike if str(log.location(each)) == str(output))
        found = cls(np.zeros(rows, np.int64), np.zeros(rows, np.int64), np.zeros(log.rows, bool), replaced)
        for file in (freed := log.files_of(replaced)):
            table = log.files.read(file, [BATCH, IN_FORCE])
            found.flips[log.places[file]] = np.isin(table[BATCH], [*replaced]) & table[IN_FORCE].to_numpy()
        others = [file for file in log.head.files if not replaced.issuperset(file.batches)]
        rivals = [file for file in others if any(map(file.may_share_rows, batch.files))]
        heirs = [f for f in others if any(f.batches.values()) and any(map(f.may_share_rows, freed))]
        if (repeats_itself := batch.may_repeat_itself()) or rivals or heirs:
            with database(log.config, JOIN_BYTES) as db:
                db.load("new(row bigint, key ubigint)", numbered([keys] for keys in batch.row_keys()))
                if repeats_itself:
                    found._find_first(db)
                found._find_earlier(db, log, rivals, batch.overridden)
                if heirs:
                    found._find_heirs(db, log, freed, heirs, quota)
        return found

    def later(self, rows: slice = slice(None)) -> np.ndarray:
        """The new rows whose decisions are not in force."""
        return (self.earlier[rows] > 0) | (self.first[rows] > 0)

    def _find_first(self, db: Database) -> None:
        firsts = f"select key, min(row) as first from new where key != {NULL_KEY} group by key"
        db.make("twice", f"{firsts} having count(*) > 1")
        for rows, first in db.rows("select row, first from new join twice using (key) where row > first"):
            self.first[rows] = first + 1

    def _find_earlier(self, db: Database, log: DecisionLog, files: list[LogFile], overridden: bool) -> None:
        def in_force(table: pa.Table, flips: np.ndarray) -> np.ndarray:
            return table[IN_FORCE].to_numpy() & ~flips

        is_gone = cache(lambda number: number in log.head.batches and not log.holds(log.head.batches[number]))
        db.load(f"old({_LOADED})", self._load(log, files, in_force))
        for rows, places, batches, tried in db.rows(
            "select row, place, batch, overridden from new join old using (key)"
        ):
            gone = [number for number in np.unique(batches).tolist() if is_gone(number)]
            gives_way = np.isin(batches, gone) | (tried & (not overridden))
            self.flips[places[gives_way]] = True
            self.earlier[rows[~gives_way]] = places[~gives_way] + 1

    def _find_heirs(
        self, db: Database, log: DecisionLog, freed: list[LogFile], files: list[LogFile], quota: Quota | None
    ) -> None:
        """A row that the new output drops passes to its next decision, if the limits have room for that."""
        numbers = {number for file in files for number, idle in file.batches.items() if idle} - self.replaced
        standing = [n for n in numbers if not log.head.batches[n].dry_run and log.holds(log.head.batches[n])]

        def waiting(table: pa.Table, _: np.ndarray) -> np.ndarray:
            return np.isin(table[BATCH], standing) & table[DECISION].is_valid().to_numpy()

        db.load(f"freed({_LOADED})", self._load(log, freed, lambda _, flips: flips))
        db.load(f"waiting({_LOADED})", self._load(log, files, waiting))
        db.make("dropped", "select key from freed anti join new using (key)")
        query = """select arg_min(place, (overridden, batch, place)) heir
            from waiting semi join dropped using (key) group by key order by heir"""
        for (places,) in db.rows(query):
            room = have_room(log, quota, self.flips, log.take(places)) if quota else ...
            self.flips[places[room]] = True

    def _load(
        self, log: DecisionLog, files: list[LogFile], wanted: Callable[[pa.Table, np.ndarray], np.ndarray]
    ) -> Iterator[Columns]:
        for file in files:
            table, own = log.files.read(file, [KEY, BATCH, OVERRIDDEN, IN_FORCE, DECISION]), log.places[file]
            rows = np.flatnonzero(wanted(table, self.flips[own]) & (table[KEY].to_numpy() != NULL_KEY))
            yield [rows + own.start, *table.select([KEY, BATCH, OVERRIDDEN]).take(rows).columns]
