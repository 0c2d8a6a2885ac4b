"""The kind of a column, and the encoder for each kind."""

import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns import iso
from leastcost.columns.schema import kind_of
from leastcost.columns.values import plain
from leastcost.features.category import Category
from leastcost.features.date import Date
from leastcost.features.number import Number

_NUMBER = r"^([+-]?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][+-]?\d+)?|NaN|nan)$"

Encoder = Number | Category | Date

ENCODERS: dict[str, type[Encoder]] = {
    "number": Number,
    "boolean": Number,
    "duration": Number,
    "time": Number,
    "category": Category,
    "text": Category,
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
    return "date" if iso.spells_dates(column) else kind
