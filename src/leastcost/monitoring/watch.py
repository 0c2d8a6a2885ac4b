"""One run of monitoring: which batches are due, and what earlier runs have already announced."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from leastcost.config import Config
from leastcost.data.location import Location
from leastcost.data.source import Source
from leastcost.errors import ConfigError, DataError, LeastcostError
from leastcost.monitoring.batch import DecidedBatch, find_outputs
from leastcost.monitoring.findings import examine
from leastcost.monitoring.result import BatchResult, MonitorResult
from leastcost.scoring.output import RECORD
from leastcost.store.locks import lock
from leastcost.store.manifest import FORMAT, read_record
from leastcost.store.versions import Store


class MonitoringRecord(BaseModel, frozen=True):
    """What is kept of a monitored batch: the labels' stamp, whether any were missing, and the breaches."""

    format: int = FORMAT
    labels: str | None = None
    fully_labelled: bool = False
    announced: list[tuple[str, str]] = []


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
        for location in outputs:
            file = self._mark_file(location)
            mark = read_record(file, MonitoringRecord, "Delete it.") if file.exists() else None
            alone = location == self.place
            if mark and not alone and (mark.fully_labelled or stamp in (None, mark.labels)):
                skipped += 1
                continue
            try:
                batch = DecidedBatch.open(location, self.store)
            except LeastcostError as error:
                if alone or isinstance(error.__cause__, OSError):
                    raise
                warnings.append(f"{location} is not monitored. {error}")
                continue
            batches.append(
                self._mark(examine(batch, self.config, labels), file, mark or MonitoringRecord(), stamp)
            )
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
        self, result: BatchResult, file: Location, earlier: MonitoringRecord, stamp: str | None
    ) -> BatchResult:
        breaches = {(finding.topic, finding.subject) for finding in result.breaches}
        self._marks[file] = MonitoringRecord(
            labels=stamp,
            fully_labelled=result.labels is not None and not result.labels.missing,
            announced=sorted({*breaches, *earlier.announced}),
        )
        return result.model_copy(update={"alarm": not breaches <= set(earlier.announced)})

    def _open_labels(self) -> tuple[Source | None, list[str]]:
        data, path = self.config.data, self._named_labels or self.config.monitor.labels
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
