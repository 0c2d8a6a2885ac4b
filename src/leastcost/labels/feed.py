"""A table of outcomes, read as numbers: each one's id, its class, and what it says of time."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from leastcost.columns import iso
from leastcost.columns.identity import id_keys, timed_keys
from leastcost.columns.schema import kind_of
from leastcost.columns.times import DAY_SECONDS, read_times
from leastcost.columns.values import plain
from leastcost.config.schema import DataConfig
from leastcost.costs.names import MAX_CLASSES, class_positions, factorize
from leastcost.errors import DataError
from leastcost.io.source import Source


class Classes:
    """Gives labels a code: their place in `names`, which grows as they are met."""

    def __init__(self, data: DataConfig, names: Iterable[str] = ()):
        self._data, self.names = data, list(dict.fromkeys([*names, *filter(None, [data.default_label])]))

    @property
    def default(self) -> float:
        return self.names.index(self._data.default_label) if self._data.default_label else np.nan

    def codes(self, labels: pa.ChunkedArray) -> np.ndarray:
        """NaN for a null."""
        codes, met = factorize(plain(labels))
        self.names = list(dict.fromkeys([*self.names, *met]))
        if len(self.names) > 2 * MAX_CLASSES:
            raise DataError(
                f"{self._data.label!r} in the labels has more than {MAX_CLASSES:,} distinct values. "
                "Give a file in which that column holds each row's class."
            )
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([*(places[name] for name in met), np.nan])[codes]

    def positions(self, codes: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """Each code's place in `classes`, and -1 for NaN or another class."""
        places = np.append(class_positions(self.names, classes), -1)
        return places[np.nan_to_num(codes, nan=-1).astype(np.intp)]


class Feed:
    """`calendar` says whether the times of the rows are dates."""

    def __init__(self, source: Source, data: DataConfig, calendar: bool):
        self.source, self.data, self.calendar = source, data, calendar
        if source.rows:
            source.require(
                [str(data.id), data.label],
                "outcomes need `data.id` and `data.label`, even if all are of one class",
            )
            source.select(filter(None, [data.outcome_time]), "`data.outcome_time` in the config")

    @cached_property
    def carried(self) -> str | None:
        """The column with the time of each outcome's row."""
        time = self.data.time
        return time if time in self.source.schema.names and time != self.data.outcome_time else None

    @cached_property
    def dated_by(self) -> str | None:
        """`data.outcome_time`, or else the only other column of dates."""
        source, data = self.source, self.data
        if data.outcome_time or not source.rows:
            return data.outcome_time if source.rows else None
        others = source.readable(
            name for name in source.schema.names if name not in (data.id, data.label, data.time)
        )
        kinds = {name: kind_of(source.schema.field(name).type) for name in others}
        dates, text = ([name for name in others if kinds[name] == kind] for kind in ("date", "category"))
        if text:
            first = next(next(file for file in source.files if file.rows).batches(source.select(text)))[:1000]
            dates += [
                name
                for name in text
                if kind_of((column := plain(first[name])).type) == "category" and iso.spells_dates(column)
            ]
        return dates[0] if len(dates) == 1 else None

    @property
    def columns(self) -> list[str]:
        return list(filter(None, [self.data.id, self.data.label, self.carried, self.dated_by]))

    def facts(self, table: pa.Table) -> list[np.ndarray]:
        """Each outcome's id, the key of the row whose time it carries, when that time ends, when the outcome
        became known, and a number that orders corrections. A time in other units than the rows' is NaN.
        """
        ids = id_keys(table[self.data.id], str(self.data.id))
        (carried, stored), (known, order) = (
            self._times(table, name) for name in (self.carried, self.dated_by)
        )
        # An export may have cut a timestamp to its date, or to whole seconds.
        lasts = np.where(carried % 1 == 0, 1, 1 / DAY_SECONDS) if self.calendar else 0
        order = np.nan_to_num(order if self.dated_by else stored, nan=-np.inf)
        return [ids, timed_keys(ids, carried, self.calendar), carried + lasts, known, order]

    def _times(self, table: pa.Table, name: str | None) -> tuple[np.ndarray, np.ndarray]:
        none = np.full(len(table), np.nan)
        times, calendar = read_times(table[name], name) if name else (none, self.calendar)
        return times if calendar == self.calendar else none, times
