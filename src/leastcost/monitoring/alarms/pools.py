"""Recent batches taken together, which shows a change that is too slow for any one of them to show."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from leastcost.config.monitor import MonitorConfig
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.drift.features import BatchFeatures, feature_drift
from leastcost.monitoring.findings.labelled import LabelSums
from leastcost.monitoring.findings.unlabelled import DecisionSums
from leastcost.monitoring.records import Entry
from leastcost.monitoring.result import Finding

SIZES = (4, 16, 64, 256)
# More rows than this would add little to a test, and would hide a recent change among older rows.
ENOUGH_ROWS = 20_000
NEEDING_LABELS = frozenset({"action_effect", "savings", "realised_cost", "true_share", "calibration"})


@dataclass(frozen=True)
class Pool:
    """Batches that were decided alike, newest first. Its findings are told with those of `host`."""

    entries: Sequence[Entry]
    host: Entry
    labelled: bool

    def findings(self, batch: MonitoredBatch, limits: MonitorConfig, level: float) -> list[Finding]:
        records = [entry.record for entry in self.entries]
        if self.labelled:
            findings = sum((each.outcomes or LabelSums() for each in records), LabelSums()).findings(
                batch, limits
            )
        else:
            observed = sum((BatchFeatures.read(entry.output) for entry in self.entries), BatchFeatures())
            decided = sum((each.decided or DecisionSums() for each in records), DecisionSums())
            findings = decided.findings(batch, limits, feature_drift(batch, observed, limits, level, {}))
        return [finding.model_copy(update={"batches": len(records)}) for finding in findings]


def find_pools(entries: Sequence[Entry], fresh: Collection[int], labelled: bool) -> Iterator[Pool]:
    """Those that hold a `fresh` batch. Labels come late, so the labelled batches are pooled apart.

    A batch that breached on its own is left out, or it would breach each later pool too.
    """
    alike: dict[str, list[Entry]] = {}
    for entry in reversed(entries):
        own = [each for each in entry.brief.breaches if each.batches == 1]
        if _rows(entry, labelled) and not any((each.topic in NEEDING_LABELS) == labelled for each in own):
            alike.setdefault(entry.brief.setting, []).append(entry)
    for members in alike.values():
        rows, host = 0, None
        for size, entry in enumerate(members[: SIZES[-1]], 1):
            rows += _rows(entry, labelled)
            host = host or (entry if entry.batch.number in fresh else None)
            last = rows >= ENOUGH_ROWS or size == len(members)
            if host and size > 1 and (last or size in SIZES):
                yield Pool(members[:size], host, labelled)
            if last:
                break


def _rows(entry: Entry, labelled: bool) -> int:
    return entry.brief.labelled if labelled else entry.brief.rows or 0
