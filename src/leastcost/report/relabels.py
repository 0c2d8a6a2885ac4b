"""A relabelled data set's summary, for the terminal and for Prefect."""

from leastcost.report import markdown as md
from leastcost.report import text, words
from leastcost.runs.results import RelabelResult

HEADER = ["Class", "New label", "Rows"]


def describe(result: RelabelResult) -> str:
    table = text.table(HEADER, _moves(result), text_columns=2)
    return text.paragraphs(_headline(result), table, text.warnings(result.warnings))


def markdown(result: RelabelResult) -> str:
    warnings = (f"**Warning:** {md.text(warning)}" for warning in result.warnings)
    return text.paragraphs(md.text(_headline(result)), md.table(HEADER, _moves(result)), *warnings)


def _headline(result: RelabelResult) -> str:
    return f"Wrote {words.count(result.rows, 'row')} to {result.output}."


def _moves(result: RelabelResult) -> list[tuple[str, str, str]]:
    moves = [(name, new, rows) for name, labels in result.relabelled.items() for new, rows in labels.items()]
    largest = sorted(moves, key=lambda move: -move[2])[: md.MOST_ROWS]
    return [(name, new, f"{rows:,}") for name, new, rows in sorted(largest)]
