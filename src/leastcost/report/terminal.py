"""Training's results as plain text."""

from leastcost.checks.report import CheckReport
from leastcost.report import text, words
from leastcost.report.markdown import MOST_ROWS
from leastcost.runs.results import TrainResult
from leastcost.training.evaluation.records import Incumbent


def trained(result: TrainResult) -> str:
    outcome, model = result.outcome, f"{result.version} ({result.strategy}, {result.learner})"
    stored = "is already there" if result.unchanged else "is stored"
    current = f"{result.current} stays current" if result.current else "no version is current"
    return text.paragraphs(
        words.headline(outcome),
        switches(outcome.incumbent),
        text.table(*words.result_table(model, outcome)),
        f"{result.name} {result.version} {stored} and "
        + ("is the current version." if result.promoted else f"is not promoted; {current}.")
        + f" {result.reason}",
        text.warnings(result.warnings),
        f"Report: {result.report}",
    )


def switches(found: Incumbent | None) -> str:
    if found is None:
        return ""
    header, rows = words.switch_table(found)
    return text.paragraphs(words.switches(found), text.table(header, rows[:MOST_ROWS]) if rows else "")


def checked(checks: CheckReport, costs: list[str], notes: list[str], warnings: list[str]) -> str:
    total = sum(checks.counts.values())
    classes = [(name, f"{rows:,}", words.percent(rows / total)) for name, rows in checks.counts.items()]
    results = [(result.name, result.status, result.detail) for result in checks.results]
    return text.paragraphs(
        "\n".join(costs),
        text.table(["Class", "Rows", "Share"], classes[:MOST_ROWS]),
        text.table(["Check", "Result", "Detail"], results, text_columns=3),
        "\n".join(notes),
        text.warnings(warnings),
        "The config and the data are fit to train on.",
    )
