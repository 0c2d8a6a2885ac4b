"""The columns that cost formulas read: found by name and turned into floats."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

import numpy as np

from leastcost.costs.formula import Formula
from leastcost.errors import ConfigError, DataError, listed, nearest

if TYPE_CHECKING:
    import pandas as pd

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}


def check_names(formulas: Iterable[Formula], available: Collection[str]) -> None:
    """Refuse a name that the data lacks, or that could mean either a constant or a column."""
    for formula in formulas:
        if clashes := [name for name in formula.constants if name in available]:
            raise ConfigError(
                f"In the cost {formula.text[:80]!r}, {listed(clashes)} is both a constant and a column "
                "of the data. Rename the constant, or remove it to use the column."
            )
        if missing := [name for name in formula.columns if name not in available]:
            if formula.text in available:
                remedy = f" To read the column of that whole name, write col({formula.text!r})."
            else:
                remedy = nearest(missing[0], map(str, available)) or " Add the column or define a constant."
            raise DataError(
                f"The cost {formula.text[:80]!r} needs {listed(missing)}, which is neither a column "
                f"of the data nor a constant.{remedy}"
            )


def read_column(frame: pd.DataFrame, name: str) -> np.ndarray:
    """A column of numbers, decimals or booleans as float64, with NaN for null."""
    # Imported here so that reading a config stays quick.
    import pandas as pd

    column = frame[name]
    if column.ndim > 1:
        raise DataError(f"The costs read {name!r}, and the data has several columns of that name. Keep one.")
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    present = column.notna().to_numpy()
    values = column[present].to_numpy(dtype=object)
    if len(values) and (kind := pd.api.types.infer_dtype(values)) not in _NUMERIC:
        raise DataError(
            f"The costs read {name!r}, which holds {kind} values such as {str(values[0])[:40]!r}. "
            "Store that column as numbers."
        )
    numbers = np.full(len(column), np.nan)
    numbers[present] = values
    return numbers
