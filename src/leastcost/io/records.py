"""JSON records, each of which names the format that wrote it."""

import json
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from leastcost.errors import StoreError
from leastcost.io.location import Location

FORMAT = 6
Stored = TypeVar("Stored", bound=BaseModel)


def read_record(location: Location, kind: type[Stored], remedy: str) -> Stored:
    return parse_record(location.read_bytes(), location, kind, remedy)


def parse_record(content: bytes, location: Location, kind: type[Stored], remedy: str) -> Stored:
    """The format is looked at first, since a later one may have changed any other field."""
    try:
        fields = json.loads(content)
        written_in = fields.get("format") if isinstance(fields, dict) else None
        if isinstance(written_in, int) and written_in > FORMAT:
            raise StoreError(
                f"{location} is in format {written_in}, and this leastcost reads up to format {FORMAT}. "
                "Upgrade leastcost."
            )
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))[:200]
        raise StoreError(f"{location} is damaged ({field!r}: {first['msg']}). {remedy}") from error
    except (ValueError, RecursionError) as error:
        raise StoreError(f"{location} is damaged: it is not JSON. {remedy}") from error
