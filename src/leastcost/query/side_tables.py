"""`data.tables`: attributes joined to each row by key, and with a time as they stood then.

A million rows at a time are joined to those of the table that have their keys, so neither need fit in memory.
"""

import uuid
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.identity import NULL_KEY, entity_keys, paired_keys
from leastcost.columns.ids import refuse_unpadded
from leastcost.columns.times import read_times
from leastcost.config.schema import DataConfig, SideTable
from leastcost.errors import DataError, listed
from leastcost.io.joined import Rows, joined
from leastcost.io.location import Location
from leastcost.io.parquet import BATCH_ROWS
from leastcost.io.source import Source


@dataclass
class SideJoin:
    """`unmatched` counts the rows that were joined and found nothing."""

    name: str
    table: SideTable
    source: Source
    data: DataConfig
    rows: int = 0
    unmatched: int = 0

    @classmethod
    def open_all(cls, data: DataConfig) -> list[Self]:
        joins = []
        for name, table in data.tables.items():
            source = Source.open(table.path).read_as(data.declared)
            source.require(filter(None, [*table.on, table.time]), f"`data.tables.{name}` in the config")
            joins.append(cls(name, table, source, data))
        return joins

    @property
    def columns(self) -> list[str]:
        """Those that it adds."""
        return [name for name in self.source.schema.names if name not in (*self.table.on, self.table.time)]

    @property
    def needs(self) -> list[str]:
        """The columns of the rows that it reads."""
        return [*self.table.on, *([str(self.data.time)] if self.table.time else [])]

    @property
    def note(self) -> str:
        then = " at their time" if self.table.time else ""
        return (
            f"{self.unmatched:,} of {self.rows:,} rows have no match{then} in the table {self.name!r}, "
            "so its columns are null for them."
        )

    def apply(self, rows: Rows, to: Location, taken: Collection[str] = ()) -> Rows:
        """`taken` are further names that the rows have. An excluded one may be on both sides."""
        taken = {*taken, *rows.schema.names, self.data.label}
        if twice := [name for name in self.columns if name in taken and name not in self.data.exclude]:
            raise DataError(
                f"The table {self.name!r} has {listed(twice)}, and so do the rows that it is joined to. "
                "Rename or drop it on one side, or list it under `data.exclude`."
            )
        rows.require(self.needs, f"read by `data.tables.{self.name}`")
        unread = set(self.data.exclude) & set(self.source.conflicts)
        columns = [name for name in self.columns if name not in taken | unread]
        parts = (part.read(self.needs) for part in rows.unfiltered().parts() if part.rows)
        return (
            joined(rows, (each for part in parts for each in self._look_up(part, columns)), to)
            if columns
            else rows
        )

    def _look_up(self, rows: pa.Table, columns: list[str]) -> Iterator[pa.Table]:
        on, time, keys = self.table.on, self.table.time, self._keys(rows)
        read, wanted = [*on, *filter(None, [time]), *columns], pd.Index(np.unique(keys[keys != NULL_KEY]))
        found = [self.source.select(read).empty_table()]
        for table in self.source.batches(read):
            for name in on:
                refuse_unpadded(rows[name][:BATCH_ROWS], table[name], name)
            found.append(table.filter(wanted.get_indexer(self._keys(table)) >= 0))
        theirs = pa.concat_tables(found).combine_chunks()
        # Complex numbers sort by their real part and then by the other: here by key, and then by time.
        asked, given = (wanted.get_indexer(each).astype(complex) for each in (keys, self._keys(theirs)))
        if time and len(theirs):
            asked.imag, given.imag = self._times(rows, theirs, time)
        order = np.argsort(given, kind="stable")
        self._refuse_repeats(theirs, order[1:][given[order][1:] == given[order][:-1]])
        asked[np.isnan(asked)] = -1
        before = np.append(order, len(order))[np.searchsorted(given[order], asked, "right") - 1]
        missed = np.append(given.real, -2)[before] != asked.real
        self.rows, self.unmatched = self.rows + len(rows), self.unmatched + int(missed.sum())
        for start in range(0, len(rows), BATCH_ROWS):
            yield theirs.select(columns).take(pa.array(before, mask=missed)[start : start + BATCH_ROWS])

    def _keys(self, rows: pa.Table) -> np.ndarray:
        keys = [entity_keys(rows[name], name) for name in self.table.on]
        return np.where(np.all(keys, axis=0), reduce(paired_keys, keys), np.uint64(NULL_KEY))

    def _times(self, rows: pa.Table, theirs: pa.Table, time: str) -> tuple[np.ndarray, np.ndarray]:
        ours, calendar = read_times(rows[self.data.time], self.data.time)
        since, alike = read_times(theirs[time], time)
        if np.isnan(since).any():
            raise DataError(
                f"{time!r} is null in some rows of the table {self.name!r}. Say since when each held."
            )
        if calendar != alike and not np.isnan(ours).all():
            raise DataError(
                f"Of {self.data.time!r} and {time!r} in the table {self.name!r}, one holds dates and the "
                "other numbers. Store them alike, or give the numbers the type `date` under `data.types`."
            )
        return ours, since

    def _refuse_repeats(self, theirs: pa.Table, repeats: np.ndarray) -> None:
        if len(repeats):
            key = listed(theirs[name][int(repeats[0])].as_py() for name in self.table.on)
            if self.table.time:
                fault = f"twice at one {self.table.time!r}. Keep one row for each key and time."
            else:
                fault = "more than once. Keep one row for each key, or give the table a `time`."
            raise DataError(f"The table {self.name!r} has the key {key} {fault}")


def join_tables(rows: Rows, joins: list[SideJoin], folder: Location, taken: Collection[str] = ()) -> Rows:
    """In order, so that a table may be joined on a column of an earlier one."""
    for join in joins if rows.rows else ():
        rows = join.apply(rows, folder / f"{uuid.uuid4().hex}.parquet", taken)
    return rows
