"""Column types: what kind of value each holds, and the one type that several files can share."""

from collections.abc import Collection
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

TIME_UNITS = ("s", "ms", "us", "ns")
UTC_NAMES = ("UTC", "Etc/UTC", "+00:00", "Z")

_KINDS = {
    "null": [types.is_null],
    "boolean": [types.is_boolean],
    "number": [types.is_integer, types.is_floating, types.is_decimal],
    "category": [types.is_string, types.is_large_string],
    "date": [types.is_date, types.is_timestamp],
    "time": [types.is_time],
    "duration": [types.is_duration],
    "binary": [types.is_binary, types.is_large_binary, types.is_fixed_size_binary],
}


@lru_cache
def plain_type(type_: pa.DataType) -> pa.DataType:
    """The type without the dictionary, view or extension that it is stored in."""
    if types.is_dictionary(type_):
        return plain_type(type_.value_type)
    if type_ == pa.bool8():
        return pa.bool_()
    if isinstance(type_, pa.BaseExtensionType):
        return plain_type(type_.storage_type)
    if types.is_string_view(type_):
        return pa.large_string()
    if types.is_binary_view(type_):
        return pa.large_binary()
    return pa.float32() if types.is_float16(type_) else type_


@lru_cache
def kind_of(type_: pa.DataType) -> str:
    """One of null, boolean, number, category (text), date, time, duration, binary and nested."""
    plain = plain_type(type_)
    return next((kind for kind, tests in _KINDS.items() if any(test(plain) for test in tests)), "nested")


def unreadable_extension(field: pa.Field) -> str | None:
    """A message, if the column's stored numbers or text are not what it means."""
    type_ = field.type.value_type if types.is_dictionary(field.type) else field.type
    # A type that this process has not registered leaves only its name, beside the storage.
    name = getattr(type_, "extension_name", (field.metadata or {}).get(b"ARROW:extension:name", b"").decode())
    if name in ("", "arrow.json", "arrow.bool8") or kind_of(type_) in ("nested", "binary"):
        return None
    how = "Convert it with .dt.to_timestamp()" if name == "pandas.period" else "Store it as a plain type"
    return f"Column {field.name!r} has the extension type {name}, which cannot be read. {how}, or exclude it."


def zone_of(type_: pa.DataType) -> str | None:
    zone = getattr(type_, "tz", None)
    return "UTC" if zone in UTC_NAMES else zone


def zones_agree(zones: Collection[str | None]) -> bool:
    """A time without a zone can stand beside UTC. Beside any other zone, it could mean either."""
    return None not in zones or set(zones) <= {None, "UTC"}


def common_type(given: Collection[pa.DataType]) -> pa.DataType | None:
    """The type that holds the values of all those given, or None if there is none."""
    known = [type_ for type_ in dict.fromkeys(given) if not types.is_null(type_)]
    if known == [pa.uuid()]:
        return known[0]
    known = list(dict.fromkeys(map(plain_type, known)))
    if len(known) <= 1:
        return known[0] if known else pa.null()
    kinds = set(map(kind_of, known))
    if kinds <= {"number", "boolean"}:
        return _common_number([type_ for type_ in known if not types.is_boolean(type_)])
    if kinds == {"date"}:
        return _common_date(known)
    if kinds <= {"category", "binary"}:
        return pa.large_string() if "category" in kinds else pa.large_binary()
    return _promoted(known) if len(kinds) == 1 else None


def convert(column: pa.ChunkedArray, target: pa.DataType) -> pa.ChunkedArray:
    """Casts, and raises an ArrowException where a value would change."""
    if column.type == target:
        return column
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), target)])
    if types.is_dictionary(column.type):
        return convert(column.cast(column.type.value_type), target)
    if column.type == pa.bool8():
        return column.cast(pa.int8()).cast(pa.bool_()).cast(target)
    if types.is_decimal(column.type) and types.is_floating(target):
        # The direct cast misses the nearest float for about one price in eight; parsing never does.
        return pc.cast(column, pa.string()).cast(target)
    if types.is_boolean(column.type) and types.is_decimal(target):
        return column.cast(pa.int8()).cast(target)
    return column.cast(target)


def _common_number(known: list[pa.DataType]) -> pa.DataType | None:
    if any(map(types.is_floating, known)):
        return pa.float64()
    if all(map(types.is_unsigned_integer, known)):
        return _promoted(known)
    if all(map(types.is_integer, known)) and pa.uint64() not in known:
        return pa.int64()
    scale = max(getattr(type_, "scale", 0) for type_ in known)
    digits = scale + max(type_.precision - type_.scale if types.is_decimal(type_) else 20 for type_ in known)
    if digits > 76:
        return None
    return pa.decimal128(digits, scale) if digits <= 38 else pa.decimal256(digits, scale)


def _common_date(known: list[pa.DataType]) -> pa.DataType | None:
    zones = set(map(zone_of, known))
    if not zones_agree(zones):
        return None
    unit = max((getattr(type_, "unit", "ms") for type_ in known), key=TIME_UNITS.index)
    return pa.timestamp(unit, zones.pop() if len(zones) == 1 else "UTC")


def _promoted(known: list[pa.DataType]) -> pa.DataType | None:
    schemas = [pa.schema({"column": type_}) for type_ in known]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return None
