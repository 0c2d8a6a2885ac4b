"""All monitored batches on one page, money first."""

from leastcost.monitoring.ledger import Ledger
from leastcost.monitoring.result import Finding, MonitorResult
from leastcost.report import figures, ledgers, monitoring
from leastcost.report.page import templates

MOST_BATCHES = 100
RECENT_BATCHES = 10


def render(result: MonitorResult, ledger: Ledger) -> str:
    """It shows how things stand, so a run with nothing new writes the same page."""
    named = list(zip(ledgers.names(ledger), ledger.lines, strict=True))[::-1]
    breaches = [(name, each) for name, line in named for each in line.findings if each.breach]
    return (
        templates()
        .get_template("monitoring.html")
        .render(
            name=result.name,
            ledger=ledger,
            headline=ledgers.headline(result),
            details=ledgers.details(result),
            totals=_totals(ledger),
            pictures=ledgers.trend(ledger, [figures.WIDE, figures.NARROW]),
            colour=figures.COLOURS[0],
            breached=len({name for name, _ in breaches}),
            breaches=[(name, monitoring.describe(finding)) for name, finding in breaches],
            drift=_drift([(name, each) for name, line in named[:RECENT_BATCHES] for each in line.findings]),
            table=ledgers.batches_table(ledger),
            most_batches=MOST_BATCHES,
            recent_batches=RECENT_BATCHES,
        )
    )


def _totals(ledger: Ledger) -> list[tuple[str, float]]:
    priced = [line.money for line in ledger.lines if line.money]
    if not priced:
        return []
    ours = "These decisions, estimated" if ledger.estimated else "These decisions"
    totals = [(ours, sum(money.realised for money in priced))]
    if all(money.expected is not None for money in priced):
        totals.append(("Their forecast", sum(money.expected or 0 for money in priced)))
    return [*totals, (f'Always "{priced[0].constant_action}"', sum(money.constant_cost for money in priced))]


def _drift(findings: list[tuple[str, Finding]]) -> list[tuple[str, Finding]]:
    """Each feature in the batch where it changed most decisions, in that order."""
    tried = [pair for pair in findings if pair[1].decisions_changed is not None]
    worst: dict[str, tuple[str, Finding]] = {}
    for name, finding in sorted(tried, key=lambda pair: -(pair[1].decisions_changed or 0)):
        worst.setdefault(finding.subject, (name, finding))
    return list(worst.values())
