"""The values of a column as numbers, text or times, whatever type they came in.

A column that cannot be read in the way asked for raises `pa.ArrowInvalid`.
"""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns import iso
from leastcost.columns.schema import convert, kind_of, plain_type, unreadable_extension, zone_of, zones_agree
from leastcost.errors import DataError, listed, nearest

Frame: TypeAlias = pd.DataFrame | pa.Table

EXACT_INTEGERS = 2**53
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# The years 1 to 9999, in seconds from 1970.
CALENDAR_RANGE = (-62_135_596_800, 253_402_214_400)


def column_names(rows: Frame) -> list[str]:
    return rows.column_names if isinstance(rows, pa.Table) else list(map(str, rows.columns.tolist()))


def select(rows: Frame, names: Iterable[str]) -> dict[str, pa.ChunkedArray]:
    """The named columns as Arrow arrays, without a copy where the types allow."""
    wanted, present = list(names), column_names(rows)
    counts = Counter(present)
    if missing := [name for name in wanted if name not in counts]:
        hint = nearest(missing[0], counts.keys() - wanted) or " Add it, or train a model without it."
        raise DataError(f"The data has no column {listed(missing)}.{hint}")
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise DataError(
            f"The data has more than one column named {listed(repeated)}. Rename or exclude them."
        )
    if isinstance(rows, pa.Table):
        columns = {name: rows[name] for name in wanted}
    elif len(wanted) > len(present) / 2:
        # Walking over the columns is much quicker than looking each one up.
        found = dict(zip(present, rows.items(), strict=True))
        columns = {name: _from_pandas(found[name][1]) for name in wanted}
    else:
        labels = dict(zip(present, rows.columns.tolist(), strict=True))
        columns = {name: _from_pandas(rows[labels[name]]) for name in wanted}
    for name, column in columns.items():
        may_mislead = isinstance(column.type, pa.BaseExtensionType | pa.DictionaryType)
        if may_mislead and (fault := unreadable_extension(pa.field(name, column.type))):
            raise DataError(fault)
    return columns


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column out of its dictionary, view or extension. A column without values gets the null type."""
    if column.null_count < len(column):
        column = convert(column, plain_type(column.type))
        if not (pa.types.is_floating(column.type) and _all_nan(column)):
            return column
    return pa.chunked_array([pa.nulls(len(column))])


def as_numbers(column: pa.ChunkedArray, origin: float = 0) -> np.ndarray:
    """A plain column less `origin`, with NaN for a null. Durations and times of day are in seconds."""
    kind = kind_of(column.type)
    if kind in ("category", "binary"):
        text = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(column)))
        for word, number in (("", None), ("true", "1"), ("false", "0")):
            text = pc.if_else(pc.equal(text, word), pa.scalar(number, text.type), text)
        column = text.cast(pa.float64())
    elif kind in ("duration", "time"):
        return _ticks(column) / PER_SECOND[column.type.unit] - origin
    elif kind in ("null", "boolean") or pa.types.is_decimal(column.type):
        column = convert(column, pa.float64())
    elif kind != "number":
        raise pa.ArrowInvalid("it holds no numbers")
    if abs(origin) >= EXACT_INTEGERS and column.type in (pa.int64(), pa.uint64()):
        # As floats, neighbouring integers of this size are equal. Each half is exact.
        whole = column.fill_null(0).to_numpy()
        low = whole & 0xFFFFFFFF
        return np.where(column.is_null().to_numpy(), np.nan, (whole - low).astype(np.float64) - origin + low)
    values = column.to_numpy()
    return np.subtract(values, origin, dtype=np.float64) if origin else values


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A plain column as text. Equal numbers are spelled alike: 1, 1.0 and 1.00 are all "1"."""
    kind = kind_of(column.type)
    if kind == "category":
        return column
    if kind == "nested":
        raise pa.ArrowInvalid("it is nested")
    if column.type == pa.binary(16):
        return uuid_text(column)
    if kind == "number" and not pa.types.is_integer(column.type):
        distinct = column.unique()
        spelled = distinct.cast(pa.string()).to_pylist()
        names = pa.array([None if text is None else spell(Decimal(text)) for text in spelled], pa.string())
        return pc.take(names, pc.index_in(column, distinct))
    text = column.cast(pa.large_string())
    return pc.replace_substring_regex(text, r" 00:00:00(\.0+)?Z?$", "") if kind == "date" else text


def uuid_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Values of 16 bytes, as a UUID is spelled."""
    values = column.cast(pa.binary(16)).fill_null(bytes(16)).combine_chunks()
    content = np.frombuffer(values.buffers()[1], np.uint8, 16 * len(values), 16 * values.offset)
    digits = np.frombuffer(content.data.hex().encode(), np.uint8).reshape(-1, 32)
    text = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)).view("S36").ravel()
    return pa.chunked_array([pa.array(text, mask=column.is_null().to_numpy())]).cast(pa.large_string())


def widened(values: np.ndarray) -> np.ndarray:
    """As float64. A float32 that stands for a short decimal, such as 0.1, becomes that decimal."""
    wide = values.astype(np.float64)
    if values.dtype != np.float32:
        return wide
    with np.errstate(all="ignore"):
        scale = 10.0 ** (6 - np.floor(np.log10(np.abs(wide)))).clip(0, 22)
        short = np.rint(wide * scale) / scale
    return np.where(short.astype(np.float32) == values, short, wide)


def as_microseconds(column: pa.ChunkedArray, zone: str | None) -> pa.ChunkedArray:
    """A plain column of dates, times or ISO 8601 text, as timestamps in `zone`."""
    kind = kind_of(column.type)
    if kind == "category":
        times = iso.parse(column)
        has_zone = times.ahead.null_count == times.clock.null_count
        column = times.instants.cast(pa.timestamp("us", (zone or "UTC") if has_zone else None))
    elif kind not in ("date", "null"):
        raise pa.ArrowInvalid("it holds no dates")
    if kind != "null" and not zones_agree([zone_of(column.type), zone]):
        raise pa.ArrowInvalid(f"times without a zone cannot be placed in {zone or column.type.tz}")
    if kind == "date":
        column = _within_calendar(column)
    return pc.cast(column, options=pc.CastOptions(pa.timestamp("us", zone), allow_time_truncate=True))


def spell(value: object) -> str | None:
    """One value as `as_text` would give it."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if not isinstance(value, float | np.floating | Decimal):
        return str(value)
    number = Decimal(str(value))
    if number.is_nan():
        return None
    return str(int(number)) if number.is_finite() and number == int(number) else repr(float(number))


def _within_calendar(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Databases write an infinite date as the largest integer, which no calendar arithmetic survives."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if column.type.unit == "ns":
        return column
    first, last = (seconds * PER_SECOND[column.type.unit] for seconds in CALENDAR_RANGE)
    ticks = pc.max_element_wise(column.cast(pa.int64()), first, skip_nulls=False)
    return pc.min_element_wise(ticks, last, skip_nulls=False).cast(column.type)


def _ticks(column: pa.ChunkedArray) -> np.ndarray:
    return column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64()).to_numpy()


def _all_nan(column: pa.ChunkedArray) -> bool:
    first = column[0].as_py()
    return (first is None or first != first) and pc.all(pc.is_nan(column)).as_py()


def _from_pandas(series: pd.Series) -> pa.ChunkedArray:
    if isinstance(dtype := series.dtype, np.dtype) and dtype.char in "?ilqfd" and dtype.isnative:
        return pa.chunked_array([pa.array(series.values, from_pandas=True)])
    if isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow":
        return series.array.__arrow_array__()
    if isinstance(dtype, pd.CategoricalDtype) and series.cat.categories.inferred_type == "interval":
        series = series.cat.rename_categories(str)
    elif dtype == np.dtype(object) and pd.api.types.infer_dtype(series) == "date":
        # Arrow would drop the time of day from any datetimes among the dates.
        series = pd.to_datetime(series)
    try:
        array = pa.array(series, from_pandas=True)
    except UnicodeError as error:
        raise DataError(
            f"Column {series.name!r} holds text that is not valid Unicode. Decode it again."
        ) from error
    except (pa.ArrowException, OverflowError, TypeError):
        array = _from_mixed(series.astype(object).where(series.notna(), None).tolist())
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _from_mixed(values: list[object]) -> pa.Array:
    """Python objects of several types are numbers if all of them are, and otherwise text."""
    if all(value is None or isinstance(value, Real | Decimal) for value in values):
        return pa.array(np.array(values, dtype=np.float64), from_pandas=True)
    return pa.array([None if value is None else spell(value) for value in values], pa.large_string())


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Whole numbers stay exact, also beside nulls. Decimals with a fraction become floats."""
    return pd.DataFrame(
        {name: to_series(column) for name, column in zip(table.column_names, table.columns, strict=True)},
        index=pd.RangeIndex(table.num_rows),
        copy=False,
    )


def to_series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(column.type):
        try:
            column = convert(column, pa.float64() if column.type.scale > 0 else pa.int64())
        except pa.ArrowInvalid:
            return column.to_pandas()
    if pa.types.is_integer(column.type) and column.null_count:
        nullable = pd.api.types.pandas_dtype(str(column.type).capitalize().replace("Ui", "UI"))
        return column.to_pandas(types_mapper=lambda _: nullable)
    if kind_of(column.type) in ("nested", "time"):
        return column.to_pandas(types_mapper=pd.ArrowDtype)
    return column.to_pandas(date_as_object=False)
