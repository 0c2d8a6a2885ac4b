"""One run of monitoring: which batches are due, and which of those have anything new."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager

from leastcost.config import Config
from leastcost.config.environment import expand
from leastcost.decision_log.access import Found, find_batches
from leastcost.decision_log.counting import CountedRows
from leastcost.errors import ConfigError, DataError, LeastcostError, can_pass
from leastcost.io.location import Location
from leastcost.io.locks import confirm, lock
from leastcost.monitoring.alarms.examination import Examination, examine
from leastcost.monitoring.batch import MonitoredBatch, Versions
from leastcost.monitoring.batch_sums import BatchSums
from leastcost.monitoring.cache import cache_file, read_cache
from leastcost.monitoring.findings.labelled import LabelSums
from leastcost.monitoring.label_join import add_rows
from leastcost.monitoring.labels import Labels
from leastcost.monitoring.ledger import Ledger, LedgerCache, Totals
from leastcost.monitoring.maturity import Maturity
from leastcost.monitoring.records import Entry, MonitoringRecord, find_entries
from leastcost.monitoring.result import MonitorResult
from leastcost.store.versions import Store


class MonitorRun:
    """Empty `decisions` and `labels` mean the config's, under which nothing need have arrived yet."""

    def __init__(self, config: Config, decisions: str = "", labels: str = ""):
        decisions, labels = expand(decisions), expand(labels)
        place = decisions or (config.score.output if config.score else Store.of(config).decisions)
        if isinstance(place, Location) and not place.exists():
            raise ConfigError("Name the decisions to monitor, or set `score.output` in the config.")
        if (labels or config.monitor.labels) and config.data.id is None:
            raise ConfigError("Labels are joined by id. Set `data.id` in the config, and score with it.")
        self.config, self.store, self.place = config, Store.of(config), Location.of(place)
        page = hashlib.sha256(str(self.place).encode()).hexdigest()[:8]
        self.report = self.store.location / "monitoring" / f"{page}.html"
        self.ledger = Ledger.of([], Totals())
        self._named_decisions, self._named_labels = bool(decisions), labels
        self._cache_file, self._cache = cache_file(config, f"{page}.json"), LedgerCache()
        self._entries: list[Entry] = []
        self._changed: list[Entry] = []
        self._shared: MonitoringRecord | None = None

    def examine(self) -> MonitorResult:
        """One decisions folder, or each under a folder that is new or has other labels."""
        config, (found, warnings) = self.config, self._find()
        self._cache = read_cache(self._cache_file, LedgerCache)
        entries = find_entries(self.store.location / "monitored", found.outputs, self._cache.briefs)
        counted = CountedRows(found.log, frozenset(entry.batch.number for entry in entries))
        labels, unread = Labels.open(config, self._named_labels)
        maturity = Maturity.find(config, labels.listing, counted, self._named_decisions) if labels else None
        if labels and maturity is None and config.monitored_maturity()[1]:
            unread.append(f"Labels are judged whatever their age: no input has {config.data.time!r}.")
        stamps = self._stamps(labels, counted)
        due = [
            entry
            for entry in entries
            if self._is_named(entry) or entry.brief.is_due(*stamps[entry.batch.number], maturity)
        ]
        opened = [
            (entry, BatchSums(batch, config, labels, maturity)) for entry, batch in self._open(due, warnings)
        ]
        add_rows({entry.batch.number: sums for entry, sums in opened}, counted, labels, maturity)
        self._entries, self._changed = entries, [entry for entry, _ in opened]
        examinations = [self._update(entry, sums, *stamps[entry.batch.number]) for entry, sums in opened]
        totals = self._cache.totals(entries)
        results = examine(list(filter(None, examinations)), entries, totals, config.monitor)
        self.ledger = Ledger.of(entries, totals, config.data.segments)
        return MonitorResult(
            name=config.name,
            batches=results,
            latest=self.ledger.latest,
            skipped=len(entries) - len(results) - (len(due) - len(opened)),
            warnings=unread
            + warnings
            + ([*self.ledger.warnings, *(maturity.strays if maturity else ())] if results else []),
            money=self.ledger.money,
            estimate=self.ledger.estimate,
            segments=self.ledger.segments,
            report=str(self.report),
            effect=totals.step,
        )

    def remember(self) -> None:
        """Call it once the breaches are announced, so that a run killed before then loses no alarm."""
        confirm(self.report)
        for entry in self._changed:
            if self._shared:
                entry.update(**dict(self._shared) | {"announced": entry.record.announced})
            entry.save()
        briefs = {entry.file.name: entry.brief for entry in self._entries if entry.brief.stamp}
        if briefs != self._cache.briefs:
            self._cache.briefs = briefs
            self._cache_file.write_bytes(self._cache.model_dump_json(exclude_defaults=True).encode())

    def _find(self) -> tuple[Found, list[str]]:
        found = find_batches(self.config, self.place)
        if self.place in found.refused:
            raise found.refused[self.place]
        if self._named_decisions and not (found.outputs or found.refused):
            raise DataError(f"There are no decisions in {self.place}. Give a folder that `score` wrote.")
        warnings = [f"{output} is not monitored. {error}" for output, error in found.refused.items()]
        found.outputs = {output: batch for output, batch in found.outputs.items() if not batch.dry_run}
        if self._named_decisions and not (found.outputs or found.refused):
            warnings.append(f"{self.place} holds only a dry run, whose decisions count nowhere.")
        return found, warnings

    def _stamps(self, labels: Labels | None, counted: CountedRows) -> dict[int, tuple[str | None, str]]:
        """For each batch: of its labels with the keys that bear on them, and of its rows that count."""
        data, found = self.config.data, labels.stamps(counted.log, counted.batches) if labels else {}
        keys = " ".join(
            [
                *(self.config.reveals or ()),
                data.propensity or "",
                *data.segments,
                *filter(None, [data.default_label, data.action]),
            ]
        )
        return {
            n: (f"{found.get(n, 0)} {keys}" if labels else None, counted.stamp(n)) for n in counted.batches
        }

    def _is_named(self, entry: Entry) -> bool:
        return entry.output == self.place

    def _open(self, due: list[Entry], warnings: list[str]) -> Iterator[tuple[Entry, MonitoredBatch]]:
        versions = Versions(self.store)
        for entry in due:
            try:
                batch = MonitoredBatch.open(entry.output, versions)
            except LeastcostError as error:
                if self._is_named(entry) or can_pass(error):
                    raise
                warnings.append(f"{entry.output} is not monitored. {error}")
            else:
                yield entry, batch

    def _update(self, entry: Entry, sums: BatchSums, labels: str | None, counted: str) -> Examination | None:
        """Brings the record's sums up to date. None if they have changed in nothing worth telling."""
        earlier, named, now = entry.record, self._is_named(entry), sums.outcomes
        same_rows = earlier.decided is not None and earlier.decided.rows == sums.decided.rows
        before = earlier.outcomes if same_rows else None
        if named and earlier.outcomes and earlier.counted and not same_rows:
            # Named alone, a batch counts rows that others have too. Its share of all their money is kept.
            self._shared = earlier
        if before and (now is None or (_was_archived(now, before) and not named)):
            entry.update(segments=sums.segments.sums | earlier.segments)
        else:
            entry.update(decided=sums.decided, outcomes=now, segments=sums.segments.sums, labels=None)
        entry.update(
            counted=counted,
            time=sums.time,
            **{"labels": labels, "oldest_young": sums.oldest_young} if labels else {},
        )
        is_news = now is not None and not (before and (_was_archived(now, before) or _is_same(now, before)))
        if same_rows and not (named or is_news):
            return None
        # A record may lack its sums, and reading them again is no news unless there are labels.
        quiet = entry.known and earlier.decided is None and not (named or now)
        return Examination(entry, sums.batch, now, sums.warnings(), quiet)


def _was_archived(now: LabelSums, before: LabelSums) -> bool:
    """Where most of a batch's labels or costs are gone, they were not corrected."""
    unpriced = 2 * now.paid.rows < min(sum(now.classes), before.paid.rows)
    return 2 * now.labels_found < before.labels_found or unpriced


def _is_same(now: LabelSums, before: LabelSums) -> bool:
    costs = ((each.paid.cost.total, each.population.cost.total) for each in (now, before))
    counts = [(each.counts, each.classes, each.labelled) for each in (now, before)]
    return counts[0] == counts[1] and all(map(math.isclose, *costs))


@contextmanager
def sole_run(config: Config, decisions: str = "", labels: str = "") -> Iterator[MonitorRun]:
    """One run at a time, or two could announce the same breach."""
    run = MonitorRun(config, decisions, labels)
    with lock(run.store.location / ".monitor-lock", f"another monitoring of {config.name}"):
        yield run
