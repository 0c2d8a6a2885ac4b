"""Which decided rows are old enough for their labels to be judged. The data is the clock."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from pydantic import BaseModel

from leastcost.columns.identity import id_keys
from leastcost.columns.times import learnable, read_times
from leastcost.config import Config
from leastcost.config.fields import span
from leastcost.costs.formula import Formula
from leastcost.decision_log.counting import CountedRows
from leastcost.errors import LeastcostError
from leastcost.io.source import Listing, Paths
from leastcost.monitoring.cache import cache_file, file_keys, read_cache
from leastcost.query.clock import Clock, Newest
from leastcost.query.filters import RowFilter
from leastcost.query.lookup import Found, look_up


class NewestSoFar(BaseModel, frozen=True):
    """Of the files with these keys."""

    files: frozenset[int] = frozenset()
    clock: Clock = Clock()


@dataclass(frozen=True)
class Maturity:
    """`timed` are the training rows or the labels, where a row's time is sought if its input had none.

    `strays` are notes on the times that did not move the clock.
    """

    config: Config
    key: str
    delay: float
    newest: Newest
    timed: Listing | None
    strays: list[str]

    @classmethod
    def find(cls, config: Config, labels: Listing, decided: CountedRows, named: bool) -> "Maturity | None":
        """None if no time is known at all. Decisions that are `named` have later batches beside them."""
        key, delay = config.monitored_maturity()
        if not (delay and config.data.time):
            return None
        tables = [
            *_timed(config, "rows", config.data.path, config.condition()),
            *_timed(config, "labels", labels),
        ]
        later = _timed(config, "input", config.score.input) if named and config.score else []
        times = [
            *(newest for _, newest in tables + later),
            *filter(None, [decided.log.clock(decided.batches).newest]),
        ]
        if not times:
            return None
        newest = max((each for each in times if each.calendar == times[0].calendar), key=lambda n: n.time)
        strays = (
            each.stray_note(config.data.time) for each in times if each.strays and each.latest > newest.time
        )
        timed = tables[0][0] if tables else None
        return cls(config, key, span(delay, newest.calendar, key), newest, timed, list(dict.fromkeys(strays)))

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
                f"{self.newest.describe()}."
                + " To judge them now, set `monitor.maturity: 0`."
                * (not self.config.data.default_label)
            )
        if untimed:
            warnings.append(
                f"{untimed:,} labelled rows are judged whatever their age, since their "
                f"{self.config.data.time!r} is unknown. Keep that column in the input of `score`."
            )
        return warnings

    def look_up(self, ids: Iterator[np.ndarray]) -> Iterator[Found | None]:
        """The times of these ids."""
        id_column, time = columns = str(self.config.data.id), str(self.config.data.time)
        if (
            not self.timed
            or id_column not in (source := self.timed.open().read_as(self.config.data.declared)).schema.names
        ):
            return repeat(None)
        times = (
            [id_keys(each[id_column]), read_times(each[time], time)[0]] for each in source.batches(columns)
        )
        return look_up(self.config, ids, times)


def _timed(
    config: Config, name: str, rows: Listing | Paths, where: Formula | None = None
) -> list[tuple[Listing, Newest]]:
    """The rows with their newest time, unless they are gone or have none. Only new files are read."""
    time, file = config.data.time, cache_file(config, f"newest-{name}.json")
    with suppress(LeastcostError):
        listing = rows if isinstance(rows, Listing) else Listing.of(rows)
        keys = file_keys(listing, time, where and where.text, config.data.types, config.data.missing)
        known = read_cache(file, NewestSoFar)
        known = known if known.files <= {*keys.values()} else NewestSoFar()
        new = listing.open({path for path, key in keys.items() if key not in known.files})
        clock = known.clock
        if new.rows and time in new.schema.names:
            clock += RowFilter(new.read_as(config.data.declared), where, time).clock
        if new.files:
            file.write_bytes(
                NewestSoFar(files=frozenset(keys.values()), clock=clock).model_dump_json().encode()
            )
        return [(listing, newest)] if (newest := clock.newest) else []
    return []
