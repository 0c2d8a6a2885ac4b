"""The encoder for each kind of column."""

from leastcost.features.category import Category
from leastcost.features.date import Date
from leastcost.features.number import Number

Encoder = Number | Category | Date

ENCODERS: dict[str, type[Encoder]] = {
    "number": Number,
    "boolean": Number,
    "duration": Number,
    "time": Number,
    "category": Category,
    "date": Date,
}
