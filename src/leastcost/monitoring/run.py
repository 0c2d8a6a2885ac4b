"""One run of monitoring: which batches are due, and which of those have anything new."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from leastcost.config import Config
from leastcost.config.environment import expand
from leastcost.errors import ConfigError, DataError, LeastcostError
from leastcost.io.location import Location
from leastcost.io.locks import confirm, lock
from leastcost.monitoring.alarms.examination import Examination, examine
from leastcost.monitoring.batch import MonitoredBatch, Versions
from leastcost.monitoring.findings.labelled import LabelSums
from leastcost.monitoring.label_join import Join, join_all
from leastcost.monitoring.labels import Labels
from leastcost.monitoring.ledger import Ledger
from leastcost.monitoring.maturity import Inputs, Maturity, TimedRows
from leastcost.monitoring.records import Entry, find_entries
from leastcost.monitoring.result import MonitorResult
from leastcost.monitoring.segments import SegmentJoin
from leastcost.scoring.records import find_outputs
from leastcost.store.versions import Store


class MonitorRun:
    """Empty `decisions` and `labels` mean the config's, under which nothing need have arrived yet."""

    def __init__(self, config: Config, decisions: str = "", labels: str = ""):
        decisions, labels = expand(decisions), expand(labels)
        place = decisions or (config.score.output if config.score else None)
        if not place:
            raise ConfigError("Name the decisions to monitor, or set `score.output` in the config.")
        if (labels or config.monitor.labels) and config.data.id is None:
            raise ConfigError("Labels are joined by id. Set `data.id` in the config, and score with it.")
        self.config, self.store, self.place = config, Store.of(config), Location.of(place)
        page = hashlib.sha256(str(self.place).encode()).hexdigest()[:8]
        self.report = self.store.location / "monitoring" / f"{page}.html"
        self.ledger = Ledger.of([])
        self._named_decisions, self._named_labels = bool(decisions), labels
        self._changed: list[Entry] = []

    def examine(self) -> MonitorResult:
        """One decisions folder, or each under a folder that is new or has other labels. It writes nothing."""
        entries = find_entries(self.store.location / "monitored", find_outputs(self.place))
        if self._named_decisions and not entries:
            raise DataError(f"There are no decisions in {self.place}. Give a folder that `score` wrote.")
        (labels, warnings), inputs = Labels.open(self.config, self._named_labels), Inputs()
        maturity, stamp = self._find_maturity(labels, entries, inputs), self._stamp(labels)
        if labels and maturity is None and self.config.monitored_maturity()[1]:
            warnings.append(f"Labels are judged whatever their age: no input has {self.config.data.time!r}.")
        due = [entry for entry in entries if self._is_named(entry) or entry.record.is_due(stamp, maturity)]
        opened = list(self._open(due, warnings))
        joins = [
            Join(batch, labels, self.config, maturity, inputs) if labels and batch.record.id_column else None
            for _, batch in opened
        ]
        columns = self.config.data.segments
        segments = [
            SegmentJoin(batch, columns, inputs.open(batch.input_under(self.config))) if columns else None
            for _, batch in opened
        ]
        join_all(list(zip(joins, segments, strict=True)), self.config.memory_budget)
        looks = [self._look(*pair, join, stamp) for pair, join in zip(opened, joins, strict=True)]
        for (entry, _), look, found in zip(opened, looks, segments, strict=True):
            if found:
                entry.record = entry.record.with_segments(
                    found.sums, look is not None and look.outcomes is not None
                )
            if found and look:
                look.warnings += found.warnings()
        results = examine([look for look in looks if look], entries, self.config.monitor)
        self._changed, self.ledger = [entry for entry, _ in opened], Ledger.of(entries, columns)
        return MonitorResult(
            name=self.config.name,
            batches=results,
            skipped=len(entries) - len(results) - (len(due) - len(opened)),
            warnings=warnings + (self.ledger.warnings if results else []),
            money=self.ledger.money,
            estimate=self.ledger.estimate,
            segments=self.ledger.segments,
            report=str(self.report),
        )

    def remember(self) -> None:
        """Call it once the breaches are announced, so that a run killed before then loses no alarm."""
        confirm(self.report)
        for entry in self._changed:
            entry.file.write_bytes(entry.record.model_dump_json().encode())

    def _is_named(self, entry: Entry) -> bool:
        return entry.output == self.place

    def _is_pruned(self, entry: Entry) -> bool:
        """Whether the version is gone since the batch was last monitored."""
        return entry.record.version not in ("", *(version.name for version in self.store.versions()))

    def _open(self, due: list[Entry], warnings: list[str]) -> Iterator[tuple[Entry, MonitoredBatch]]:
        versions = Versions(self.store)
        for entry in due:
            try:
                batch = MonitoredBatch.open(entry.output, versions)
            except LeastcostError as error:
                needed = self._is_named(entry) and not self._is_pruned(entry)
                if needed or isinstance(error.__cause__, OSError):
                    raise
                if not (entry.record.outcomes and entry.record.outcomes.complete):
                    warnings.append(f"{entry.output} is not monitored. {error}")
            else:
                yield entry, batch

    def _look(
        self, entry: Entry, batch: MonitoredBatch, join: Join | None, stamp: str | None
    ) -> Examination | None:
        """None if the labels have changed in nothing that bears on this batch."""
        earlier, named = entry.record, self._is_named(entry)
        if stamp:
            entry.record = earlier.model_copy(
                update={"labels": stamp, "oldest_young": join and join.oldest_young}
            )
        if earlier.decided and not named and not (join and _is_news(join.outcomes, earlier.outcomes)):
            return None
        # A record of format 1 lacks the sums. Reading them is no news, unless the labels are.
        quiet = entry.known and not (earlier.decided or named) and stamp in (None, earlier.labels)
        if join:
            return Examination(entry, batch, join.outcomes, join.warnings(), quiet)
        no_id = ["The batch was decided without `data.id`, so no label can be joined to it."]
        return Examination(entry, batch, None, no_id if stamp else [], quiet)

    def _stamp(self, labels: Labels | None) -> str | None:
        """Of the label files, and of the keys that say how they are read."""
        keys = [*(self.config.reveals or ()), *filter(None, [self.config.data.propensity])]
        keys += self.config.data.segments
        return " ".join([labels.source.stamp(), *keys]) if labels else None

    def _find_maturity(self, labels: Labels | None, entries: list[Entry], inputs: Inputs) -> Maturity | None:
        """Each batch's newest time goes into its record, so that an input is not read again and again."""
        config, time = self.config, self.config.data.time
        if not (labels and time and config.monitored_maturity()[1]):
            return None
        for entry in entries:
            newest = entry.record.newest or inputs.newest(entry.output, time, config)
            entry.record = entry.record.model_copy(update={"newest": newest})
        # Decisions that are named on their own have later batches beside them.
        later = TimedRows.open(config.score.input, time) if self._named_decisions and config.score else None
        times = [*(entry.record.newest for entry in entries), later.newest if later else None]
        return Maturity.find(config, labels.source, times)


def _is_news(now: LabelSums, before: LabelSums | None) -> bool:
    """Where most of a batch's labels or costs are gone, they were archived and not corrected."""
    if before is None:
        return True
    unpriced = 2 * now.paid.rows < min(sum(now.classes), before.paid.rows)
    return now != before and 2 * now.labels_found >= before.labels_found and not unpriced


@contextmanager
def watching(config: Config, decisions: str = "", labels: str = "") -> Iterator[MonitorRun]:
    """One run at a time, or two could announce the same breach."""
    watch = MonitorRun(config, decisions, labels)
    with lock(watch.store.location / ".monitor-lock", f"another monitoring of {config.name}"):
        yield watch
