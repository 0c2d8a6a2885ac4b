"""Dates and timestamps as a time and its calendar parts."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns import iso
from leastcost.columns.schema import kind_of, zone_of
from leastcost.columns.values import as_microseconds
from leastcost.serialization import Serializable

DAY = 86_400_000_000
CALENDAR = ("time", "month", "day", "weekday", "hour")


@dataclass(frozen=True)
class Date(Serializable):
    """Days since `origin` (in microseconds), and the calendar parts that varied in training, in `zone`."""

    kind: str
    zone: str | None
    origin: int
    parts: tuple[str, ...] = CALENDAR
    STORED_NAMES = ("kind", "zone", "origin", "parts")

    @classmethod
    def fit(cls, column: pa.ChunkedArray, y: np.ndarray) -> "Date":
        zone = iso.parse(column).zone if kind_of(column.type) == "category" else zone_of(column.type)
        times = as_microseconds(column, zone).drop_null()
        whole = cls("date", zone, int(np.quantile(times.cast(pa.int64()).to_numpy(), 0.5, method="lower")))
        varying = [part for part in CALENDAR[1:] if np.ptp(whole._part(times, part))]
        return replace(whole, parts=("time", *varying))

    @property
    def cardinalities(self) -> tuple[int, ...]:
        return (0,) * len(self.parts)

    def write(self, column: pa.ChunkedArray, out: np.ndarray) -> None:
        times = as_microseconds(column, self.zone)
        for row, part in zip(out, self.parts, strict=True):
            row[:] = self._part(times, part)

    def _part(self, times: pa.ChunkedArray, part: str) -> np.ndarray:
        if part == "time":
            return np.subtract(times.cast(pa.int64()).to_numpy(), self.origin, dtype=np.float64) / DAY
        if part == "hour":
            return pc.hour(times).to_numpy() + pc.minute(times).to_numpy() / 60
        return {"month": pc.month, "day": pc.day, "weekday": pc.day_of_week}[part](times).to_numpy()
