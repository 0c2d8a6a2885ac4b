"""What is kept of each monitored batch, so that later runs can total, pool and stay silent about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from leastcost.decision_log.outputs import stamp_of
from leastcost.decision_log.reader import LoggedBatch
from leastcost.io.location import Location
from leastcost.io.records import FORMAT, read_record
from leastcost.metrics.account import Money
from leastcost.metrics.segments import Segments
from leastcost.monitoring.cache import digest
from leastcost.monitoring.drift.effects import Effect
from leastcost.monitoring.findings.labelled import LabelSums
from leastcost.monitoring.findings.unlabelled import DecisionSums
from leastcost.monitoring.maturity import Maturity
from leastcost.monitoring.result import Finding


class Status(BaseModel, frozen=True):
    """`labels` and `counted` are the stamps of the batch's labels and of the rows that count, as last read.

    Under a maturity, `oldest_young` is the time of the row to mature next. `time` is that of a typical row.
    Batches with one `setting` were
    decided alike. `shown` has the breaches and the drift that changes most decisions.
    """

    labels: str | None = None
    counted: str = ""
    announced: list[tuple[str, str]] = []
    oldest_young: float | None = None
    time: float | None = None
    version: str = ""
    setting: str = ""
    shown: list[Finding] = []

    @property
    def breaches(self) -> list[Finding]:
        return [finding for finding in self.shown if finding.breach]


class MonitoringRecord(Status, frozen=True):
    """The sums are None until they have been read."""

    format: int = FORMAT
    decided: DecisionSums | None = None
    outcomes: LabelSums | None = None
    effects: dict[str, Effect] = {}
    segments: dict[str, Segments] = {}


class Brief(Status, frozen=True):
    """What every run needs of a record. `stamp` is of its file, and `sums` a hash of what the totals add.

    `paid` counts the rows with money, and `actions` had no limit. `money` and `forecast_saved` are as the
    ledger last worked them out, on that `basis`.
    """

    stamp: str = ""
    sums: str = ""
    rows: int | None = None
    labelled: int = 0
    paid: int = 0
    actions: frozenset[str] = frozenset()
    basis: str = ""
    money: Money | None = None
    forecast_saved: float | None = None

    @classmethod
    def of(cls, record: MonitoringRecord, stamp: str = "") -> Self:
        outcomes = record.outcomes or LabelSums()
        return cls(
            **{name: getattr(record, name) for name in Status.model_fields},
            stamp=stamp,
            sums=digest(record.model_dump_json(include={"outcomes", "segments"})),
            rows=record.decided.rows if record.decided else None,
            labelled=sum(outcomes.classes),
            paid=round(outcomes.paid.rows),
            actions=frozenset(outcomes.paid.constants or outcomes.weighted.constants),
        )

    def is_due(self, labels: str | None, counted: str, maturity: Maturity | None) -> bool:
        """Whether the labels and rows with these stamps could show what the last run did not."""
        matured = self.oldest_young is not None and (not maturity or maturity.has_reached(self.oldest_young))
        other_labels = labels is not None and (matured or labels != self.labels)
        return self.rows is None or counted != self.counted or other_labels


@dataclass
class Entry:
    """An output and what is kept of it. `known` says that an earlier run monitored it."""

    output: Location
    batch: LoggedBatch
    file: Location
    known: bool
    brief: Brief

    @cached_property
    def record(self) -> MonitoringRecord:
        return read_record(self.file, MonitoringRecord, "Delete it.") if self.known else MonitoringRecord()

    def update(self, **fields: object) -> None:
        self.record = self.record.model_copy(update={**fields, "format": FORMAT})
        self.brief = Brief.of(self.record)

    def save(self) -> None:
        self.file.write_bytes(self.record.model_dump_json().encode())
        self.brief = self.brief.model_copy(update={"stamp": stamp_of(self.file.info())})


def find_entries(
    folder: Location, outputs: Mapping[Location, LoggedBatch], briefs: Mapping[str, Brief]
) -> list[Entry]:
    """A record is named for its output's digest. It is read only if `briefs` has none that is up to date."""
    stamps, entries = {info.base_name: stamp_of(info) for info in folder.entries()}, []
    for output, batch in outputs.items():
        name = f"{batch.digest}.json"
        entry = Entry(output, batch, folder / name, name in stamps, briefs.get(name) or Brief())
        if entry.brief.stamp != stamps.get(name, ""):
            entry.brief = Brief.of(entry.record, stamps.get(name, ""))
        entries.append(entry)
    return entries
