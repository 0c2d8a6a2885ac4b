"""A relabelled data set's summary, for the terminal and for Prefect."""

from leastcost.report import markdown as md
from leastcost.report import text, words
from leastcost.runs.results import RelabelResult


def describe(result: RelabelResult) -> str:
    header, moves = words.relabel_table(result.relabelled)
    table = text.table(header, moves[: md.MOST_ROWS], text_columns=2)
    return text.paragraphs(_headline(result), table, text.warnings(result.warnings))


def markdown(result: RelabelResult, repeated: bool = False) -> str:
    table = md.first_rows(*words.relabel_table(result.relabelled))
    earlier = "Nothing has changed, so this is what an earlier run did and found." if repeated else ""
    return text.paragraphs(earlier, md.text(_headline(result)), table, *md.warnings(result.warnings))


def _headline(result: RelabelResult) -> str:
    return f"Wrote {words.count(result.rows, 'row')} to {result.output}."
