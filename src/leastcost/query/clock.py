"""The data is the clock: now is its newest time, but for a few stray ones, as with a mistyped year."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel

from leastcost.columns.times import describe_time

# Stray rows are at most one in so many, and no more than so many. Fewer rows than the last show none.
STRAY_ONE_IN, MOST_STRAYS, FEWEST_ROWS = 200, 1000, 20
# The gap before them is this many times any other among the newer rows, longer than the time that this
# share of the rows took to come, and at least so many days.
GAP_RATIO, NEXT_SHARE, FEWEST_DAYS = 3, 0.05, 7
KEPT_TIMES = 1200


@dataclass(frozen=True)
class Newest:
    """A time as `as_times` gives it. `strays` rows are later still, up to `latest`."""

    time: float
    calendar: bool
    strays: int
    latest: float

    def describe(self, earlier_by: float = 0) -> str:
        return describe_time(self.time - earlier_by, self.calendar)

    def stray_note(self, column: str) -> str:
        return (
            f"{column!r} is far past all other times in {self.strays:,} of the rows, which are set aside: it "
            f"reaches {describe_time(self.latest, self.calendar)}, and the others end at {self.describe()}. "
            "Mend those times, if they are wrong."
        )


class Clock(BaseModel, frozen=True):
    """The last distinct `times` among some `rows`, newest first, and the `counts` of rows at each."""

    rows: int = 0
    calendar: bool = False
    times: list[float] = []
    counts: list[int] = []

    @classmethod
    def of(cls, times: np.ndarray, calendar: bool) -> Self:
        distinct, counts = np.unique(times[~np.isnan(times)].clip(-1e300, 1e300), return_counts=True)
        return cls(
            calendar=calendar,
            times=distinct[::-1][:KEPT_TIMES].tolist(),
            counts=counts[::-1][:KEPT_TIMES].tolist(),
        )

    def __add__(self, other: "Clock") -> "Clock":
        distinct, which = np.unique(np.negative(self.times + other.times), return_inverse=True)
        return Clock(
            rows=self.rows + other.rows,
            calendar=self.calendar or other.calendar,
            times=(-distinct[:KEPT_TIMES]).tolist(),
            counts=np.bincount(which, self.counts + other.counts)[:KEPT_TIMES].astype(int).tolist(),
        )

    @property
    def newest(self) -> Newest | None:
        if not self.times:
            return None
        late = self._stray_times(len(self.times))
        return Newest(self.times[late], self.calendar, sum(self.counts[:late]), self.times[0])

    def is_settled(self, unread: float) -> bool:
        """Whether rows up to this time could not change `newest`."""
        whole = int(np.sum(np.array(self.times) >= unread))
        return whole == KEPT_TIMES or (sum(self.counts[:whole]) > self._most and not self._stray_times(whole))

    @property
    def _most(self) -> int:
        return min(max(self.rows // STRAY_ONE_IN, self.rows >= FEWEST_ROWS), MOST_STRAYS)

    def _stray_times(self, known: int) -> int:
        """How many of the first `times` are stray, judged by the first `known`."""
        times, rows = np.array(self.times[:known]), np.cumsum(self.counts[:known])
        gaps = -np.diff(times)[: np.searchsorted(rows, self.rows / 2) + 2]
        others = np.maximum.accumulate(np.append(gaps, 0)[::-1])[::-1][1:]
        next_ends = np.searchsorted(rows, rows + NEXT_SHARE * self.rows).clip(None, known - 1)
        spans = (times[1:] - times[next_ends[:-1]])[: len(gaps)]
        stray = (gaps > np.maximum(GAP_RATIO * others, spans)) & (gaps >= FEWEST_DAYS * self.calendar)
        return int(np.flatnonzero(stray & (rows[: len(gaps)] <= self._most)).max(initial=-1)) + 1


def read_clock(latest: np.ndarray, rows: int, read: Callable[[int], Iterable[Clock]]) -> Clock:
    """Of blocks with these `latest` times, or NaN. They are read newest first, so one is often enough."""
    clock = Clock(rows=rows)
    for block in np.argsort(-np.nan_to_num(latest, nan=np.inf), kind="stable"):
        if clock.is_settled(latest[block]):
            break
        clock = sum(read(block), clock)
    return clock
