"""What every part of a config shares: the base model, and values as people type them."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from leastcost.config.environment import expand
from leastcost.costs.names import class_name
from leastcost.errors import ConfigError, listed, nearest

NUMBER = re.compile(r"[-+]?([0-9]+(_[0-9]+)*(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]{0,30}://")

_SIZE = re.compile(r"(.{1,40}?) ?([kmgt])(i?)b", re.IGNORECASE)

HOURS = {"h": 1, "d": 24, "w": 168}


class BadKey(ValueError):
    """A fault in a key below the section that found it, so that the message can give that key's line."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


class Section(pydantic.BaseModel):
    """A frozen part of a config. It refuses unknown keys, and an empty value means the default."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        serialize_by_alias=True,
        validate_by_name=True,
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, cls):
            return given
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        if not isinstance(given, Mapping):
            raise ValueError(f"Expected `key: value` pairs, with keys among {listed(keys, most=30)}.")
        for key in given:
            if key not in keys and key not in cls.model_fields:
                remedy = nearest(str(key), keys) or f" The keys here are {listed(keys, most=30)}."
                raise BadKey(f"Unknown key.{remedy}", str(key))
        return {key: value for key, value in given.items() if value is not None}


def number(value: Any) -> Any:
    """Text such as 12, 1e3, 1_000 or 5% as a number. Other types are left to pydantic."""
    if isinstance(value, bool):
        raise ValueError("Expected a number, not true or false.")
    if not isinstance(value, str):
        return value
    digits = value.removesuffix("%").strip()
    if len(digits) > 100 or not NUMBER.fullmatch(digits):
        separated = re.search(r"[0-9][,'\s][0-9]", digits)
        remedy = " Write it with a decimal point and no commas or other separators: 1000.5."
        raise ValueError(f"Expected a number, not {value[:80]!r}.{remedy if separated else ''}")
    return Decimal(digits) / 100 if value.endswith("%") else Decimal(digits)


def _count(value: Any) -> Any:
    if isinstance(value, str) and value.endswith("%"):
        raise ValueError("Expected a whole number, not a percentage.")
    return number(value)


def _bytes(value: Any) -> Any:
    if not isinstance(value, str) or NUMBER.fullmatch(value):
        return number(value)
    size = _SIZE.fullmatch(value)
    if not size:
        raise ValueError(f"Expected a size such as 500MB, 4GB or 4GiB, not {value[:80]!r}.")
    return int(_count(size[1]) * (1024 if size[3] else 1000) ** ("kmgt".index(size[2].lower()) + 1))


def _has_unit(size: int) -> int:
    if size < 1000:
        raise ValueError(f"That is {size} bytes. Give a size such as 500MB or 4GB.")
    return size


def _duration(value: Any) -> float | str:
    text = str(value).strip().lower()
    unit = text[-1:] if text[-1:] in HOURS else ""
    digits = text.removesuffix(unit).strip()
    if not NUMBER.fullmatch(digits) or not 0 <= float(digits) < math.inf:
        raise ValueError(
            f"Expected a duration such as 12h, 90d or 4w, not {str(value)[:80]!r}. "
            "Where `data.time` is a number, give a plain number."
        )
    return f"{float(digits):.15g}{unit}" if unit and float(digits) else float(digits)


def _lasts(duration: float | str) -> float | str:
    if not duration:
        raise ValueError("This duration must be more than 0.")
    return duration


def absolute(location: str, info: pydantic.ValidationInfo) -> str:
    if "\0" in location:
        raise ValueError("A path cannot hold a null character.")
    if URI.match(location):
        return location
    folder = Path((info.context or {}).get("folder", ""))
    # pathlib's expanduser raises for a name like ~draft, and its resolve would follow links.
    return os.path.abspath(folder / os.path.expanduser(location))  # noqa: PTH100, PTH111


def _not_empty(places: tuple[str, ...]) -> tuple[str, ...]:
    if not places:
        raise ValueError("The list is empty. Give at least one path.")
    return places


def by_class(given: Any) -> Any:
    """A mapping with its keys as class names, so that 1, 1.0 and "1" are one key."""
    if not isinstance(given, Mapping):
        return given
    named = {}
    for key, value in given.items():
        if class_name(key) in named:
            raise BadKey(f"The class {class_name(key)!r} is given twice. Keep one.", str(key))
        named[class_name(key)] = value
    return named


def mappings_within(value: Any) -> Iterator[dict[str, Any]]:
    """The mappings at every depth of what is handed on to a library."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from mappings_within(item)


def keys_within(value: Any) -> list[str]:
    return [key for mapping in mappings_within(value) for key in mapping]


Text = Annotated[str, Field(min_length=1)]
Number = Annotated[float, BeforeValidator(number)]
Share = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[int, BeforeValidator(_count), Field(ge=0, lt=2**63)]
Positive = Annotated[Count, Field(ge=1)]
Bytes = Annotated[int, BeforeValidator(_bytes), Field(lt=2**63), AfterValidator(_has_unit)]
Delay = Annotated[float | str, BeforeValidator(_duration)]
"""Text such as "90d", or a plain number: 0, or one for a time column of numbers. `span` measures it."""
Duration = Annotated[Delay, AfterValidator(_lasts)]
"""A `Delay` of more than 0."""
Address = Annotated[Text, AfterValidator(expand)]
Place = Annotated[
    Text,
    BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value),
    AfterValidator(lambda place, info: absolute(expand(place), info)),
]
"""A URI, or a path or glob made absolute. A URI may hold credentials, so give its field `repr=False`."""
Places = Annotated[
    Annotated[Place, Tag("<name>")] | Annotated[tuple[Place, ...], AfterValidator(_not_empty), Tag("<list>")],
    Discriminator(lambda places: "<list>" if isinstance(places, list | tuple) else "<name>"),
]
"""One `Place`, or a list of them."""


def span(duration: Duration, calendar: bool, key: str) -> float:
    """A duration in the units of `data.time`, or in days for dates. `key` is the config key that gave it."""
    if isinstance(duration, str):
        if not calendar:
            raise ConfigError(
                f"`{key}` is {duration}, but `data.time` holds numbers, whose unit is unknown. "
                "Give a plain number in the units of that column, or make it a `date` in `data.types`."
            )
        return float(duration[:-1]) * HOURS[duration[-1]] / 24
    if duration and calendar:
        raise ConfigError(
            f"`{key}` is {duration:g}, but `data.time` holds dates. "
            f"Add a unit, h, d or w, as in {duration:g}d."
        )
    return float(duration)
