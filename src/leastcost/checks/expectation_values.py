"""Dates and type names in an expectation, read as the column stores them and not as pandas happens to."""

import re
from typing import Any

import pandas as pd
import pyarrow as pa

from leastcost.columns.schema import kind_of, plain_type

DATE_ARGUMENTS = ("min_value", "max_value", "value_set")
ALIASES = {
    "category": ("str", "string", "large_string", "object", "text"),
    "date": ("datetime64", "datetime", "timestamp"),
    "boolean": ("bool", "boolean"),
}


def with_dates(gx: Any, schema: pa.Schema) -> Any:
    """A date without a zone is in the column's. Great Expectations could not compare the two."""
    column = getattr(gx, "column", None)
    if column not in schema.names or kind_of(type_ := schema.field(column).type) != "date":
        return gx
    zone = getattr(type_, "tz", None)

    def instant(value: Any) -> Any:
        if isinstance(value, list | set | tuple):
            return list(map(instant, value))
        moment = pd.to_datetime(str(value), format="ISO8601", errors="coerce")
        if isinstance(value, int | float) or moment is pd.NaT:
            return value
        return moment.tz_convert(zone) if moment.tz else moment.tz_localize(zone, True, "shift_forward")

    return gx.copy(update={key: instant(getattr(gx, key)) for key in DATE_ARGUMENTS if hasattr(gx, key)})


def has_named_type(gx: Any, schema: pa.Schema) -> bool:
    """Whether it asks for a type, and the column has that one by Arrow's, pandas' or Python's name."""
    wanted = getattr(gx, "type_list", None) or filter(None, [getattr(gx, "type_", None)])
    if (column := getattr(gx, "column", None)) not in schema.names:
        return False
    type_ = plain_type(schema.field(column).type)
    # As in date32[day], date32 and date.
    names = {str(type_), re.split(r"[\[(]", str(type_))[0], re.split(r"[0-9\[(]", str(type_))[0]}
    names |= {*ALIASES.get(kind_of(type_), ()), *(["float"] if pa.types.is_floating(type_) else [])}
    return any(name.lower() in names for name in wanted)
