"""The money of all monitored batches: in sentences that name their rows, as a trend and as a table."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from leastcost.metrics.account import Estimate, Money
from leastcost.monitoring.ledger import Ledger, Line
from leastcost.monitoring.result import MonitorResult
from leastcost.report import figures, words
from leastcost.training.evaluation.records import Gain

TREND_KEY = "The dashed line is what the model forecast for the same rows, and a cross marks a breach."


def sentences(result: MonitorResult) -> list[str]:
    return ["".join(part for _, part in headline(result)), *details(result)] if result.money else []


def headline(result: MonitorResult) -> list[words.Phrase]:
    money, estimate = result.money, result.estimate
    if money is None:
        return [("plain", "No decided row has a label and costs yet, so no money can be counted.")]
    labelled = words.count(money.rows, "labelled row")
    if estimate and is_estimated(result):
        return _saved(f"{words.count(estimate.rows, 'row')}, by estimate", estimate, estimate.cost)
    if estimate and money.realised == money.constant_cost:
        cost = f"On {labelled}, the decisions cost {words.money(money.realised)}"
        return [("plain", f"{cost}{_forecast(money)}. What they saved cannot be seen.")]
    return _saved(labelled, money, money.realised)


def details(result: MonitorResult) -> list[str]:
    money, estimate, lines = result.money, result.estimate, []
    if money is None:
        return []
    cost = f"{words.money(money.realised)}{_forecast(money)}"
    if estimate and is_estimated(result):
        share = ""
        if estimate.savings_interval:
            low, high = map(words.percent, estimate.savings_interval)
            share = f", for savings of {words.percent(estimate.savings)} ({low} to {high})"
        lines += [
            f"The doubly robust estimate of their cost is {words.money(estimate.cost)} "
            f"(95% interval {words.span(*estimate.cost_interval)}){share}.",
            f"It rests on {words.count(money.rows, 'labelled row')}, which cost {cost}.",
        ]
    elif not (estimate and money.realised == money.constant_cost):
        share = "" if money.savings is None else f", for savings of {words.percent(money.savings)}"
        lines.append(f"They cost {cost}, and the baseline {words.money(money.constant_cost)}{share}.")
    if estimate:
        unseen = f"{words.count(estimate.no_chance, 'more row')} had no chance of a label"
        remedy = "" if is_estimated(result) else " `explore` would measure them."
        lines.append(
            f"{unseen}, and no figure speaks for them.{remedy}"
            if estimate.no_chance
            else "Every row had some chance of a label."
        )
    return lines


def is_estimated(result: MonitorResult) -> bool:
    """Whether the estimate speaks for more than the labelled rows."""
    money, estimate = result.money, result.estimate
    return bool(money and estimate and (estimate.rows, estimate.cost) != (money.rows, money.realised))


def trend(ledger: Ledger, sizes: Sequence[tuple[int, int]]) -> list[str]:
    """A picture of each size, or none until two batches have money and some was saved or lost."""
    if sum(line.money is not None for line in ledger.lines) < 2 or not any(map(saved_by, ledger.lines)):
        return []
    last = max(number for number, line in enumerate(ledger.lines, 1) if line.money)
    lines = ledger.lines[:last]
    saved = np.array([(saved_by(line) or 0, line.forecast_saved or 0) for line in lines]).cumsum(axis=0)
    foreseen = all(line.forecast_saved is not None for line in lines if line.money)
    breached = [any(finding.breach for finding in line.findings) for line in lines]
    return figures.draw_trend(saved if foreseen else saved[:, :1], breached, sizes)


def batches_table(ledger: Ledger) -> tuple[list[str], list[tuple[str, ...]]]:
    """Newest first."""
    header = ["Batch", "Version", "Rows", "Labelled", "Cost", "Forecast", "Saved", "Savings", "Breaches"]
    rows = []
    for name, line in zip(names(ledger), ledger.lines, strict=True):
        money, figures = line.money, [""] * 4
        if money:
            figures = [*map(words.money, (money.realised, money.expected, saved_by(line)))]
            figures.append(words.percent(money.savings))
        breaches = sum(finding.breach for finding in line.findings)
        rows.append(
            (name, line.version, f"{line.rows:,}", f"{line.labelled:,}", *figures, str(breaches or ""))
        )
    return header, rows[::-1]


def names(ledger: Ledger) -> list[str]:
    """Each batch's number in the trend, and its path without the folders that all share."""
    paths = [line.decisions.split("/") for line in ledger.lines]
    shared = sum(1 for _ in takewhile(lambda same: len(set(same)) == 1, zip(*paths, strict=False)))
    return [f"{number} ({'/'.join(path[shared:] or path[-1:])})" for number, path in enumerate(paths, 1)]


def saved_by(line: Line) -> float | None:
    return line.money.constant_cost - line.money.realised if line.money else None


def _saved(rows: str, money: Money | Estimate, cost: float) -> list[words.Phrase]:
    low, high = money.saved_interval
    saved = Gain(money=money.constant_cost - cost, low=low, high=high)
    rival = f'always choosing "{money.constant_action}"'
    return [("plain", f"On {rows}, the model "), *words.against(saved, rival), ("plain", ".")]


def _forecast(money: Money) -> str:
    return "" if money.expected is None else f", where {words.money(money.expected)} was forecast"
