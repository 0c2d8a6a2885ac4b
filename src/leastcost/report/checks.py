"""The labels and the checks of the data: alone, and as sections of a version's report."""

from leastcost.checks.report import CheckReport
from leastcost.report.blocks import MOST_ROWS, Blocks, Lines, Report, Section, Table, warnings
from leastcost.report.words import count, percent


def report(checks: CheckReport) -> Report:
    return Report("Labels", "", sections(checks))


def fit_to_train(checks: CheckReport, costs: list[str], notes: list[str], found: list[str]) -> Report:
    """What `check` says when nothing failed."""
    blocks: Blocks = [Lines(costs, most=len(costs)), *sections(checks), Lines(notes), warnings(found)]
    return Report("Check", "", [*blocks, "The config and the data are fit to train on."])


def sections(checks: CheckReport) -> list[Section]:
    total, sizes = sum(checks.counts.values()), sorted(checks.counts.items(), key=lambda item: -item[1])
    shares = [(name, f"{rows:,}", percent(rows / total)) for name, rows in sizes if rows]
    told = f"{count(checks.rows, 'row')} in {count(len(shares), 'class', 'classes')}."
    if checks.skipped:
        told += f" Rows with no usable label: {checks.skipped:,}."
    if len(shares) > MOST_ROWS:
        told += f' The smallest class, "{shares[-1][0]}", has {shares[-1][1]}.'
    classes = Table(["Class", "Rows", "Share of labelled rows"], shares, bars=[rows for _, rows in sizes])
    results = [(result.name, result.status, result.detail) for result in checks.results]
    table = Table(["Check", "Result", "Detail"], results, text_columns=3, prose=True, most=len(results))
    rarity = "How many rows each class has: the fewer, the less certain every figure about it."
    severity = "Tests of the data before training: a failure stops it, and a warning does not."
    return [
        Section("labels", "Label distribution", rarity, [told, classes]),
        Section("checks", "Checks", severity, [table]),
    ]
