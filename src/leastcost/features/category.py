"""Text as a code, and with many values also as a frequency."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns.schema import kind_of
from leastcost.columns.values import as_text, spell
from leastcost.serialization import Serializable

FEW_VALUES = 255
MOST_VALUES = 50_000
_NUMBER = re.compile(r"[+-]?[0-9]{1,40}(\.[0-9]*)?([eE][+-]?[0-9]{1,2})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


@dataclass(frozen=True)
class Category(Serializable):
    """Codes by frequency. A column with many values has `counts`, and a second output for the frequency.

    Its last code is for the values that have none of their own: new ones, and those past MOST_VALUES.
    """

    kind: str
    values: tuple[str, ...]
    codes: int
    counts: tuple[int, ...] = ()
    STORED_NAMES = ("kind", "values", "codes", "counts")

    @classmethod
    def fit(cls, column: pa.ChunkedArray, y: np.ndarray) -> "Category":
        tally = pa.Table.from_struct_array(as_text(column).drop_null().value_counts())
        order = [("counts", "descending"), ("values", "ascending")]
        top = tally.take(pc.select_k_unstable(tally, MOST_VALUES, order))
        values, counts = tuple(top["values"].to_pylist()), tuple(top["counts"].to_pylist())
        if len(values) <= FEW_VALUES:
            return cls("category", values, len(values))
        return cls("category", values, len(values) + 1, counts)

    @property
    def cardinalities(self) -> tuple[int, ...]:
        return (self.codes, 0) if self.counts else (self.codes,)

    def write(self, column: pa.ChunkedArray, out: np.ndarray) -> None:
        positions = self.positions(column)
        for row, lookup in zip(out, self.lookups, strict=True):
            row[:] = lookup[positions]

    def describe(self, code: float) -> str:
        return repr(self.values[int(code)][:80]) if code < len(self.values) else "new"

    def unseen(self, column: pa.ChunkedArray) -> int:
        return int(np.count_nonzero(self.positions(column) == len(self.values)))

    def positions(self, column: pa.ChunkedArray) -> np.ndarray:
        """Each row's place in `values`. One past the end means unseen, and two past means null."""
        kind, text = kind_of(column.type), as_text(column)
        known = self._spellings.get("category" if kind in ("binary", "null") else kind)
        if known is None or known.null_count == len(known):
            raise pa.ArrowInvalid(f"its values were text such as {self.values[0][:80]!r}")
        found = pc.index_in(text, known, skip_nulls=True)
        if kind == "category" and found.null_count > text.null_count and self._whole_numbers:
            digits = pc.replace_substring_regex(text, r"^0*(\d+)(\.0+)?$", r"\1")
            found = pc.index_in(digits, known, skip_nulls=True)
        positions = found.fill_null(len(self.values)).to_numpy()
        return positions + text.is_null().to_numpy() if text.null_count else positions

    @cached_property
    def _whole_numbers(self) -> bool:
        """Whether the values may have been stored as integers, which drop the zero of "01"."""
        return all(re.fullmatch("0|[1-9][0-9]*", text) for text in self.values)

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
