"""Nulls and comparisons in a formula: of numbers, of text, and of dates with dates or ISO 8601 text.

A side is a number, an array of numbers, quoted text, or a named Series of text or dates.
"""

from __future__ import annotations

from operator import eq, ge, gt, le, lt, ne
from typing import TYPE_CHECKING, Any

import numpy as np

from leastcost.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "==": eq, "!=": ne}


def compare(symbol: str, left: Any, right: Any) -> np.ndarray:
    """1 or 0 for each row, and NaN where a side is null."""
    if holds(left) == holds(right) == "numbers":
        return np.where(np.isnan(left) | np.isnan(right), np.nan, COMPARISONS[symbol](left, right))
    # Imported here so that reading a config stays quick.
    import pandas as pd

    null = np.asarray(pd.isna(left)) | np.asarray(pd.isna(right))
    # A column of nothing but nulls has no type that could be wrong.
    if null.all():
        return np.full(null.shape, np.nan)
    if "dates" in (holds(left), holds(right)):
        left, right = _as_dates(left, right), _as_dates(right, left)
    elif holds(left) != holds(right) or (symbol[0] in "<>" and _spell_numbers(left, right)):
        left, right = _as_numbers(left), _as_numbers(right)
    return np.where(null, np.nan, COMPARISONS[symbol](left, right))


def is_null(side: Any) -> np.ndarray:
    return np.asarray(np.isnan(side) if holds(side) == "numbers" else side.isna(), dtype=np.float64)


def coalesce(first: Any, second: Any) -> Any:
    """`first`, and `second` where that is null."""
    if holds(first) == holds(second) == "numbers":
        return np.where(np.isnan(first), second, first)
    import pandas as pd

    # A column of nothing but nulls has no type that could be wrong.
    if is_null(first).all():
        rows = range(np.size(first))
        return pd.Series(second, rows, name="coalesce") if isinstance(second, str) else second
    if not isinstance(second, str) and is_null(second).all():
        return first
    if holds(first) == "dates":
        first, second = _as_dates(first, second), _as_dates(second, first)
        return first.fillna(second.tz_convert(first.dt.tz) if isinstance(second, pd.Timestamp) else second)
    if holds(second) == "numbers" and _spell_numbers(first):
        return coalesce(_as_numbers(first), second)
    if holds(first) != holds(second):
        raise DataError(
            f"A formula fills nulls among {holds(first)} with {holds(second)}. Give `coalesce` one kind."
        )
    return first.fillna(second)


def holds(side: Any) -> str:
    """One of numbers, text and dates."""
    if isinstance(side, float | np.number | np.ndarray):
        return "numbers"
    return "text" if isinstance(side, str) or side.dtype.kind != "M" else "dates"


def _parsed(text: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """The numbers that it spells, and the values that are none."""
    import pandas as pd

    digits = text.str.strip().str.lower().replace({"true": "1", "false": "0"})
    numbers = pd.to_numeric(digits, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    return numbers, text[np.isnan(numbers) & (digits != "")].dropna()


def _spell_numbers(*sides: Any) -> bool:
    """Between two such columns, "9" is less than "10"."""
    return not any(isinstance(side, str) or len(_parsed(side)[1]) for side in sides)


def _as_numbers(side: Any) -> Any:
    """A folder such as year=2026 gives text, which `year >= 2025` must still read."""
    if isinstance(side, str):
        raise DataError(
            f"A formula compares the text {side[:40]!r} with a column of numbers or booleans. "
            "Write a number without quotes, with 1 for true and 0 for false."
        )
    if holds(side) == "numbers":
        return side
    numbers, others = _parsed(side)
    if len(others):
        raise DataError(
            f"A formula compares {side.name!r}, which holds text such as {others.iloc[0][:40]!r}, with a "
            "number. Compare it with text in quotes, or store that column as numbers."
        )
    return numbers


def _as_dates(side: Any, other: Any) -> pd.Series | pd.Timestamp:
    """Instants. Quoted text without a zone is in the other side's, and a column without one is in UTC."""
    import pandas as pd

    if holds(side) == "dates":
        return side if side.dt.tz else side.dt.tz_localize("UTC")
    if holds(side) == "numbers":
        raise DataError(
            f"A formula compares the dates in {other.name!r} with a number. "
            'Write a date in quotes, as in "2026-01-31".'
        )
    text = pd.Series([side]) if isinstance(side, str) else side
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if len(unclear := text[dates.isna()].dropna()):
        raise DataError(
            f"A formula compares the dates in {other.name!r} with {unclear.iloc[0][:40]!r}. "
            'Write a date as "2026-01-31" or "2026-01-31 14:30".'
        )
    if not isinstance(side, str):
        return dates
    moment = pd.to_datetime(side, format="ISO8601")
    zone = other.dt.tz or "UTC"
    return moment if moment.tz else moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
