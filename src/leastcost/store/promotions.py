"""Which version is current: a log with one file for each promotion or rollback, never rewritten."""

import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from leastcost.io.location import Location
from leastcost.io.locks import confirm
from leastcost.io.records import FORMAT, read_record
from leastcost.store.manifest import VersionName

# The random part keeps both records when two writers take the same number.
RECORD_NAME = re.compile(r"[0-9]{8}-[0-9a-f]{32}\.json")
REMEDY = "Restore it from a backup, or delete it to undo that promotion."

Kind = Literal["promote", "rollback"]


class PromotionEntry(BaseModel, frozen=True):
    format: int
    kind: Kind
    version: VersionName
    reason: str
    at: datetime


@dataclass(frozen=True)
class PromotionLog:
    location: Location

    def read(self) -> list[PromotionEntry]:
        return [read_record(file, PromotionEntry, REMEDY) for file in self._files()]

    def latest(self) -> PromotionEntry | None:
        files = self._files()
        return read_record(files[-1], PromotionEntry, REMEDY) if files else None

    def append(self, kind: Kind, version: str, reason: str) -> None:
        entry = PromotionEntry(format=FORMAT, kind=kind, version=version, reason=reason, at=datetime.now(UTC))
        number = 1 + max((int(file.name[:8]) for file in self._files()), default=0)
        file = self.location / f"{number:08d}-{uuid.uuid4().hex}.json"
        confirm(file)
        file.write_bytes(entry.model_dump_json(indent=2).encode())

    def _files(self) -> list[Location]:
        return [file for file in self.location.children() if RECORD_NAME.fullmatch(file.name)]


def succession(history: list[PromotionEntry]) -> list[str]:
    """The versions that led to the current one, which comes last, without those that were rolled back."""
    line: list[str] = []
    for promotion in history:
        if promotion.kind == "rollback" and promotion.version in line:
            while line[-1] != promotion.version:
                line.pop()
        elif line[-1:] != [promotion.version]:
            line.append(promotion.version)
    return line
