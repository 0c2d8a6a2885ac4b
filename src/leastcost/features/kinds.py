"""The kind of a column, and the encoder for each kind."""

from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns import iso
from leastcost.columns.schema import kind_of
from leastcost.columns.values import plain
from leastcost.features.category import Category
from leastcost.features.date import Date
from leastcost.features.number import Number
from leastcost.features.text import Text, is_free_text
from leastcost.serialization import Plain

_NUMBER = r"^([+-]?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][+-]?\d+)?|NaN|nan)$"


class Encoder(Protocol):
    """One column's part of the matrix. Monitoring watches its first output."""

    @property
    def kind(self) -> str: ...

    @property
    def cardinalities(self) -> tuple[int, ...]:
        """For each of its matrix columns, the number of codes, or 0 for a number."""

    @classmethod
    def fit(cls, column: pa.ChunkedArray, y: np.ndarray) -> "Encoder | None":
        """`y` has the rows' class codes. None if the column is of no use."""

    def write(self, column: pa.ChunkedArray, out: np.ndarray) -> None:
        """Fills `out`, which has a row for each output."""

    def dump(self) -> Plain: ...

    @classmethod
    def load(cls, plain: Plain) -> "Encoder": ...


ENCODERS: dict[str, type[Encoder]] = {
    "number": Number,
    "boolean": Number,
    "duration": Number,
    "time": Number,
    "category": Category,
    "text": Text,
    "date": Date,
}


def detect(given: pa.ChunkedArray) -> str:
    """Text that spells dates, or numbers with a point, is those. Whole numbers in text are mostly codes."""
    column = plain(given)
    # A pandas categorical of whole numbers says that they are labels, not amounts.
    if pa.types.is_dictionary(given.type) and pa.types.is_integer(column.type):
        return "category"
    if (kind := kind_of(column.type)) != "category":
        return kind
    if iso.all_match(column, _NUMBER) and pc.any(pc.match_substring(column, ".")).as_py():
        return "number"
    return "date" if iso.spells_dates(column) else "text" if is_free_text(column) else kind
