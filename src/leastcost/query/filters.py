"""`data.where`, `data.maturity` and `data.window`, applied without reading what the footers rule out."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from leastcost.columns.times import learnable, read_times, refuse_nulls
from leastcost.columns.values import to_frame
from leastcost.config.fields import Delay, span
from leastcost.costs.formula import Formula
from leastcost.costs.inputs import check_names, read_columns
from leastcost.errors import DataError
from leastcost.io.parquet import DataFile
from leastcost.io.source import Source
from leastcost.query.bounds import may_hold
from leastcost.query.clock import Clock, Newest, read_clock
from leastcost.query.kept import KeptRows
from leastcost.query.row_groups import RowGroups


class RowFilter:
    """The rows of a source that meet `where`, if there is one. `time` is named only if it is to be read."""

    def __init__(self, source: Source, where: Formula | None, time: str | None):
        if where:
            check_names([where], source.schema.names, "`data.where`")
        self._source, self._where, self._time = source, where, time
        columns = [*(where.columns if where else ()), *filter(None, [time])]
        self._schema = source.select(columns, "named under `data` in the config")
        self._groups = RowGroups.of(source, self._schema)
        self._possible = self._groups.rows > 0
        if where:
            bounds = (table.select(where.columns) for table in (self._groups.least, self._groups.greatest))
            self._possible &= may_hold(where, *map(to_frame, bounds))

    @cached_property
    def clock(self) -> Clock:
        groups, kinds = np.flatnonzero(self._possible), set[bool]()
        latest = self._time_bounds[1][groups]
        # Groups of which the footers say nothing are read in runs.
        unknown = self._groups.pieces(groups[np.isnan(latest)])
        groups, latest = groups[~np.isnan(latest)], latest[~np.isnan(latest)]

        def read(block: int) -> Iterator[Clock]:
            for piece in self._groups.pieces(groups[[block]]) if block < len(groups) else unknown:
                for table in piece.batches(self._schema):
                    clock = Clock.of(*read_times(table[self._time].filter(self._meets(table)[0]), self._time))
                    kinds.update([clock.calendar] if clock.times else [])
                    if len(kinds) > 1:
                        raise DataError(
                            f"The time column {self._time!r} spells dates in some rows and numbers in "
                            f"others, as {piece.location} shows. Store it as a timestamp, a number, or "
                            "text such as 2026-01-31."
                        )
                    yield clock

        return read_clock(np.append(latest, np.nan), int(self._groups.rows[self._possible].sum()), read)

    def apply(self, maturity: Delay | None, window: Delay | None) -> tuple[list[KeptRows], list[str]]:
        """The rows that are left, and notes that count the others."""
        newest = self.clock.newest if self._time else None
        delay = span(maturity, newest.calendar, "data.maturity") if newest and maturity else None
        length = span(window, newest.calendar, "data.window") if newest and window else None
        counts: Counter[str] = Counter()
        wanted = self._wanted_groups(newest, delay, length, counts)
        pieces = self._groups.pieces(np.flatnonzero(wanted))
        kept = [KeptRows.of(piece, self._keep(piece, newest, delay, length, counts)) for piece in pieces]
        refuse_nulls(counts["untimed"] if maturity or window else 0, self._time)

        notes = [self._where_note(counts)] if self._where else []
        if newest and delay:
            notes.append(
                f"`data.maturity` left out {counts['young']:,} rows after {newest.describe(delay)}, which "
                f"are too young: the newest time is {newest.describe()}."
            )
        if newest and length:
            notes.append(
                f"`data.window` left out {counts['old']:,} rows from "
                f"{newest.describe((delay or 0) + length)} or before."
            )
        return [each for each in kept if each.rows], notes + self._skipped_note(wanted)

    def _wanted_groups(
        self, newest: Newest | None, maturity: float | None, window: float | None, counts: Counter[str]
    ) -> np.ndarray:
        rows, possible = self._groups.rows, self._possible
        young = old = np.zeros(len(rows), bool)
        if newest:
            earliest, latest = self._time_bounds
            # Rows that are newer still are stray, or do not meet `where`.
            possible = possible & ~(earliest > newest.time)
            young = possible & ~np.isnan(earliest) & ~learnable(earliest, newest.time, maturity, None)
            mature = learnable(latest, newest.time, maturity, None)
            old = possible & mature & ~learnable(latest, newest.time, maturity, window)
        for cause, groups in {"unmet": ~possible, "young": young, "old": old}.items():
            counts[cause] += int(rows[groups].sum())
        return possible & ~young & ~old

    def _keep(
        self,
        piece: DataFile,
        newest: Newest | None,
        maturity: float | None,
        window: float | None,
        counts: Counter[str],
    ) -> np.ndarray:
        if not self._schema:
            return np.ones(piece.rows, bool)
        masks = []
        for table in piece.batches(self._schema):
            keep, null = self._meets(table)
            counts.update(unmet=int((~keep).sum()), null=int(null.sum()))
            if self._time:
                times, _ = read_times(table[self._time].filter(keep), self._time)
                counts.update(untimed=int(np.isnan(times).sum()))
                if newest:
                    mature = learnable(times, newest.time, maturity, None)
                    within = learnable(times, newest.time, maturity, window)
                    young = ~mature & (times <= newest.time)
                    counts.update(young=int(young.sum()), old=int((mature & ~within).sum()))
                    keep[np.flatnonzero(keep)] = within | np.isnan(times)
            masks.append(keep)
        return np.concatenate(masks)

    def _meets(self, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """The rows for which the condition is true, and those for which it is null."""
        if self._where is None:
            return np.ones(len(table), bool), np.zeros(len(table), bool)
        frame = to_frame(table.select(self._where.columns))
        values = self._where.evaluate(read_columns([self._where], frame))
        null = np.asarray(np.isnan(values))
        return (values != 0) & ~null, null

    @cached_property
    def _time_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self._groups.time_bounds(str(self._time))

    def _where_note(self, counts: Counter[str]) -> str:
        null = f", {counts['null']:,} of them because the condition is null" if counts["null"] else ""
        return f"`data.where` left out {counts['unmet']:,} of {self._source.rows:,} rows{null}."

    def _skipped_note(self, wanted: np.ndarray) -> list[str]:
        files, skipped = len(self._groups.files), ~wanted & (self._groups.rows > 0)
        unread = files - len(np.unique(self._groups.places[wanted, 0]))
        if not skipped.any():
            return []
        return [
            f"Statistics and folder names ruled out {self._groups.rows[skipped].sum():,} of those rows, "
            f"so {unread:,} of {files:,} files and {skipped.sum():,} of {len(wanted):,} row groups "
            "were skipped."
        ]
