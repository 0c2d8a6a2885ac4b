"""What a folder of decisions says of itself."""

import hashlib
from datetime import datetime
from typing import Any

from pyarrow.fs import FileInfo
from pydantic import BaseModel

from leastcost.errors import ConfigError, DataError, StoreError
from leastcost.io.location import Location
from leastcost.io.output import OutputRecord, read_output
from leastcost.policy.settlement import Limit
from leastcost.reference.profile import Profile
from leastcost.store.versions import Store

# The key that a dry run has in its output's job.
DRY_RUN = "dry run"


class Explored(BaseModel, frozen=True):
    """The rows that got a revealing action to learn from, and what that is expected to cost."""

    rows: int
    spent: float
    budget: float


class Spending(BaseModel, frozen=True):
    """What a batch `spent` of the budget, and the expected cost that one more unit of money would save.

    The `limit` is for a batch, or `per` period, of which the newest has some `left`.
    `only_limits` are the actions that have no capacity besides.
    """

    limit: float
    per: str
    spent: float
    one_more_saves: float
    only_limits: list[str]
    left: float | None = None


class BatchSummary(BaseModel, frozen=True):
    """One output folder. The money is None for a model without probabilities.

    `constant_action` is the one that would cost least if taken for every row, of those with no limit.
    `reused` says that the output was already there, so nothing was done. `repeated` counts the rows
    that already had a decision in force, which stays the one that counts.
    """

    input: str
    output: str
    version: str
    rows: int
    actions: dict[str, int]
    undecided: int
    problems: dict[str, int]
    unseen: dict[str, int]
    expected_cost: float | None
    constant_action: str | None
    constant_cost: float | None
    capacity: dict[str, Limit]
    reused: bool = False
    explored: Explored | None = None
    repeated: int = 0
    budget: Spending | None = None
    warnings: list[str] = []


class ArrivedFile(BaseModel, frozen=True):
    size: int
    mtime: int
    fingerprint: str


class BatchRecord(BaseModel, frozen=True):
    """The `details` in a decisions folder's record. `id_column` is as the decisions table names it.

    An input that was named has `fingerprints`, one for each part, and one that `arrived` has its files.
    """

    name: str
    version: str
    costs: dict[str, Any]
    capacity: dict[str, int | str]
    id_column: str | None
    summary: BatchSummary
    profile: Profile
    arrived: dict[str, ArrivedFile] = {}
    fingerprints: list[str] = []
    decided_at: datetime | None = None
    snapshots: dict[str, str] = {}
    histories: dict[str, Any] | None = None


def open_output(location: Location) -> tuple[OutputRecord, BatchRecord]:
    """Of an output that was found to be whole."""
    if (output := read_output(location)) is None:
        raise DataError(f"{location} is being replaced. Run again when `score` has finished.")
    try:
        return output, BatchRecord.model_validate(output.details)
    except ValueError as error:
        raise StoreError(f"{location} does not hold decisions. Give a folder that `score` wrote.") from error


def check_ours(store: Store, location: Location, output: OutputRecord) -> None:
    """Refuses the decisions of another model. Of a version that was pruned, only the name can tell."""
    name, version = output.details["name"], output.details["version"]
    if name != store.location.name or (
        store.holds(version) and output.job["version"] != store.find(version).identity
    ):
        raise ConfigError(
            f"{location} was decided by {name} {version}, which is not the {version} in {store.location}. "
            "Give the config that scored it."
        )


def digest_of(record: bytes) -> str:
    """What an output is known by. So one that is overwritten is new, and one that is moved is not."""
    return hashlib.sha256(record).hexdigest()[:32]


def stamp_of(record: FileInfo) -> str:
    """While this stays the same, the record is not read again."""
    return f"{record.size} {record.mtime_ns}"
