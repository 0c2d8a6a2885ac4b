"""What monitoring found, in words for the terminal and in Markdown for Prefect."""

from leastcost.monitoring.ledger import Ledger
from leastcost.monitoring.result import BatchResult, Finding, Labelled, MonitorResult
from leastcost.report import figures, ledgers, words
from leastcost.report.markdown import MOST_ROWS, by_segment, first_rows, opening, table, text, warnings

MOST_BATCHES = 10

TITLES = {
    "savings": "Cost a row against always choosing {}",
    "action_share": "Share of rows decided {}",
    "expected_cost": "Expected cost a row",
    "drift": "Drift in {}",
    "estimated_share": "Estimated share of class {}",
    "true_share": "True share of class {}",
    "calibration": "Observed against predicted share of class {}",
    "realised_cost": "Realised cost a row",
}


def summary(result: MonitorResult) -> list[str]:
    """Plain lines, with no markup."""
    lines = [*ledgers.sentences(result), headline(result)]
    lines += [f"Warning: {warning}" for warning in result.warnings]
    for batch in _shown(result):
        details = [
            *(f"Breach: {describe(finding)}" for finding in batch.breaches[:MOST_ROWS]),
            *(describe(finding) for finding in _routine(batch)),
            *(_labels(batch.labels) if batch.labels else ()),
            *(f"Warning: {warning}" for warning in batch.warnings),
        ]
        lines += [f"{batch.decisions}: {_size(batch)}", *(f"  {detail}" for detail in details)]
    return [*lines, *_unshown(result), f"Report: {result.report}"]


def markdown(result: MonitorResult, ledger: Ledger) -> str:
    """The UI drops a file:// link's target, so the page's money and trend are repeated here."""
    blocks = [f"# Monitoring {text(result.name)}", *map(text, ledgers.sentences(result))]
    blocks += [f"**{text(headline(result))}**", *warnings(result.warnings), opening(result.report)]
    for picture in ledgers.trend(ledger, [figures.WIDE]):
        blocks += ["## Money saved so far", f"![Money saved so far]({picture})", ledgers.TREND_KEY]
        blocks.append(first_rows(*ledgers.batches_table(ledger)))
    blocks += [by_segment(result.segments)] if result.segments else []
    for batch in _shown(result):
        findings = sorted(batch.findings, key=lambda finding: not finding.breach)[: 2 * MOST_ROWS]
        rows = [(_title(each), *_figures(each), _verdict(each)) for each in findings]
        blocks += [f"## {text(batch.decisions)}", text(_size(batch)), *warnings(batch.warnings)]
        blocks += [table(["Measure", "Expected", "Found", "Verdict"], rows)] if rows else []
        if batch.labels:
            blocks += [*map(text, _labels(batch.labels)), *_calibration(batch.labels)]
    return "\n\n".join(blocks + _unshown(result))


def headline(result: MonitorResult) -> str:
    breached, alarms = sum(bool(batch.breaches) for batch in result.batches), len(result.alarms)
    batches = words.count(len(result.batches), "batch", "batches")
    if not result.batches:
        found = "No new batch to monitor."
    elif not breached:
        found = f"No breach in {batches}."
    else:
        old = f", {breached - alarms:,} of them announced before" if alarms < breached else ""
        found = f"Breaches in {breached:,} of {batches}{old}."
    return found + (f" Monitored before, with nothing new: {result.skipped:,}." if result.skipped else "")


def describe(finding: Finding) -> str:
    expected, found = _figures(finding)
    if finding.topic == "savings":
        return f"{_title(finding)}: {found}, where that would have cost {expected}."
    return f"{_title(finding)}: {found}" + (f", where {expected} was expected." if expected else ".")


def _shown(result: MonitorResult) -> list[BatchResult]:
    """New breaches first, then old ones, and within each the last by name."""
    ordered = sorted(result.batches, key=lambda batch: (batch.alarm, bool(batch.breaches)))
    return ordered[::-1][:MOST_BATCHES]


def _unshown(result: MonitorResult) -> list[str]:
    rest = len(result.batches) - MOST_BATCHES
    return [f"And {words.count(rest, 'more batch', 'more batches')}."] if rest > 0 else []


def _routine(batch: BatchResult) -> list[Finding]:
    """The figures worth a line even when all is well. An estimate that is far off and no breach is noise."""
    topics = ("action_share", "expected_cost", "estimated_share")
    estimates = [each for each in batch.findings if each.topic == "estimated_share"]
    doubtful = [each for each in estimates if each.chance is None or each.material]
    return [each for each in batch.findings if each.topic in topics and not (each.breach or each in doubtful)]


def _size(batch: BatchResult) -> str:
    undecided = f", {batch.undecided:,} of them undecided" if batch.undecided else ""
    return f"{words.count(batch.rows, 'row')} from version {batch.version}{undecided}."


def _title(finding: Finding) -> str:
    subject = (
        f'"{finding.subject}"' if finding.subject or finding.topic != "drift" else "all features together"
    )
    pooled = f", over {finding.batches:,} batches" if finding.batches > 1 else ""
    return TITLES[finding.topic].format(subject) + pooled


def _figures(finding: Finding) -> tuple[str, str]:
    if finding.topic == "drift":
        return "", _drift(finding)
    spell = words.money if finding.topic.endswith(("cost", "savings")) else words.percent
    return "" if finding.expected is None else spell(finding.expected), spell(finding.found)


def _drift(finding: Finding) -> str:
    moved = f"{'' if finding.subject else 'at least '}{words.percent(finding.found)} of rows have moved"
    if finding.decisions_changed is not None:
        moved += f", which changes {words.percent(finding.decisions_changed)} of decisions"
        moved += f" and puts {words.money(finding.at_stake)} at stake" if finding.at_stake else ""
    unseen = f"; {words.percent(finding.unseen)} of rows have a value that training did not meet"
    return moved + (unseen if finding.unseen else "")


def _verdict(finding: Finding) -> str:
    if finding.chance is None:
        return "not judged"
    return "BREACH" if finding.breach else "within noise" if finding.material else "within tolerance"


def _labels(labels: Labelled) -> list[str]:
    young = f", {labels.young:,} too young to judge" if labels.young else ""
    hidden = f"{labels.hidden:,} hidden by their action, " if labels.hidden else ""
    lines = [
        f"Labels: {labels.matched:,} matched, {labels.missing:,} missing, {hidden}"
        f"{labels.repeated:,} repeated ({labels.conflicting:,} in conflict), "
        f"{labels.unknown:,} of an unknown class{young}."
    ]
    if money := labels.money:
        expected = "" if money.expected is None else f", where {words.money(money.expected)} was expected"
        savings = "" if money.savings is None else f": savings of {words.percent(money.savings)}"
        cost = f"{words.count(money.rows, 'labelled row')} cost {words.money(money.realised)}{expected}."
        rival = (
            f'Always choosing "{money.constant_action}" would have cost {words.money(money.constant_cost)}'
        )
        lines.append(cost if labels.hidden else f"{cost} {rival}{savings}.")
    return lines


def _calibration(labels: Labelled) -> list[str]:
    rows = [
        (f"{b.low:g} to {b.high:g}", f"{b.rows:,}", words.percent(b.predicted), words.percent(b.observed))
        for b in labels.bands
    ]
    header = [f'Probability of "{labels.band_class}"', "Rows", "Predicted", "Observed"]
    return [table(header, rows)] if rows else []
