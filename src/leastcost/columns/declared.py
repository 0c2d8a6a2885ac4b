"""`data.types` and `data.missing`: what only the user can know of a column."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns import iso
from leastcost.columns.schema import kind_of, plain_type
from leastcost.columns.values import as_microseconds, as_numbers, as_text, plain, spell
from leastcost.errors import DataError

# The stored kinds that need no conversion, and the type that any other gets.
_READ_AS = {
    "number": (("number", "boolean"), pa.float64()),
    "date": (("date", "category"), pa.timestamp("us")),
    "category": (("category", "number", "boolean", "date"), pa.large_string()),
    "text": (("category",), pa.large_string()),
}


@dataclass(frozen=True)
class Declared:
    types: Mapping[str, str] = field(default_factory=dict, hash=False)
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)

    @property
    def columns(self) -> list[str]:
        return [*{**self.types, **self.missing}]

    def type_of(self, name: str, stored: pa.DataType | None) -> pa.DataType | None:
        """`stored` is None where the files disagree."""
        if name not in self.types:
            return stored and plain_type(stored)
        kept, other = _READ_AS[self.types[name]]
        return plain_type(stored) if stored and kind_of(stored) in kept else other

    def read(self, name: str, column: pa.ChunkedArray, target: pa.DataType | None = None) -> pa.ChunkedArray:
        """The values as they are meant, in a type that converts to the `target`."""
        target, column = target or self.type_of(name, column.type), plain(column)
        try:
            if name in self.missing and column.null_count < len(column):
                column = plain(pc.if_else(_is_any_of(column, self.missing[name]), None, column))
            if name not in self.types or column.null_count == len(column):
                return column
            if self.types[name] == "date":
                column = _dates(column)
            if kind_of(column.type) == kind_of(target):
                return column
            if kind_of(target) == "date":
                return as_microseconds(column, getattr(target, "tz", None))
            if kind_of(target) == "category":
                return as_text(column)
            return pa.chunked_array([pa.array(as_numbers(column), from_pandas=True)])
        except pa.ArrowException as error:
            raise DataError(
                f"Column {name!r} cannot be read as `data.types` and `data.missing` say: {str(error)[:200]}. "
                "Mend the values, or list those that mean null under `data.missing`."
            ) from error


def _is_any_of(column: pa.ChunkedArray, values: tuple[str, ...]) -> np.ndarray:
    if kind_of(column.type) != "number":
        text = pc.replace_substring_regex(pc.utf8_trim_whitespace(as_text(column)), r"^(-?\d+)\.0+$", r"\1")
        return pc.is_in(text, pa.array(values, text.type)).to_numpy()
    numbers, found = as_numbers(column), np.zeros(len(column), bool)
    for value in values:
        with suppress(ValueError), np.errstate(over="ignore"):
            # A float32 holds 999999999 as 1e9, and NumPy compares it with a Python float in that precision.
            found |= numbers == float(value)
    return found


def _dates(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers are 20260131, or count from 1970 in the unit that their size shows. ISO text stays text."""
    kind = kind_of(column.type)
    if kind in ("category", "binary") and not iso.all_match(as_text(column), r"^-?[\d.]+$"):
        iso.parse(as_text(column))
        return as_text(column)
    if kind == "date":
        return column
    numbers = as_numbers(column).astype(np.float64)
    size = np.nanmedian(np.abs(numbers))
    if size < 1e7:
        raise pa.ArrowInvalid(f"a number such as {spell(size)} is neither a date like 20260131 nor an epoch")
    if size < 1e8:
        digits = as_text(pa.chunked_array([pa.array(numbers, from_pandas=True)]))
        return pc.replace_substring_regex(digits, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3").cast(
            pa.timestamp("us")
        )
    microseconds = np.rint(numbers * 10.0 ** (6 - 3 * np.searchsorted([1e11, 1e14, 1e17], size)))
    return (
        pa.chunked_array([pa.array(microseconds, from_pandas=True)]).cast(pa.int64()).cast(pa.timestamp("us"))
    )
