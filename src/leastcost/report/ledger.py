"""How things stand over all monitored batches. It shows the newest, so its size does not grow with them."""

from os.path import commonprefix

import numpy as np

from leastcost.monitoring.ledger import Ledger, Line
from leastcost.monitoring.result import Finding
from leastcost.report import findings, segments
from leastcost.report.blocks import ARTIFACT, MOST_ROWS, PAGE, Blocks, Figure, Lines, Section, Table, warnings
from leastcost.report.figures import COLOURS, drawing, running_totals
from leastcost.report.words import count, money, percent

MOST_BATCHES, RECENT_BATCHES = 100, 10


def blocks(ledger: Ledger) -> Blocks:
    lines = ledger.lines
    shared = commonprefix([line.decisions for line in lines]).rfind("/") + 1  # noqa: RUF071
    # A batch is named by its number in the trend, and its path without the folders that all share.
    newest = [(f"{at} ({line.decisions[shared:]})", line) for at, line in enumerate(lines, 1)][::-1]
    breaches = [(name, each) for name, line in newest for each in line.findings if each.breach]
    breached = {name for name, _ in breaches}
    return [
        (PAGE | ARTIFACT).only(_status(breaches, len(breached), len(lines))),
        PAGE.only(warnings(ledger.warnings), _totals(ledger)),
        _trend(ledger, [name in breached for name, _ in reversed(newest)]),
        PAGE.only(_breaches(breaches), _drift(newest[:RECENT_BATCHES])),
        segments.section(ledger.segments, "the rows of all batches"),
        _batches(newest, ledger.estimated),
    ]


def _status(breaches: list[tuple[str, Finding]], breached: int, lines: int) -> Lines:
    batches = count(lines, "batch", "batches")
    if not breaches:
        return Lines([f"In {batches}."], "No breach")
    name, finding = breaches[0]
    told = f"In {breached:,} of {batches}. The newest is in batch {name}. {findings.describe(finding)}"
    return Lines([told], count(len(breaches), "breach", "breaches"), "fail")


def _totals(ledger: Ledger) -> Section | None:
    if not (priced := [line.money for line in ledger.lines if line.money]):
        return None
    ours = "These decisions, estimated" if ledger.estimated else "These decisions"
    totals = {ours: sum(each.realised for each in priced)}
    if all(each.expected is not None for each in priced):
        totals["Their forecast"] = sum(each.expected or 0 for each in priced)
    totals[f'Always choosing "{priced[0].constant_action}"'] = sum(each.constant_cost or 0 for each in priced)
    rows = [(name, money(cost)) for name, cost in totals.items()]
    guide = (
        "The total over all batches, where lower is better. "
        "The baseline is the one action with no limit that was cheapest over them all."
    )
    table = Table(["", "Cost"], rows, bars=[*totals.values()], stressed=[0])
    return Section("result", "What the decisions cost", guide, [table])


def _trend(ledger: Ledger, breached: list[bool]) -> Section | None:
    """None until two batches have money, and some was saved or lost."""
    priced = [at for at, line in enumerate(ledger.lines) if line.money]
    saved = np.array([(_saved(line), line.forecast_saved or 0) for line in ledger.lines])
    if len(priced) < 2 or not saved[:, 0].any():
        return None
    foreseen, end = all(ledger.lines[at].forecast_saved is not None for at in priced), priced[-1] + 1
    legend = [(COLOURS[0], "Estimated" if ledger.estimated else "Realised")]
    legend += [("dashed", "Forecast")] * foreseen + [("cross", "Breach")] * any(breached[:end])
    draw = drawing(running_totals, "Batch", saved[:end, : 1 + foreseen], breached[:end], True)
    key = "The dashed line is what the model forecast for the same rows, and a cross marks a breach."
    guide = (
        "The running total against the baseline, in the order of scoring. "
        "A line that flattens or falls below its forecast is a model that is wearing out."
    )
    figure = Figure("Money saved so far", draw, legend)
    return Section("trend", "Money saved, batch by batch", guide, [figure, ARTIFACT.only(key)])


def _breaches(breaches: list[tuple[str, Finding]]) -> Section:
    rows = [(name, findings.describe(finding)) for name, finding in breaches[:MOST_ROWS]]
    table = Table(["Batch", "Breach"], rows, text_columns=2, more=len(breaches) - len(rows), prose=True)
    guide = "Gaps that are large enough to matter and too large to be noise, newest first."
    return Section("breaches", "Breaches", guide, [table])


def _drift(recent: list[tuple[str, Line]]) -> Section:
    """Each feature in the batch where it changed most decisions, in that order."""
    tried = [
        (name, each) for name, line in recent for each in line.findings if each.decisions_changed is not None
    ]
    worst: dict[str, tuple[str, Finding]] = {}
    for name, finding in sorted(tried, key=lambda pair: -(pair[1].decisions_changed or 0)):
        worst.setdefault(finding.subject, (name, finding))
    rows = [
        (
            each.subject or "All together",
            f"{each.batches:,} up to {name}" if each.batches > 1 else name,
            *map(percent, (each.decisions_changed, each.found)),
            percent(each.unseen) if each.unseen else "",
            money(each.at_stake) if each.at_stake else "",
        )
        for name, each in worst.values()
    ]
    header = ["Feature", "Batch", "Decisions changed", "Rows moved", "Rows with a new value", "At stake"]
    shares = [each.decisions_changed for _, each in worst.values()]
    stressed = [at for at, (_, each) in enumerate(worst.values()) if each.breach]
    guide = (
        f"Each feature that differs in the last {RECENT_BATCHES} batches, at its worst. "
        "At stake is what the changed decisions cost if the new values are wrong."
    )
    table = Table(header, rows, text_columns=2, bars=shares, stressed=stressed)
    return Section("drift", "What drift does to decisions", guide, [table])


def _batches(newest: list[tuple[str, Line]], estimated: bool) -> Section:
    rows = []
    for name, line in newest[:MOST_BATCHES]:
        paid, figures = line.money, [""] * 4
        if paid:
            figures = [*map(money, (paid.realised, paid.expected, _saved(line))), percent(paid.savings)]
        breaches = str(sum(finding.breach for finding in line.findings) or "")
        rows.append((name, line.version, f"{line.rows:,}", f"{line.labelled:,}", *figures, breaches))
    money_header = ["Cost", "Forecast", "Saved", "Savings against the baseline"]
    header = ["Batch", "Version", "Rows", "Labelled", *money_header, "Breaches"]
    table = Table(header, rows, most=MOST_BATCHES, more=len(newest) - len(rows))
    how = (
        "estimated for the rows that had a chance of a label, or of each action"
        if estimated
        else "of the labelled rows alone"
    )
    return Section("batches", "The batches", f"Newest first. Money is {how}.", [table])


def _saved(line: Line) -> float:
    return (line.money.constant_cost or 0) - line.money.realised if line.money else 0.0
