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

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}
_DATES = {"date", "datetime", "datetime64"}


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


def read_columns(formulas: Collection[Formula], frame: pd.DataFrame) -> dict[str, np.ndarray | pd.Series]:
    """What the formulas are evaluated on."""
    numeric = {name for formula in formulas for name in numeric_columns_of(formula.term)}
    names = sorted({name for formula in formulas for name in formula.columns})
    return {name: _read_column(frame, name, name in numeric) for name in names}


def _read_column(frame: pd.DataFrame, name: str, numeric: bool) -> np.ndarray | pd.Series:
    """Numbers, decimals and booleans as float64 with NaN for null, and text or dates as a Series."""
    # Imported here so that reading a config stays quick.
    import pandas as pd

    column = frame[name]
    if column.ndim > 1:
        raise DataError(f"A formula reads {name!r}, and the data has several columns of that name. Keep one.")
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    present = column.notna().to_numpy()
    if not numeric and present.any():
        kind = pd.api.types.infer_dtype(column)
        if kind == "string":
            return column.astype("str").where(present).reset_index(drop=True)
        if kind in _DATES or column.dtype.kind == "M":
            dates = column.astype(object) if isinstance(column.dtype, pd.ArrowDtype) else column
            return pd.to_datetime(dates).reset_index(drop=True)
    values = column[present].to_numpy(dtype=object)
    if len(values) and (kind := pd.api.types.infer_dtype(values)) not in _NUMERIC:
        raise DataError(
            f"A formula reads {name!r}, which holds {kind} values such as {str(values[0])[:40]!r}. "
            "Store that column as numbers."
        )
    numbers = np.full(len(column), np.nan)
    numbers[present] = values
    return numbers
