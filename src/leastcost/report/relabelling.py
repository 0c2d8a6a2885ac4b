"""The report of `relabel`."""

from leastcost.report.blocks import Place, Report, Table, warnings
from leastcost.report.words import count
from leastcost.runs.results import RelabelResult


def report(result: RelabelResult, repeated: bool = False) -> Report:
    earlier = "Nothing has changed, so this is what an earlier run did and found." if repeated else ""
    blocks = earlier, moves(result.relabelled), warnings(result.warnings), Place("Output", result.output)
    return Report(f"Relabelling for {result.name}", f"Wrote {count(result.rows, 'row')}.", blocks)


def moves(relabelled: dict[str, dict[str, int]]) -> Table:
    found = sorted((-rows, name, new) for name, labels in relabelled.items() for new, rows in labels.items())
    cells = [(name, new, f"{-rows:,}") for rows, name, new in found if rows]
    return Table(["Class", "New label", "Rows"], cells, text_columns=2, bars=[-rows for rows, _, _ in found])
