"""The Markdown of Prefect artifacts."""

import re
from collections.abc import Iterable, Sequence

from leastcost.data.check_report import CheckReport
from leastcost.report import words
from leastcost.training.evaluation.records import Evaluation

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
    return _document(
        "## Labels",
        f"{words.count(checks.rows, 'row')} in {words.count(len(shares), 'class', 'classes')}.{skipped}",
        _first_rows(["Class", "Rows", "Share"], shares),
        _section("Checks", table(["Check", "Result", "Detail"], results)),
    )


def training(version: str, evaluation: Evaluation, files: dict[str, str]) -> str:
    """A training's result. `files` says where each file is, as text: the UI drops a file:// link's target."""
    promotion = evaluation.promotion
    return _document(
        f"# {text(evaluation.name)} {text(version)}",
        text(words.headline(evaluation.outcome)),
        f"**{words.verdict(promotion)}:** {text(promotion.reason)}",
        _section("Warnings", _bullets(evaluation.warnings)),
        _section("Result", _result(evaluation)),
        _section("Costs", _bullets(evaluation.costs)),
        _section("Cost by strategy", _comparison(evaluation)),
        _section("Weights", _weights(evaluation)),
        _section("Relabelled rows", _relabelled(evaluation)),
        _section("Notes", _bullets(evaluation.notes)),
        _section("Files", _first_rows(["File", "Where"], list(files.items()))),
    )


def _result(evaluation: Evaluation) -> str:
    outcome = evaluation.outcome
    deciders = [
        (f"this model ({evaluation.strategy}, {evaluation.learner})", outcome.cost, outcome.savings),
        ("a cost-blind model", outcome.blind_cost, outcome.blind_savings),
        (
            f'always "{outcome.constant_action}"',
            outcome.constant_cost,
            None if outcome.savings is None else 0,
        ),
    ]
    rows = [(name, words.money(cost), words.percent(savings)) for name, cost, savings in deciders]
    return table(["Decided by", "Cost", "Savings"], rows)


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
    return _first_rows(header, rows)


def _weights(evaluation: Evaluation) -> str:
    heaviest = sorted((evaluation.class_weights or {}).items(), key=lambda item: -item[1])
    return _document(
        _first_rows(
            ["Class", "Mean row weight"], [(name, words.weight(weight)) for name, weight in heaviest]
        ),
        f"Route to the learner: {text(evaluation.weight_route)}" if evaluation.weight_route else "",
    )


def _relabelled(evaluation: Evaluation) -> str:
    moves = [
        (name, action, rows)
        for name, actions in (evaluation.relabelled or {}).items()
        for action, rows in actions.items()
        if rows
    ]
    moves.sort(key=lambda move: -move[2])
    return _first_rows(["Class", "New label", "Rows"], [(name, to, f"{rows:,}") for name, to, rows in moves])


def _first_rows(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return _document(table(header, rows[:MOST_ROWS]), _rest(rows)) if rows else ""


def _bullets(lines: Sequence[str]) -> str:
    return _document("\n".join(f"- {text(line)}" for line in lines[:MOST_ROWS]), _rest(lines))


def _rest(items: Sequence[object]) -> str:
    return f"And {len(items) - MOST_ROWS:,} more." if len(items) > MOST_ROWS else ""


def _section(title: str, body: str) -> str:
    return f"## {title}\n\n{body}" if body else ""


def _document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
