"""What a run keeps only to spare the next one work. A cache that is gone or damaged is made again."""

import hashlib
import json
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from leastcost.config import Config
from leastcost.io.location import Location
from leastcost.io.records import FORMAT
from leastcost.io.source import Listing
from leastcost.store.versions import Store

Cached = TypeVar("Cached", bound=BaseModel)


def cache_file(config: Config, name: str) -> Location:
    return Store.of(config).work / f"monitoring-{FORMAT}" / name


def read_cache(file: Location, kind: type[Cached]) -> Cached:
    with suppress(ValidationError):
        if file.exists():
            return kind.model_validate_json(file.read_bytes())
    return kind()


def digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_keys(listing: Listing, *read: object) -> dict[str, int]:
    """By each file's path, a number that changes when the file does, or what is `read` of it."""
    start = digest(*read)
    hashes = {
        path: f"{start} {path} {stamp}".encode(errors="replace") for path, stamp in listing.stamps().items()
    }
    return {path: int.from_bytes(hashlib.sha256(text).digest()[:8]) for path, text in hashes.items()}
