"""All that one run asks of its batches. They and their pools share one false alarm rate."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from scipy.special import ndtr

from leastcost.config.monitor import MonitorConfig
from leastcost.metrics.steps import Step
from leastcost.monitoring.alarms.pools import NEEDING_LABELS, SIZES, find_pools
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.drift.features import BatchFeatures, feature_drift, unknown_ignored
from leastcost.monitoring.findings.breaches import judge, shortlist
from leastcost.monitoring.findings.labelled import LabelSums
from leastcost.monitoring.findings.unlabelled import DecisionSums
from leastcost.monitoring.ledger import Totals
from leastcost.monitoring.records import Entry
from leastcost.monitoring.result import BatchResult, Finding

POOLED = "pooled "
LOSS = (f"{POOLED}savings", "")


@dataclass
class Examination:
    """One batch in this run. `outcomes` are what today's labels show, where they are news.

    A `quiet` one only brings the record up to date. Unless it `compares`, it tells no savings.
    """

    entry: Entry
    batch: MonitoredBatch
    outcomes: LabelSums | None
    warnings: list[str]
    quiet: bool
    findings: list[Finding] = field(default_factory=list)
    compares: bool = True

    def examine(self, limits: MonitorConfig, level: float) -> None:
        batch, record = self.batch, self.entry.record
        decided, effects, findings = record.decided or DecisionSums(), dict(record.effects), []
        self.warnings = decided.warnings(batch) + self.warnings
        if decided.rows and not batch.pruned:
            drift = feature_drift(batch, BatchFeatures.read(batch.location), limits, level, effects)
            findings += decided.findings(batch, limits, drift)
            self.warnings += unknown_ignored(batch, limits)
        if self.outcomes:
            findings += self.outcomes.findings(batch, limits)
            self.warnings += self.outcomes.warnings(batch)
        self.findings = shortlist(judge(findings, level))
        self.entry.update(version=batch.record.version, setting=batch.setting, effects=effects)
        self._keep()

    def conclude(self, announced: set[tuple[str, str]]) -> BatchResult:
        """`announced` has the pooled breaches that recent batches have told of."""
        earlier, summary = set(self.entry.record.announced), self.batch.record.summary
        breaches = {_key(finding) for finding in self.findings if finding.breach}
        self._keep(announced=sorted(breaches | earlier))
        return BatchResult(
            decisions=str(self.batch.location),
            version=summary.version,
            rows=summary.rows,
            undecided=summary.undecided,
            explored=summary.explored.rows if summary.explored else 0,
            findings=shortlist(self.findings),
            labels=self.outcomes.summary(self.batch, self.compares) if self.outcomes else None,
            warnings=self.warnings,
            alarm=not breaches <= earlier | announced,
        )

    def _keep(self, **fields: object) -> None:
        """An earlier breach stays on record unless this examination could have found it again."""
        shown = [each for each in self.findings if each.breach or each.decisions_changed is not None]
        for earlier in self.entry.record.breaches:
            retested = self.outcomes is not None if earlier.topic in NEEDING_LABELS else earlier.batches == 1
            shown += [] if retested or earlier in shown else [earlier]
        self.entry.update(**fields, shown=shown)


def examine(
    examinations: Sequence[Examination], entries: Sequence[Entry], totals: Totals, limits: MonitorConfig
) -> list[BatchResult]:
    """Brings the records of the `examinations` up to date. `entries` are all the batches under the place."""
    level = limits.false_alarms / (2 if len(entries) > 1 else 1)
    for examined in examinations:
        examined.examine(limits, level / len(examinations))
    examinations = [examined for examined in examinations if not examined.quiet]
    _add_pooled(examinations, entries, totals, limits, level)
    if step := totals.step:
        _blame_the_action(step, examinations, entries)
    recent = [entry.brief for entry in entries[-SIZES[-1] :]]
    told = [(each.version, key) for each in recent for key in each.announced if key[0].startswith(POOLED)]
    # A loss over all batches outlasts the version that made it.
    return [
        each.conclude({key for version, key in told if version == each.batch.record.version or key == LOSS})
        for each in examinations
    ]


def _blame_the_action(step: Step, examinations: Sequence[Examination], entries: Sequence[Entry]) -> None:
    """What looks like a loss or a wrong forecast is then the action at work."""
    for examined in examinations:
        examined.findings = [each for each in examined.findings if each.topic not in NEEDING_LABELS]
        examined.compares = False
    figures = {"expected": step.expected, "found": step.found, "chance": 2 * ndtr(-step.errors)}
    batches = sum(entry.brief.paid > 0 for entry in entries)
    found = Finding(
        topic="action_effect", subject=step.action, material=True, breach=True, batches=batches, **figures
    )
    for host in [each for each in examinations if each.outcomes][-1:]:
        host.findings.append(found)


def _add_pooled(
    examinations: Sequence[Examination],
    entries: Sequence[Entry],
    totals: Totals,
    limits: MonitorConfig,
    level: float,
) -> None:
    """Only breaches are added, and of those only what no single batch of this run has shown."""
    judged = {each.entry.batch.number: each for each in examinations if not each.batch.pruned}
    new = {number for number, each in judged.items() if not each.entry.known}
    labelled = {number for number, each in judged.items() if each.outcomes}
    pools = [*find_pools(entries, new, labelled=False), *find_pools(entries, labelled, labelled=True)]
    hosts = [each for each in examinations if each.outcomes and each.outcomes.paid.rows]
    loss = totals.loss if hosts else []
    level /= max(len(pools) + len(loss), 1)
    found = [(hosts[-1], finding) for finding in judge(loss, level)]
    for pool in pools:
        host = judged[pool.host.batch.number]
        found += [(host, finding) for finding in judge(pool.findings(host.batch, limits, level), level)]
    breaches = (each for examined in examinations for each in examined.findings if each.breach)
    shown = {(each.topic, each.subject) for each in breaches}
    for host, finding in sorted(found, key=lambda pair: pair[1].chance or 0):
        if finding.breach and (finding.topic, finding.subject) not in shown:
            shown.add((finding.topic, finding.subject))
            host.findings.append(finding)


def _key(finding: Finding) -> tuple[str, str]:
    """What a breach is remembered by. A loss is the same loss whichever action now shows it best."""
    subject = "" if finding.topic == "savings" else finding.subject
    return (POOLED if finding.batches > 1 else "") + finding.topic, subject
