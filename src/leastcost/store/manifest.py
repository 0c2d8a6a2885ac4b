"""What a version says about itself, and how the store's JSON records are read."""

import json
import platform
from contextlib import suppress
from datetime import datetime
from importlib import metadata
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from leastcost.data.location import Location
from leastcost.errors import StoreError

FORMAT = 4
MANIFEST = "manifest.json"
LIBRARIES = ("leastcost", "numpy", "pandas", "pyarrow", "scikit-learn", "skops", "xgboost", "xgboost-cpu")

VERSION_NAME = r"v[1-9][0-9]{0,8}"
# No part of a path starts with a dot or a slash, so none leads out of the version.
FILE_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*"

VersionName = Annotated[str, StringConstraints(pattern=f"^{VERSION_NAME}$")]
FileName = Annotated[str, StringConstraints(pattern=f"^{FILE_NAME}$")]
Stored = TypeVar("Stored", bound=BaseModel)


class Provenance(BaseModel):
    """What a training run says of the model that it stores."""

    model_config = ConfigDict(frozen=True)

    config: dict[str, Any]
    run_key: str
    data_fingerprint: str
    rows: int
    trained_on: str
    strategy: str
    learner: str
    savings: float | None
    id_column: str | None
    class_counts: dict[str, int]
    seen_all: bool | None = None
    snapshots: dict[str, str] = {}


class StoredFile(BaseModel):
    model_config = ConfigDict(frozen=True)

    size: int
    sha256: str


class Manifest(Provenance):
    format: int
    created: datetime
    libraries: dict[str, str]
    files: dict[FileName, StoredFile]


def installed_libraries() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def read_record(location: Location, kind: type[Stored], remedy: str) -> Stored:
    """The format is looked at first, since a later one may have changed any other field."""
    try:
        fields = json.loads(location.read_bytes())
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
