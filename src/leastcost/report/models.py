"""The report of `models list`."""

from leastcost.report.blocks import Lines, Report, Table
from leastcost.report.words import percent
from leastcost.runs.models import ModelsResult


def report(result: ModelsResult, store: str = "the store", newest_first: bool = False) -> Report:
    status, rows = (
        {entry["version"]: "was current" for entry in result.history} | {result.current: "current"},
        [],
    )
    for each in result.versions[:: -1 if newest_first else 1]:
        name, created = (
            f"{each.version} ({status.get(each.version, 'not promoted')})",
            f"{each.created:%Y-%m-%d %H:%M} UTC",
        )
        rows.append(
            (name, created, f"{each.strategy}, {each.learner}", f"{each.rows:,}", percent(each.savings))
        )
    header = ["Version", "Created", "Model", "Rows", "Savings against the baseline"]
    table = Table(header, rows, text_columns=3, most=len(rows))
    faults = [
        f"{name} ({status.get(name, 'not promoted')}): {cause}" for name, cause in result.damaged.items()
    ]
    headline = "" if rows or faults else f"There is no version in {store} yet."
    return Report("Versions", headline, [table, Lines(faults, most=len(faults))])
