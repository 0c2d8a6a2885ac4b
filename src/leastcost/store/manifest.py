"""What a version says about itself."""

import platform
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from typing import Annotated, Any, Self

from pydantic import BaseModel, StringConstraints

from leastcost.io.records import FORMAT

MANIFEST = "manifest.json"
LIBRARIES = ("leastcost", "numpy", "pandas", "pyarrow", "scikit-learn", "skops", "xgboost", "xgboost-cpu")

VERSION_NAME = r"v[1-9][0-9]{0,8}"
# No part of a path starts with a dot or a slash, so none leads out of the version.
FILE_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*"

VersionName = Annotated[str, StringConstraints(pattern=f"^{VERSION_NAME}$")]
FileName = Annotated[str, StringConstraints(pattern=f"^{FILE_NAME}$")]


class Provenance(BaseModel, frozen=True):
    """What a training run says of the model that it stores.

    `seen_all` says that the version has a key for every row of the data, and not only for its sample.
    `overridden` has what the config's file said for the keys that the run replaced, and `logged` is the
    number of the newest batch in the decision log.
    """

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
    seen_all: bool
    snapshots: dict[str, str]
    overridden: dict[str, Any]
    logged: int


class StoredFile(BaseModel, frozen=True):
    size: int
    sha256: str


class Manifest(Provenance, frozen=True):
    format: int
    created: datetime
    libraries: dict[str, str]
    files: dict[FileName, StoredFile]

    @classmethod
    def of(cls, record: Provenance, files: dict[str, StoredFile]) -> Self:
        """Of a version that is made now."""
        told, now = {field: getattr(record, field) for field in Provenance.model_fields}, datetime.now(UTC)
        return cls(**told, format=FORMAT, created=now, libraries=installed_libraries(), files=files)


def installed_libraries() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
