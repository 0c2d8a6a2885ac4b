"""The rows that count for some batches together: each once, by its decision in force or else its first."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from leastcost.columns.identity import NULL_KEY
from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.schema import BATCH, DECISION, IN_FORCE, KEY, OVERRIDDEN
from leastcost.query.database import Columns, database


@dataclass(frozen=True)
class CountedRows:
    """`batches` are by number. A row whose decision in force is in none of them still counts for one."""

    log: DecisionLog
    batches: frozenset[int]

    def stamp(self, batch: int) -> str:
        """Text that changes whenever other rows of the batch may count. Empty if all do."""
        if batch not in self._not_all_in_force:
            return ""
        absent = self._absent[self._absent <= max(batch, self.log.head.last_change)]
        return f"{self.log.head.last_change} {len(absent)} {absent.sum()}"

    def of(self, wanted: Collection[int]) -> "RowsOf":
        return RowsOf(self.log, frozenset(wanted), self._stand_ins(self._not_all_in_force & {*wanted}))

    @cached_property
    def _not_all_in_force(self) -> set[int]:
        return {number for file in self.log.head.files for number, idle in file.batches.items() if idle}

    @cached_property
    def _absent(self) -> np.ndarray:
        return np.array(
            [n for n, each in self.log.head.batches.items() if n not in self.batches and not each.dry_run]
        )

    def _stand_ins(self, wanted: set[int]) -> np.ndarray:
        """The places of the decisions that count though they are not in force, in order."""
        log, own = self.log, self.log.files_of(wanted)

        def decided() -> Iterator[Columns]:
            for file in log.files_of(self.batches):
                if file in own or any(map(file.may_share_rows, own)):
                    table = log.files.read(file, [KEY, BATCH, IN_FORCE, OVERRIDDEN, DECISION])
                    rows = np.flatnonzero(_decided_in(table, self.batches))
                    yield [rows + log.places[file].start, *table.take(rows).columns[:4]]

        if not own:
            return np.empty(0, np.int64)
        with database(log.config) as db:
            columns = "place bigint, key ubigint, batch bigint, in_force boolean, overridden boolean"
            db.load(f"decided({columns})", decided())
            query = f"""select arg_min(place, (overridden, batch, place)) from decided where key != {NULL_KEY}
                group by key having not bool_or(in_force)
                union all select place from decided where key = {NULL_KEY} and not in_force"""
            return np.sort(np.concatenate([np.empty(0, np.int64), *(each for (each,) in db.rows(query))]))


@dataclass(frozen=True)
class RowsOf:
    """The rows that count of some `batches`."""

    log: DecisionLog
    batches: frozenset[int]
    stand_ins: np.ndarray

    def pieces(self, columns: Sequence[str] | None = None) -> Iterator[tuple[int, pa.Table]]:
        """Each is of one batch. They come in the same order whatever the columns."""
        for file in self.log.files_of(self.batches):
            table = self.log.files.read(file, columns and [*columns, BATCH, IN_FORCE, DECISION])
            counts, own = table[IN_FORCE].to_numpy().copy(), self.log.places[file]
            first, last = np.searchsorted(self.stand_ins, [own.start, own.stop])
            counts[self.stand_ins[first:last] - own.start] = True
            table = table.filter(counts & _decided_in(table, self.batches))
            starts = np.flatnonzero(np.diff(numbers := table[BATCH].to_numpy(), prepend=-1))
            for start, size in zip(starts, np.diff(starts, append=len(table)), strict=True):
                yield int(numbers[start]), table.slice(start, size)


def _decided_in(table: pa.Table, batches: Collection[int]) -> np.ndarray:
    return np.isin(table[BATCH], [*batches]) & table[DECISION].is_valid().to_numpy()
