"""Which decided rows are old enough for their labels to be judged. The data is the clock."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from leastcost.columns.times import learnable, read_times
from leastcost.config import Config
from leastcost.config.fields import span
from leastcost.costs.formula import Formula
from leastcost.errors import LeastcostError
from leastcost.io.location import Location
from leastcost.io.source import Paths, Source
from leastcost.query.filters import Newest, RowFilter
from leastcost.scoring.batch import BatchRecord
from leastcost.scoring.records import find_input


@dataclass(frozen=True)
class TimedRows:
    """A table that has the time column."""

    source: Source
    newest: Newest

    @classmethod
    def open(cls, rows: Source | Paths, time: str, where: Formula | None = None) -> "TimedRows | None":
        """None if it is gone or has no times, since decisions outlive their inputs."""
        try:
            source = rows if isinstance(rows, Source) else Source.open(rows)
            newest = RowFilter(source, where, time).newest if source.rows else None
        except LeastcostError:
            return None
        return TimedRows(source, newest) if newest else None


@dataclass(frozen=True)
class Maturity:
    """`others` are where a row's time is sought if the batch's own input lacks it."""

    column: str
    key: str
    delay: float
    newest: Newest
    others: tuple[TimedRows, ...]

    @classmethod
    def find(cls, config: Config, labels: Source, scored: Iterable[Newest | None]) -> "Maturity | None":
        """`scored` has the newest times of what was decided. None if no time is known at all."""
        (key, delay), time = config.monitored_maturity(), config.data.time
        if not (delay and time):
            return None
        tables = TimedRows.open(config.data.path, time, config.condition()), TimedRows.open(labels, time)
        others = tuple(filter(None, tables))
        times = [*(each.newest for each in others), *filter(None, scored)]
        if not times:
            return None
        newest = max((each for each in times if each.calendar == times[0].calendar), key=lambda n: n.time)
        return cls(time, key, span(delay, newest.calendar, key), newest, others)

    def too_young(self, times: np.ndarray) -> np.ndarray:
        """A row whose time is unknown would never mature, so it is not held back."""
        return ~np.isnan(times) & ~learnable(times, self.newest.time, self.delay, None)

    def has_reached(self, time: float | None) -> bool:
        return time is not None and not self.too_young(np.array([time]))[0]

    def explain(self, young: int, untimed: int) -> list[str]:
        warnings = []
        if young:
            warnings.append(
                f"{young:,} labelled rows are not judged yet: under `{self.key}`, rows after "
                f"{self.newest.describe(self.delay)} are too young, as the newest time is "
                f"{self.newest.describe()}. To judge them now, set `monitor.maturity: 0`."
            )
        if untimed:
            warnings.append(
                f"{untimed:,} labelled rows are judged whatever their age, since their {self.column!r} is "
                "unknown. Keep that column in the input of `score`."
            )
        return warnings

    def times_of(
        self, input: Location, own_id: str, id_column: str, inputs: "Inputs"
    ) -> tuple[Source, str] | None:
        """A table that has the times of a batch's rows, and the name of its id."""
        own = inputs.timed(input, self.column)
        for rows, name in [(own, own_id), *((other, id_column) for other in self.others)]:
            if rows and rows.newest.calendar == self.newest.calendar and name in rows.source.schema.names:
                return rows.source, name
        return None

    def read(self, table: pa.Table) -> np.ndarray:
        return read_times(table[self.column], self.column)[0][:, np.newaxis]


class Inputs:
    """The batches' inputs. Arrivals all name one folder, which is opened once and not for each."""

    def __init__(self) -> None:
        self.open = lru_cache(maxsize=2)(_open)
        self.timed = lru_cache(maxsize=2)(self._timed)

    def newest(self, output: Location, time: str, config: Config) -> Newest | None:
        """The newest time in the input of a decisions folder."""
        try:
            record = BatchRecord.read(output)
        except LeastcostError:
            return None
        rows = self.timed(find_input(output, record.summary, config), time) if record else None
        return rows.newest if rows else None

    def _timed(self, path: Location, time: str) -> TimedRows | None:
        source = self.open(path)
        return TimedRows.open(source, time) if source else None


def _open(path: Location) -> Source | None:
    try:
        return Source.open(path)
    except LeastcostError:
        return None
