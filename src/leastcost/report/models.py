"""The report of `models list`."""

from collections.abc import Sequence

from leastcost.report.blocks import Report, Table
from leastcost.report.words import percent
from leastcost.store.version import Version


def report(versions: Sequence[Version], status: dict[str | None, str], store: str) -> Report:
    """`status` has the versions that are current, or were."""
    rows = [
        (
            f"{v.name} ({status.get(v.name, 'not promoted')})",
            f"{v.manifest.created:%Y-%m-%d %H:%M} UTC",
            f"{v.manifest.strategy}, {v.manifest.learner}",
            f"{v.manifest.rows:,}",
            percent(v.manifest.savings),
        )
        for v in versions
    ]
    header = ["Version", "Created", "Model", "Rows", "Savings against the baseline"]
    table = Table(header, rows, text_columns=3, most=len(rows))
    return Report("Versions", "" if rows else f"There is no version in {store} yet.", [table])
