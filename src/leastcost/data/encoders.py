"""How one input column becomes columns of the matrix. An encoder's fields are stored under `STORED_NAMES`."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.data.schema import kind_of, zone_of
from leastcost.data.values import as_microseconds, as_numbers, as_text, spell

# Learners sum squares in float32, which values past this would overflow.
LARGEST = 1e15
# A column this many times further from zero than it is wide has only a few thousand float32 steps.
FAR = 4096
FEW_VALUES = 255
MOST_VALUES = 50_000
DAY = 86_400_000_000
CALENDAR = ("time", "month", "day", "weekday", "hour")

_NUMBER = re.compile(r"[+-]?[0-9]{1,40}(\.[0-9]*)?([eE][+-]?[0-9]{1,2})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


@dataclass(frozen=True)
class Number:
    """(value - origin) * scale. The two infinities become `low` and `high`, just past the training range."""

    kind: str
    origin: float = 0.0
    scale: float = 1.0
    low: float = -1.0
    high: float = 1.0

    @classmethod
    def fit(cls, column: pa.ChunkedArray) -> "Number":
        kind = kind_of(column.type)
        values = _finite(as_numbers(column))
        if not len(values):
            return cls(kind)
        first, middle, last = map(float, np.quantile(values, [0.01, 0.5, 0.99], method="lower"))
        width = last - first or float(values.max()) - float(values.min())
        origin = middle if abs(middle) > FAR * width else 0.0
        sizes = np.abs(_finite(as_numbers(column, origin)) if origin else values)
        typical = float(np.quantile(sizes[sizes > 0], 0.5, method="lower")) if sizes.any() else 1.0
        scale = 1.0 if 1e-6 < typical < 1e12 else 2.0 ** min(1000, -int(np.log2(typical)))
        with np.errstate(over="ignore"):
            ends = _finite(as_numbers(column, origin)) if origin else values
            low, high = np.clip([ends.min() * scale, ends.max() * scale], -LARGEST, LARGEST).astype(
                np.float32
            )
        margin = (high - low) / 10 or 1
        return cls(kind, origin, scale, float(low - margin), float(high + margin))

    @property
    def outputs(self) -> dict[str, int]:
        """For each matrix column, the ending of its name and its number of codes."""
        return {"": 0}

    def write(self, column: pa.ChunkedArray, out: np.ndarray) -> None:
        """Fills `out`, which has a row for each output."""
        kinds = {kind_of(column.type), self.kind} - {"null"}
        if len(kinds) > 1 and kinds & {"duration", "time"}:
            raise pa.ArrowInvalid("their units differ")
        with np.errstate(over="ignore", invalid="ignore"):
            values = as_numbers(column, self.origin)
            out[0] = values if self.scale == 1 else np.multiply(values, self.scale, dtype=np.float64)
        if (np.abs(out[0]) > LARGEST).any():
            np.clip(out[0], -LARGEST, LARGEST, out=out[0])
            out[0, values == np.inf] = self.high
            out[0, values == -np.inf] = self.low


@dataclass(frozen=True)
class Category:
    """Codes by frequency. A column with many values has `counts`, and a second output for the frequency.

    Its last code is for the values that have none of their own: new ones, and those past MOST_VALUES.
    """

    kind: str
    values: tuple[str, ...]
    codes: int
    counts: tuple[int, ...] = ()

    @classmethod
    def fit(cls, column: pa.ChunkedArray) -> "Category":
        tally = pa.Table.from_struct_array(as_text(column).drop_null().value_counts())
        order = [("counts", "descending"), ("values", "ascending")]
        top = tally.take(pc.select_k_unstable(tally, MOST_VALUES, order))
        values, counts = tuple(top["values"].to_pylist()), tuple(top["counts"].to_pylist())
        if len(values) <= FEW_VALUES:
            return cls("category", values, len(values))
        return cls("category", values, len(values) + 1, counts)

    @property
    def outputs(self) -> dict[str, int]:
        return {"": self.codes, " (frequency)": 0} if self.counts else {"": self.codes}

    def write(self, column: pa.ChunkedArray, out: np.ndarray) -> None:
        positions = self.positions(column)
        for row, lookup in zip(out, self.lookups, strict=True):
            row[:] = lookup[positions]

    def unseen(self, column: pa.ChunkedArray) -> int:
        return int(np.count_nonzero(self.positions(column) == len(self.values)))

    def positions(self, column: pa.ChunkedArray) -> np.ndarray:
        """Each row's place in `values`. One past the end means unseen, and two past means null."""
        kind, text = kind_of(column.type), as_text(column)
        known = self._spellings.get("category" if kind in ("binary", "null") else kind)
        if known is None or known.null_count == len(known):
            raise pa.ArrowInvalid(f"its values were text such as {self.values[0][:80]!r}")
        positions = pc.index_in(text, known, skip_nulls=True).fill_null(len(self.values)).to_numpy()
        return positions + text.is_null().to_numpy() if text.null_count else positions

    @cached_property
    def _spellings(self) -> dict[str, pa.Array]:
        """`values` as a column of each kind would spell them, with null where it could not."""
        spellings = {
            "category": list(self.values),
            "number": [spell(Decimal(text)) if _NUMBER.fullmatch(text) else None for text in self.values],
            "boolean": [text.lower() if text.lower() in ("true", "false") else None for text in self.values],
            "date": [text if _DATE.fullmatch(text) else None for text in self.values],
        }
        return {kind: pa.array(texts, pa.large_string()) for kind, texts in spellings.items()}

    @cached_property
    def lookups(self) -> list[np.ndarray]:
        """For each output, its value at each of the `positions`."""
        own = np.minimum(np.arange(len(self.values)), self.codes - 1)
        if not self.counts:
            return [np.array([*own, np.nan, np.nan], np.float32)]
        frequencies = [*np.log(self.counts), 0, np.nan]
        return [np.array([*own, self.codes - 1, np.nan], np.float32), np.array(frequencies, np.float32)]


@dataclass(frozen=True)
class Date:
    """Days since `origin` (in microseconds), and the calendar parts that varied in training, in `zone`."""

    kind: str
    zone: str | None
    origin: int
    parts: tuple[str, ...] = CALENDAR

    @classmethod
    def fit(cls, column: pa.ChunkedArray) -> "Date":
        zone = zone_of(column.type)
        times = as_microseconds(column, zone).drop_null()
        whole = cls("date", zone, int(np.quantile(times.cast(pa.int64()).to_numpy(), 0.5, method="lower")))
        varying = [part for part in CALENDAR[1:] if np.ptp(whole._part(times, part))]
        return replace(whole, parts=("time", *varying))

    @property
    def outputs(self) -> dict[str, int]:
        return {f" ({part})": 0 for part in self.parts}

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


Encoder = Number | Category | Date

ENCODERS: dict[str, type[Encoder]] = {
    "number": Number,
    "boolean": Number,
    "duration": Number,
    "time": Number,
    "category": Category,
    "date": Date,
}
STORED_NAMES: dict[type[Encoder], tuple[str, ...]] = {
    Number: ("kind", "origin", "scale", "low", "high"),
    Category: ("kind", "values", "codes", "counts"),
    Date: ("kind", "zone", "origin", "parts"),
}


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)].astype(np.float64, copy=False)
