"""The Markdown of Prefect artifacts."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from leastcost.checks.report import CheckReport
from leastcost.metrics.segments import SegmentTable
from leastcost.report import segments, words
from leastcost.report.text import paragraphs
from leastcost.runs.results import REPORT
from leastcost.training.evaluation.records import Evaluation, Incumbent

MOST_ROWS = 30

_MARKUP = re.compile(
    r"""
    [\\`*_\[\]<>|&#~$@]
    | :(?=//) | (?<=www)\.     # would become a link
    | ^[-+=:]                  # would start a list or underline a heading
    | (?<=\d)[.)](?=\ |$)      # would end a list item's number
    """,
    re.VERBOSE | re.IGNORECASE,
)


def text(value: object) -> str:
    """`value` on one line, escaped so that Markdown shows it as it is."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [map(text, header), ["---"] * len(header), *(map(text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def labels(checks: CheckReport) -> str:
    """The label distribution and what each check found."""
    labelled = sum(checks.counts.values())
    by_size = sorted(checks.counts.items(), key=lambda item: -item[1])
    shares = [(name, f"{rows:,}", words.percent(rows / labelled)) for name, rows in by_size if rows]
    results = [(result.name, result.status, result.detail) for result in checks.results]
    skipped = f" Rows with no usable label: {checks.skipped:,}." if checks.skipped else ""
    return paragraphs(
        "## Labels",
        f"{words.count(checks.rows, 'row')} in {words.count(len(shares), 'class', 'classes')}.{skipped}",
        first_rows(["Class", "Rows", "Share"], shares),
        _section("Checks", table(["Check", "Result", "Detail"], results)),
    )


def training(version: str, evaluation: Evaluation, files: dict[str, str], current: str | None = None) -> str:
    """A training's result. `files` says where each file is, as text: the UI drops a file:// link's target."""
    promotion, model = evaluation.promotion, f"this model ({evaluation.strategy}, {evaluation.learner})"
    verdict, fixed = words.verdict(promotion), evaluation.monotone
    if current and promotion.promoted != (current == version):
        verdict = f"{current} is current now. When {version} was trained"
    elif current and not promotion.promoted:
        verdict += f", so {current} is current"
    return paragraphs(
        f"# {text(evaluation.name)} {text(version)}",
        text(words.headline(evaluation.outcome)),
        f"**{verdict}:** {text(promotion.reason)}",
        opening(files.get(REPORT, "")),
        _section("Warnings", _bullets(evaluation.warnings)),
        _section("Against today's process", switches(evaluation.outcome.incumbent)),
        _section("Result", table(*words.result_table(model, evaluation.outcome))),
        _section("Fixed directions", _bullets([*fixed.directions, words.constraint(fixed)] if fixed else [])),
        by_segment(evaluation.segments),
        _section("Costs", _bullets(evaluation.costs)),
        _section("Cost by strategy", _comparison(evaluation)),
        _section("Weights", _weights(evaluation)),
        _section("Relabelled rows", first_rows(*words.relabel_table(evaluation.relabelled or {}))),
        _section("Recency", text(evaluation.recency)),
        _section("Notes", _bullets(evaluation.notes)),
        _section("Files", first_rows(["File", "Where"], list(files.items()))),
    )


def opening(report: str) -> str:
    """A page from a server may not link to a file, so a local one is given as an address to paste."""
    if not report:
        return ""
    if "://" in report:
        return f"For the full report, download and open {text(report)}"
    address = Path(report).absolute().as_uri()
    return f"For the full report, paste this into the address bar:\n\n```\n{address}\n```"


def switches(found: Incumbent | None) -> str:
    return paragraphs(text(words.switches(found)), first_rows(*words.switch_table(found))) if found else ""


def by_segment(tables: Sequence[SegmentTable]) -> str:
    return paragraphs(
        *(_section(f"By {text(each.column)}", table(*segments.overview(each))) for each in tables)
    )


def _comparison(evaluation: Evaluation) -> str:
    header = ["Strategy", "Learner", "Cost", "Savings", "Saved against the first (95% interval)", "Note"]
    rows = [
        (
            candidate.strategy,
            candidate.learner,
            words.money(candidate.cost),
            words.percent(candidate.savings),
            words.gain(candidate.gain),
            words.remark(candidate),
        )
        for candidate in evaluation.comparison
    ]
    return first_rows(header, rows)


def _weights(evaluation: Evaluation) -> str:
    heaviest = sorted((evaluation.class_weights or {}).items(), key=lambda item: -item[1])
    return paragraphs(
        first_rows(["Class", "Mean row weight"], [(name, words.weight(weight)) for name, weight in heaviest]),
        f"Route to the learner: {text(evaluation.weight_route)}" if evaluation.weight_route else "",
    )


def first_rows(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return paragraphs(table(header, rows[:MOST_ROWS]), _rest(rows)) if rows else ""


def _bullets(lines: Sequence[str]) -> str:
    return paragraphs("\n".join(f"- {text(line)}" for line in lines[:MOST_ROWS]), _rest(lines))


def _rest(items: Sequence[object]) -> str:
    return f"And {len(items) - MOST_ROWS:,} more." if len(items) > MOST_ROWS else ""


def _section(title: str, body: str) -> str:
    return f"## {title}\n\n{body}" if body else ""


def warnings(found: Sequence[str]) -> list[str]:
    return [f"**Warning:** {text(warning)}" for warning in found[:MOST_ROWS]]
