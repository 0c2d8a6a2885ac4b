"""What monitoring found in a batch, in words."""

from collections.abc import Sequence

from leastcost.monitoring.result import Finding
from leastcost.report.blocks import Table
from leastcost.report.words import money, percent

TITLES = {
    "action_effect": "Outcomes just past the threshold of {}, which needs `data.action`",
    "savings": "Cost a row against always choosing {}",
    "action_share": "Share of rows decided {}",
    "expected_cost": "Expected cost a row",
    "drift": "Drift in {}",
    "estimated_share": "Estimated share of class {}",
    "true_share": "True share of class {}",
    "calibration": "Observed against predicted share of class {}",
    "realised_cost": "Realised cost a row",
}


def describe(finding: Finding) -> str:
    expected, found = _figures(finding)
    if finding.topic == "savings":
        return f"{_title(finding)}: {found}, where that would have cost {expected}."
    return f"{_title(finding)}: {found}" + (f", where {expected} was expected." if expected else ".")


def table(findings: Sequence[Finding]) -> Table:
    """Drift comes last, since a long table is cut and there may be many features."""
    ordered = sorted(findings, key=lambda each: each.topic == "drift")
    rows = [(_title(each), *_figures(each), _verdict(each)) for each in ordered]
    return Table(["Measure", "Expected", "Found", "Verdict"], rows)


def _title(finding: Finding) -> str:
    together = finding.topic == "drift" and not finding.subject
    subject = "all features together" if together else f'"{finding.subject}"'
    pooled = f", over {finding.batches:,} batches" if finding.batches > 1 else ""
    return TITLES[finding.topic].format(subject) + pooled


def _figures(finding: Finding) -> tuple[str, str]:
    if finding.topic == "drift":
        return "", _drift(finding)
    spell = money if finding.topic.endswith(("cost", "savings")) else percent
    return "" if finding.expected is None else spell(finding.expected), spell(finding.found)


def _drift(finding: Finding) -> str:
    moved = f"{'' if finding.subject else 'at least '}{percent(finding.found)} of rows have moved"
    if finding.decisions_changed is not None:
        moved += f", which changes {percent(finding.decisions_changed)} of decisions"
        moved += f" and puts {money(finding.at_stake)} at stake" if finding.at_stake else ""
    unseen = f"; {percent(finding.unseen)} of rows have a value that training did not meet"
    return moved + (unseen if finding.unseen else "")


def _verdict(finding: Finding) -> str:
    if finding.chance is None:
        return "not judged"
    if finding.material and finding.ordinary:
        return "ordinary for this data"
    return "within noise" if finding.material else "within tolerance"
