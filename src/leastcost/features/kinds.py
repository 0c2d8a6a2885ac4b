"""The encoder for each kind of column. An encoder's fields are stored under `STORED_NAMES`."""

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
STORED_NAMES: dict[type[Encoder], tuple[str, ...]] = {
    Number: ("kind", "origin", "scale", "low", "high"),
    Category: ("kind", "values", "codes", "counts"),
    Date: ("kind", "zone", "origin", "parts"),
}
