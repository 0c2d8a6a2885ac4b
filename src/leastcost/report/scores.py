"""A scoring run in plain words, for the terminal and as Markdown for the Prefect UI."""

import math
from collections.abc import Sequence

from leastcost.errors import listed
from leastcost.report.markdown import MOST_ROWS, table, text
from leastcost.report.words import count, money, percent
from leastcost.scoring.summary import ScoreResult


def describe(result: ScoreResult) -> list[str]:
    """One sentence a line."""
    before = f"Decided before: {count(result.decided_before, 'file')}." if result.decided_before else ""
    if not result.batches:
        return [f"Nothing new was decided. {before}".strip()]
    lines = [
        _opening(result),
        _actions(result),
        _money(result),
        *_capacity(result),
        _exploration(result),
        _undecided(result),
        _unseen(result),
        before,
        *(f"Warning: {warning}" for warning in result.warnings),
        f"Decisions: {result.output}",
    ]
    return [line for line in lines if line]


def markdown(result: ScoreResult, faults: list[str], costs: Sequence[str] = ()) -> str:
    blocks = [f"# {text(result.name)} {text(result.version)}", *map(text, describe(result))]
    if len(result.batches) > 1:
        rows = [
            (batch.input, f"{batch.rows:,}", f"{batch.undecided:,}", money(batch.expected_cost))
            for batch in result.batches[:MOST_ROWS]
        ]
        blocks += [_heading("Batches", len(result.batches))]
        blocks += [table(["Input", "Rows", "Undecided", "Expected cost"], rows)]
    if costs:
        blocks += ["## Costs used", "\n".join(f"- {text(line)}" for line in costs)]
    if faults:
        blocks += [_heading("Failed", len(faults))]
        blocks += ["\n".join(f"- {text(fault)}" for fault in faults[:MOST_ROWS])]
    return "\n\n".join(blocks)


def _heading(title: str, items: int) -> str:
    return f"## {title}" + (f" (the first {MOST_ROWS} of {items:,})" if items > MOST_ROWS else "")


def _opening(result: ScoreResult) -> str:
    rows = count(result.rows - result.undecided, "row")
    if all(batch.reused for batch in result.batches):
        return f"Nothing to do: the output already holds version {result.version}'s decisions for {rows}."
    batches = f" in {len(result.batches):,} batches" if len(result.batches) > 1 else ""
    return f"Version {result.version} decided {rows}{batches}."


def _actions(result: ScoreResult) -> str:
    taken = sorted(((name, rows) for name, rows in result.actions.items() if rows), key=lambda item: -item[1])
    shares = [f"{name} {rows:,} ({percent(rows / result.rows)})" for name, rows in taken[:MOST_ROWS]]
    rest = f" and {len(taken) - MOST_ROWS:,} more" if len(taken) > MOST_ROWS else ""
    return f"Actions: {', '.join(shares)}{rest}." if taken else ""


def _money(result: ScoreResult) -> str:
    if result.expected_cost is None:
        return "This model has no honest probabilities, so there is no expected cost."
    if result.constant_cost is None:
        return ""
    constants = {batch.constant_action for batch in result.batches} - {None}
    other = f'always choosing "{constants.pop()}"' if len(constants) == 1 else "one action for each batch"
    saved = result.constant_cost - result.expected_cost
    against = f"which is {money(abs(saved))} {'less' if saved > 0 else 'more'} than"
    against = "the same as" if math.isclose(result.constant_cost, result.expected_cost) else against
    return f"Expected cost: {money(result.expected_cost)}, {against} {other}."


def _capacity(result: ScoreResult) -> list[str]:
    lines = []
    for action in result.batches[0].capacity:
        limits = [batch.capacity[action] for batch in result.batches]
        slots = count(sum(limit.slots for limit in limits), "slot")
        price = money(max(limit.one_more_saves for limit in limits))
        lines.append(
            f'"{action}" took {result.actions[action]:,} of {slots}. '
            f"One more would save {'up to ' if len(limits) > 1 else ''}{price}."
        )
    return lines


def _exploration(result: ScoreResult) -> str:
    each = [(found.rows, found.spent, found.budget) for batch in result.batches if (found := batch.explored)]
    if not each:
        return ""
    rows, spent, budget = map(sum, zip(*each, strict=True))
    return f"Explored {count(rows, 'row')}, for an expected {money(spent)} of a budget of {money(budget)}."


def _undecided(result: ScoreResult) -> str:
    if not result.undecided:
        return ""
    causes = list(dict.fromkeys(problem for batch in result.batches for problem in batch.problems))
    return f"Undecided: {count(result.undecided, 'row')} ({'; '.join(causes[:3])}). See the `problem` column."


def _unseen(result: ScoreResult) -> str:
    columns = sorted(result.unseen.items(), key=lambda item: -item[1])
    counts = [f"{count(rows, 'row')} in {listed([name])}" for name, rows in columns[:MOST_ROWS]]
    return f"Categories that training did not meet: {', '.join(counts)}." if counts else ""
