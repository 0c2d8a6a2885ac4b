"""The report of `score`."""

import math
from collections.abc import Sequence

from leastcost.errors import listed
from leastcost.report.blocks import ARTIFACT, Blocks, Lines, Place, Report, Section, Table, warnings
from leastcost.report.words import always, count, joined, money, percent
from leastcost.scoring.summary import ScoreResult

MOST_NAMES = 30


def report(result: ScoreResult, faults: Sequence[str] = (), costs: Sequence[str] = ()) -> Report:
    before = f"Decided before: {count(result.decided_before, 'file')}." if result.decided_before else ""
    blocks: Blocks = [
        *(_decisions(result) if result.batches else []),
        Section("costs", "Costs used", "", [Lines(costs)]),
        Section("failed", "Failed", "", [Lines(faults)]),
    ]
    return Report(f"{result.name} {result.version}", joined(_headline(result), before), blocks)


def _headline(result: ScoreResult) -> str:
    if not result.batches:
        return "Nothing new was decided."
    rows = count(result.rows - result.undecided, "row")
    batches = f" in {len(result.batches):,} batches" if len(result.batches) > 1 else ""
    told = f"Version {result.version} decided {rows}{batches}."
    if all(batch.reused for batch in result.batches):
        told = f"Nothing to do: the output already holds version {result.version}'s decisions for {rows}."
    dry = "This is a dry run: the output is written, but it takes no slots and is in force nowhere."
    return joined(told, dry if result.dry_run else "")


def _decisions(result: ScoreResult) -> Blocks:
    lines = [_actions(result), _money(result), *_capacity(result), _exploration(result)]
    lines += [_repeated(result), _undecided(result), _unseen(result)]
    told: Blocks = [Lines([line for line in lines if line]), warnings(result.warnings)]
    first, *others = result.batches
    if not others:
        return [*told, ARTIFACT.only(Place("Input", first.input)), Place("Decisions", first.output)]
    rows = [
        (b.input, b.output, f"{b.rows:,}", f"{b.undecided:,}", money(b.expected_cost)) for b in result.batches
    ]
    table = Table(["Input", "Output", "Rows", "Undecided", "Expected cost"], rows, text_columns=2)
    batches = Section("batches", "Batches", "", [table])
    return [*told, Place("Decisions", result.output), ARTIFACT.only(batches)]


def _actions(result: ScoreResult) -> str:
    taken = sorted(((name, rows) for name, rows in result.actions.items() if rows), key=lambda item: -item[1])
    shares = [f'"{name}" {rows:,} ({percent(rows / result.rows)})' for name, rows in taken[:MOST_NAMES]]
    rest = f" and {len(taken) - MOST_NAMES:,} more" if len(taken) > MOST_NAMES else ""
    return f"Actions: {', '.join(shares)}{rest}." if taken else ""


def _money(result: ScoreResult) -> str:
    if result.expected_cost is None:
        return "This model has no honest probabilities, so there is no expected cost."
    if result.constant_cost is None:
        return ""
    constants = {batch.constant_action for batch in result.batches if batch.constant_action is not None}
    other = always(constants.pop()) if len(constants) == 1 else "one action for each batch"
    saved = result.constant_cost - result.expected_cost
    against = f"which is {money(abs(saved))} {'less' if saved > 0 else 'more'} than"
    against = "the same as" if math.isclose(result.constant_cost, result.expected_cost) else against
    return f"Expected cost: {money(result.expected_cost)}, {against} {other}."


def _capacity(result: ScoreResult) -> list[str]:
    lines, budgets = [], [batch.budget for batch in result.batches if batch.budget]
    if budgets:
        spent, buys = sum(each.spent for each in budgets), max(each.one_more_saves for each in budgets)
        left = (
            ""
            if (last := budgets[-1]).left is None
            else f", and the newest {last.per} has {money(last.left)} left"
        )
        lines.append(
            f"Spent {money(spent)} of a budget of {money(last.limit)} a {last.per}{left}. "
            f"One more unit of money would save {'up to ' if len(budgets) > 1 else ''}{money(buys)}."
        )
    for action in (a for a in result.batches[0].capacity if not (budgets and a in budgets[0].only_limits)):
        limits = [batch.capacity[action] for batch in result.batches]
        taken, newest = result.actions[action], limits[-1]
        slots = (
            f"{taken:,} of {count(sum(limit.slots for limit in limits), 'slot')}"
            if newest.left is None
            else f"{count(taken, 'slot')}, and the newest {newest.per} has {newest.left:,} left"
        )
        price = money(max(limit.one_more_saves for limit in limits))
        lines.append(
            f'"{action}" took {slots}. One more would save {"up to " if len(limits) > 1 else ""}{price}.'
        )
    return lines


def _exploration(result: ScoreResult) -> str:
    each = [(found.rows, found.spent, found.budget) for batch in result.batches if (found := batch.explored)]
    if not each:
        return ""
    rows, spent, budget = map(sum, zip(*each, strict=True))
    aim = f"where `explore` aims at {money(budget)} or less"
    return f"Explored {count(rows, 'row')}, at an expected cost of {money(spent)}, {aim}."


def _repeated(result: ScoreResult) -> str:
    if not (rows := sum(batch.repeated for batch in result.batches)):
        return ""
    return f"{count(rows, 'row')} already had a decision in force, which stays the one that counts."


def _undecided(result: ScoreResult) -> str:
    if not result.undecided:
        return ""
    causes = list(dict.fromkeys(problem for batch in result.batches for problem in batch.problems))
    return f"Undecided: {count(result.undecided, 'row')} ({'; '.join(causes[:3])}). See the `problem` column."


def _unseen(result: ScoreResult) -> str:
    columns = sorted(result.unseen.items(), key=lambda item: -item[1])
    counts = [f"{count(rows, 'row')} in {listed([name])}" for name, rows in columns[:MOST_NAMES]]
    return f"Categories that training did not meet: {', '.join(counts)}." if counts else ""
