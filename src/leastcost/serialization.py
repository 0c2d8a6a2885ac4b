"""Turns the parts of a model into plain data and back, by the types of their fields."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from types import UnionType
from typing import Annotated, Any, ClassVar, Self, get_args, get_origin

# A tree of dicts (text keys) and lists, whose leaves are JSON values, numeric arrays or bytes.
Plain = dict[str, Any]


@dataclass(frozen=True)
class Codec:
    """Annotates a field whose type does not tell how it is stored."""

    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]


class Serializable:
    """A dataclass whose fields are plain, have a `dump` and a `load`, or are optional ones or lists of those.

    `STORED_NAMES` has a key for each field, in order. The keys are part of the store format, so a field can
    be renamed and a key cannot.
    """

    STORED_NAMES: ClassVar[tuple[str, ...]]

    def dump(self) -> Plain:
        return {key: _convert("dump", hint, getattr(self, name)) for key, name, hint in self._stored()}

    @classmethod
    def load(cls, plain: Plain) -> Self:
        return cls(**cls._loaded_fields(plain))

    @classmethod
    def _loaded_fields(cls, plain: Plain) -> dict[str, Any]:
        return {name: _convert("load", hint, plain[key]) for key, name, hint in cls._stored()}

    @classmethod
    def _stored(cls: Any) -> list[tuple[str, str, Any]]:
        """The key, name and type of each field. Where some are set by `fit`, the others are only settings."""
        stored = [field for field in fields(cls) if not field.init] or fields(cls)
        return [(key, field.name, field.type) for key, field in zip(cls.STORED_NAMES, stored, strict=True)]


def _convert(way: str, hint: Any, value: Any) -> Any:
    """Calls `way`, which is "dump" or "load", on the parts of a value that have it."""
    origin, arguments = get_origin(hint), get_args(hint)
    if value is None:
        return None
    if origin is UnionType:
        return _convert(way, arguments[0], value)
    if origin is Annotated:
        return getattr(arguments[1], way)(value)
    if origin in (list, tuple):
        # A category can have 50,000 values, none of which needs a call.
        plain = arguments[0] in (int, str)
        return origin(value if plain else (_convert(way, arguments[0], item) for item in value))
    return getattr(hint, way)(value) if hasattr(hint, "load") else value
