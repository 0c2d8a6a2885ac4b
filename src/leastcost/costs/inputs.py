"""The columns that formulas read: found by name, and turned into floats unless they are text or dates."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

import numpy as np

from leastcost.costs.formula import Formula
from leastcost.costs.terms import numeric_columns_of
from leastcost.errors import ConfigError, DataError, listed, nearest

if TYPE_CHECKING:
    import pandas as pd

    from leastcost.columns.values import Frame


def check_names(formulas: Iterable[Formula], available: Collection[str], what: str = "the cost") -> None:
    """Refuse a name that the data lacks, or that could mean either a constant or a column."""
    for formula in formulas:
        if clashes := [name for name in formula.constants if name in available]:
            raise ConfigError(
                f"In {what} {formula.text[:80]!r}, {listed(clashes)} is both a constant and a column "
                "of the data. Rename the constant, or remove it to use the column."
            )
        if missing := [name for name in formula.columns if name not in available]:
            if formula.text in available:
                remedy = f" To read the column of that whole name, write col({formula.text!r})."
            else:
                remedy = nearest(missing[0], map(str, available)) or (
                    " Add the column or define a constant. If it is text, put it in quotes."
                )
            raise DataError(
                f"{what[0].upper()}{what[1:]} {formula.text[:80]!r} needs {listed(missing)}, which is "
                f"neither a column of the data nor a constant.{remedy}"
            )


def read_columns(formulas: Collection[Formula], frame: Frame) -> dict[str, np.ndarray | pd.Series]:
    """What the formulas are evaluated on."""
    numeric = {name for formula in formulas for name in numeric_columns_of(formula.term)}
    names = sorted({name for formula in formulas for name in formula.columns})
    return {name: _read_column(frame, name, name in numeric) for name in names}


def _read_column(frame: Frame, name: str, numeric: bool) -> np.ndarray | pd.Series:
    """Numbers as float64 with NaN for null, in whatever type they are stored. Text or dates as a Series."""
    # Imported here so that reading a config stays quick.
    import pandas as pd
    import pyarrow as pa

    from leastcost.columns import iso, values
    from leastcost.columns.schema import kind_of

    if values.column_names(frame).count(name) > 1:
        raise DataError(f"A formula reads {name!r}, and the data has several columns of that name. Keep one.")
    column = values.plain(values.select(frame, [name])[name])
    kind = kind_of(column.type)
    try:
        if kind in ("category", "binary") and not numeric:
            if not iso.spells_dates(column := values.as_text(column)):
                return pd.Series(column.to_pandas(), name=name)
            times = iso.parse(column)
            column, kind = times.instants.cast(pa.timestamp("us", times.zone)), "date"
        if kind == "date" and not numeric:
            return pd.Series(column.to_pandas(date_as_object=False), name=name)
        if kind not in ("duration", "time"):
            return values.widened(values.as_numbers(column))
        series = column.to_pandas()
    except pa.ArrowException:
        series = (series := column.to_pandas())[pd.to_numeric(series.astype(str), errors="coerce").isna()]
    example = next((str(each)[:40] for each in series.dropna() if str(each).strip()), "")
    raise DataError(
        f"A formula reads {name!r}, which holds values such as {example!r}. Store that column as numbers."
    )
