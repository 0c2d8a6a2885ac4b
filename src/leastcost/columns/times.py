"""The time column as numbers, and which rows are old enough and new enough to learn from.

Dates, timestamps and ISO 8601 text are *calendar* times, in days since 1970 (UTC). A number is itself.
"""

from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns import iso
from leastcost.columns.schema import kind_of, zone_of
from leastcost.columns.values import as_microseconds, as_numbers, as_text, plain, select
from leastcost.errors import DataError

TimeColumn: TypeAlias = pd.Series | pa.ChunkedArray | pa.Array

DAY_SECONDS = 86_400


def as_times(column: TimeColumn) -> np.ndarray:
    """Each row's time as float64."""
    times, _ = read_times(column)
    refuse_nulls(int(np.isnan(times).sum()), getattr(column, "name", None))
    return times


def is_calendar(column: TimeColumn) -> bool:
    """Whether the times are days since 1970, and not plain numbers."""
    return read_times(column)[1]


def read_times(column: TimeColumn, name: str | None = None) -> tuple[np.ndarray, bool]:
    """The times with NaN for a null, and whether they are calendar times. `name` is for messages."""
    if isinstance(column, pd.Series):
        name, column = name or column.name, select(column.to_frame("time"), ["time"])["time"]
    values = plain(pa.chunked_array([column]) if isinstance(column, pa.Array) else column)
    kind = kind_of(values.type)
    if kind in ("number", "boolean", "null"):
        return as_numbers(values).astype(np.float64), kind_of(column.type) == "date"
    if kind == "date":
        return _days(values), True
    return _read_text(values, name, local=False)


def read_periods(column: TimeColumn, per: str, name: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The first day of each row's day, week or month, and the share of it that has passed. NaN for a null.

    Days are those of the column's own zone or offsets, and a week starts on Monday.
    """
    if isinstance(column, pd.Series):
        name, column = name or column.name, select(column.to_frame("time"), ["time"])["time"]
    days, calendar = read_local_times(column, name)
    if not (calendar or np.isnan(days).all()):
        raise DataError(
            f"{_subject(name)} holds numbers, so `capacity_per` cannot tell one {per} from the next. "
            "Store it as dates, or give it the type `date` under `data.types`."
        )
    return periods_of(days, per)


def read_local_times(column: pa.ChunkedArray, name: str | None) -> tuple[np.ndarray, bool]:
    """As `read_times`, by the clock of the column's own zone."""
    if kind_of((values := plain(column)).type) in ("category", "binary"):
        return _read_text(values, name, local=True)
    zoned = pa.types.is_timestamp(column.type) and column.type.tz
    return read_times(pc.local_timestamp(column) if zoned else column, name)


def periods_of(days: np.ndarray, per: str) -> tuple[np.ndarray, np.ndarray]:
    """As `read_periods`, of local times."""
    start, length = np.floor(days), np.ones(len(days))
    if per == "week":
        # 1 January 1970 was a Thursday.
        start, length = start - (start + 3) % 7, 7 * length
    elif per == "month":
        month = np.nan_to_num(start).astype("datetime64[D]").astype("datetime64[M]")
        first, following = (
            (month + np.timedelta64(step, "M")).astype("datetime64[D]").astype(float) for step in (0, 1)
        )
        start, length = np.where(np.isnan(days), np.nan, first), following - first
    return start, (days - start) / length


def refuse_nulls(nulls: int, name: str | None) -> None:
    if nulls:
        raise DataError(f"{_subject(name)} is null in {nulls:,} rows. Fill it in, or remove `data.time`.")


def describe_time(value: float, calendar: bool) -> str:
    """A date, with the time of day in UTC unless that is midnight, or else the number."""
    if not calendar:
        return str(int(value)) if float(value).is_integer() else f"{value:.15g}"
    moment = np.datetime64(round(value * DAY_SECONDS), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")


def learnable(times: np.ndarray, newest: float, maturity: float | None, window: float | None) -> np.ndarray:
    """The rows that are at least `maturity` older than `newest`, and less than `window` older than that."""
    ages, youngest = newest - times, maturity or 0.0
    # Times of day are rounded fractions, so an age of exactly 90 days can come out a hair to either side.
    slack = 2 * np.spacing(abs(newest))
    mature = ages >= max(youngest - slack, 0)
    return mature if window is None else mature & (ages < youngest + window - slack)


def _days(column: pa.ChunkedArray) -> np.ndarray:
    return as_microseconds(column, zone_of(column.type)).cast(pa.int64()).to_numpy() / (DAY_SECONDS * 1e6)


def _read_text(values: pa.ChunkedArray, name: str | None, local: bool) -> tuple[np.ndarray, bool]:
    try:
        text = iso.without_blanks(as_text(values)).combine_chunks().dictionary_encode()
        distinct = pd.to_numeric(text.dictionary.to_pandas(), errors="coerce").to_numpy(np.float64)
        if calendar := bool(np.isnan(distinct).any()):
            times = iso.parse(pa.chunked_array([text.dictionary]))
            distinct = _days(times.clock if local else times.instants)
    except pa.ArrowException as error:
        raise DataError(
            f"{_subject(name)} holds a value whose place in time is unclear: {str(error)[:160]}. "
            "Store it as a timestamp, a number, or text such as 2026-01-31."
        ) from None
    return np.append(distinct, np.nan)[text.indices.fill_null(len(distinct)).to_numpy()], calendar


def _subject(name: str | None) -> str:
    return "The time column" if name is None else f"The time column {name!r}"
