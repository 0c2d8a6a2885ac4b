"""The report of `models list`."""

from collections.abc import Sequence

from leastcost.report.blocks import Lines, Report, Table
from leastcost.report.words import percent
from leastcost.store.version import Version


def report(
    versions: Sequence[Version], damaged: dict[str, str], status: dict[str | None, str], store: str
) -> Report:
    """`status` has the versions that are current, or were."""
    rows = []
    for version in versions:
        name, made = f"{version.name} ({status.get(version.name, 'not promoted')})", version.manifest
        created, model = f"{made.created:%Y-%m-%d %H:%M} UTC", f"{made.strategy}, {made.learner}"
        rows.append((name, created, model, f"{made.rows:,}", percent(made.savings)))
    header = ["Version", "Created", "Model", "Rows", "Savings against the baseline"]
    table = Table(header, rows, text_columns=3, most=len(rows))
    faults = [f"{name} ({status.get(name, 'not promoted')}): {cause}" for name, cause in damaged.items()]
    headline = "" if rows or faults else f"There is no version in {store} yet."
    return Report("Versions", headline, [table, Lines(faults, most=len(faults))])
