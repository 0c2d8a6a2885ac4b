"""One run of monitoring: which batches are due, and what earlier runs have already announced."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from leastcost.config import Config
from leastcost.data.filters import Newest
from leastcost.data.location import Location
from leastcost.data.source import Source
from leastcost.errors import ConfigError, DataError, LeastcostError
from leastcost.monitoring.batch import DecidedBatch, find_outputs
from leastcost.monitoring.findings import examine
from leastcost.monitoring.label_join import Join
from leastcost.monitoring.maturity import Maturity, TimedRows, newest_decided
from leastcost.monitoring.result import BatchResult, MonitorResult
from leastcost.scoring.output import RECORD
from leastcost.store.locks import lock
from leastcost.store.manifest import FORMAT, read_record
from leastcost.store.versions import Store


class MonitoringRecord(BaseModel, frozen=True):
    """What is kept of a monitored batch: the labels' stamp, whether any were missing, and the breaches.

    Under a maturity, `newest` is the batch's newest time, and `oldest_young` that of the row to mature next.
    """

    format: int = FORMAT
    labels: str | None = None
    fully_labelled: bool = False
    announced: list[tuple[str, str]] = []
    newest: Newest | None = None
    oldest_young: float | None = None

    def is_due(self, stamp: str | None, maturity: Maturity | None) -> bool:
        """Whether the labels with this stamp could show what the last look did not."""
        if self.fully_labelled or stamp is None:
            return False
        if self.oldest_young is not None and (maturity is None or maturity.has_reached(self.oldest_young)):
            return True
        return stamp != self.labels


class Watch:
    """Empty `decisions` and `labels` mean the config's, under which nothing need have arrived yet."""

    def __init__(self, config: Config, decisions: str = "", labels: str = ""):
        place = decisions or (config.score.output if config.score else None)
        if not place:
            raise ConfigError("Name the decisions to monitor, or set `score.output` in the config.")
        if (labels or config.monitor.labels) and config.data.id is None:
            raise ConfigError("Labels are joined by id. Set `data.id` in the config, and score with it.")
        self.config, self.store, self.place = config, Store.of(config), Location.of(place)
        self._named_decisions, self._named_labels = bool(decisions), labels
        self._marks: dict[Location, MonitoringRecord] = {}

    def examine(self) -> MonitorResult:
        """One decisions folder, or each under a folder that is new or has new labels. It writes nothing."""
        outputs = list(find_outputs(self.place))
        if self._named_decisions and not outputs:
            raise DataError(f"There are no decisions in {self.place}. Give a folder that `score` wrote.")
        labels, warnings = self._open_labels()
        stamp, batches, skipped = labels.stamp() if labels else None, [], 0
        files = {location: self._mark_file(location) for location in outputs}
        marks = {
            location: read_record(file, MonitoringRecord, "Delete it.")
            for location, file in files.items()
            if file.exists()
        }
        maturity, newest = self._find_maturity(labels, outputs, marks)
        if labels and maturity is None and self.config.monitored_maturity()[1]:
            warnings.append(f"Labels are judged whatever their age: no input has {self.config.data.time!r}.")
        for location, file in files.items():
            mark, alone = marks.get(location), location == self.place
            if mark and not alone and not mark.is_due(stamp, maturity):
                skipped += 1
                continue
            try:
                batch = DecidedBatch.open(location, self.store)
            except LeastcostError as error:
                if alone or isinstance(error.__cause__, OSError):
                    raise
                warnings.append(f"{location} is not monitored. {error}")
                continue
            join = Join(batch, labels, self.config, maturity) if labels else None
            result = examine(batch, self.config, join)
            seen = MonitoringRecord(
                labels=stamp, newest=newest.get(location), oldest_young=join.oldest_young if join else None
            )
            batches.append(self._mark(result, file, mark or MonitoringRecord(), seen))
        return MonitorResult(name=self.config.name, batches=batches, skipped=skipped, warnings=warnings)

    def remember(self) -> None:
        """Call it once the breaches are announced, so that a run killed before then loses no alarm."""
        for file, mark in self._marks.items():
            file.write_bytes(mark.model_dump_json().encode())

    def _mark_file(self, output: Location) -> Location:
        """Named after the output's record too, so that an overwritten output counts as new."""
        digest = hashlib.sha256(output.path.encode() + (output / RECORD).read_bytes())
        return self.store.location / "monitored" / f"{digest.hexdigest()[:32]}.json"

    def _mark(
        self, result: BatchResult, file: Location, earlier: MonitoringRecord, seen: MonitoringRecord
    ) -> BatchResult:
        breaches = {(finding.topic, finding.subject) for finding in result.breaches}
        self._marks[file] = seen.model_copy(
            update={
                "fully_labelled": bool(result.labels and not (result.labels.missing or result.labels.young)),
                "announced": sorted({*breaches, *earlier.announced}),
            }
        )
        return result.model_copy(update={"alarm": not breaches <= set(earlier.announced)})

    def _find_maturity(
        self, labels: Source | None, outputs: list[Location], marks: dict[Location, MonitoringRecord]
    ) -> tuple[Maturity | None, dict[Location, Newest | None]]:
        """Also each batch's newest time, which is kept so that an input is not read again and again."""
        config, time = self.config, self.config.data.time
        if not (labels and time and config.monitored_maturity()[1]):
            return None, {}
        known = {location: mark.newest for location, mark in marks.items()}
        newest = {location: known.get(location) or newest_decided(location, time) for location in outputs}
        # Decisions that are named on their own have later batches beside them.
        later = TimedRows.open(config.score.input, time) if self._named_decisions and config.score else None
        return Maturity.find(config, labels, [*newest.values(), later.newest if later else None]), newest

    def _open_labels(self) -> tuple[Source | None, list[str]]:
        data = self.config.data
        path = self._named_labels or self.config.monitor.labels or data.outcomes
        if not path or data.id is None:
            return None, []
        try:
            labels = Source.open(path)
        except DataError as error:
            if self._named_labels:
                raise
            return None, [f"Monitoring went on without labels. {error}"]
        labels.require([data.id, data.label], "late labels need `data.id` and `data.label`")
        return labels, []


@contextmanager
def watching(config: Config, decisions: str = "", labels: str = "") -> Iterator[Watch]:
    """One run at a time, or two could announce the same breach."""
    watch = Watch(config, decisions, labels)
    with lock(watch.store.location / ".monitor-lock", f"another monitoring of {config.name}"):
        yield watch
