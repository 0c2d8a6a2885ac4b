"""What is kept of each monitored batch, so that later runs can total, pool and stay silent about it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel

from leastcost.io.location import Location
from leastcost.io.output import RECORD
from leastcost.io.records import FORMAT, read_record
from leastcost.metrics.segments import Segments
from leastcost.monitoring.drift.effects import Effect
from leastcost.monitoring.findings.labelled import LabelSums
from leastcost.monitoring.findings.unlabelled import DecisionSums
from leastcost.monitoring.maturity import Maturity
from leastcost.monitoring.result import Finding
from leastcost.query.filters import Newest


class MonitoringRecord(BaseModel, frozen=True):
    """`labels` is the stamp of the labels at the last look. Format 1 has nothing after `oldest_young`.

    Under a maturity, `newest` is the batch's newest time, and `oldest_young` that of the row to mature next.
    Batches with one `setting` were decided alike, and `scored` puts them in order. `shown` has the breaches
    and the drift that changes most decisions.
    """

    format: int = FORMAT
    labels: str | None = None
    announced: list[tuple[str, str]] = []
    newest: Newest | None = None
    oldest_young: float | None = None
    scored: int = 0
    version: str = ""
    setting: str = ""
    decided: DecisionSums | None = None
    outcomes: LabelSums | None = None
    effects: dict[str, Effect] = {}
    shown: list[Finding] = []
    segments: dict[str, Segments] = {}

    def with_segments(self, found: dict[str, Segments], new_labels: bool) -> "MonitoringRecord":
        """Earlier sums stay unless the labels are news, since labels and inputs get archived."""
        return self.model_copy(
            update={"segments": self.segments | found if new_labels else found | self.segments}
        )

    def is_due(self, stamp: str | None, maturity: Maturity | None) -> bool:
        """Whether the labels with this stamp could show what the last look did not. Any may be corrected."""
        if self.decided is None or stamp is None:
            return self.decided is None
        matured = self.oldest_young is not None and (not maturity or maturity.has_reached(self.oldest_young))
        return matured or stamp != self.labels or self.outcomes is None

    @property
    def breaches(self) -> list[Finding]:
        return [finding for finding in self.shown if finding.breach]


@dataclass
class Entry:
    """An output and its record as it stands. `known` says that an earlier run monitored it."""

    output: Location
    file: Location
    record: MonitoringRecord
    known: bool


def find_entries(folder: Location, outputs: Iterable[Location]) -> list[Entry]:
    """In the order in which they were scored. A copy of an output is the same batch, and is listed once.

    A record is named for the content of the output's own. So an output that is overwritten is new, and one
    that is moved is not.
    """
    present = {file.name for file in folder.children()}
    entries: dict[str, Entry] = {}
    for output in outputs:
        content = (output / RECORD).read_bytes()
        # Format 1 named it for the path too.
        names = [
            f"{hashlib.sha256(start + content).hexdigest()[:32]}.json"
            for start in (b"", output.path.encode())
        ]
        found = next((name for name in names if name in present), None)
        record = read_record(folder / found, MonitoringRecord, "Delete it.") if found else MonitoringRecord()
        record = record.model_copy(update={"scored": record.scored or (output / RECORD).info().mtime_ns})
        entries.setdefault(names[0], Entry(output, folder / names[0], record, bool(found)))
    return sorted(entries.values(), key=lambda entry: (entry.record.scored, entry.output.path))
