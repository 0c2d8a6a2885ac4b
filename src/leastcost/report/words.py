"""Figures and results in plain words, the same in the report, the artifacts and the terminal."""

import math
from typing import Literal

from leastcost.training.evaluation.records import (
    Candidate,
    Constraint,
    Coverage,
    Gain,
    HoldoutResult,
    Incumbent,
    Promotion,
)

NO_FIGURE = "n/a"

# Part of a sentence, after the role by which a page may style it.
Phrase = tuple[Literal["plain", "saving", "loss", "interval"], str]


def money(amount: float | None) -> str:
    """An amount with no currency, to about the precision that a reader can use."""
    if amount is None or not math.isfinite(amount):
        return NO_FIGURE
    size = abs(amount)
    if size == 0:
        return "0"
    if size < 1 or size >= 1e15:
        return f"{amount:.3g}"
    return f"{amount:,.0f}" if size >= 100 else f"{amount:.2f}".removesuffix(".00")


def percent(share: float | None) -> str:
    """A share that is never rounded to none or all of the whole."""
    if share is None or not math.isfinite(share):
        return NO_FIGURE
    if share == 0:
        return "0%"
    if abs(share) < 0.01:
        return f"{100 * share:.2g}%"
    if 0.9995 <= share < 1:
        return f"{math.floor(10_000 * share) / 100:g}%"
    return f"{100 * share:,.1f}".removesuffix(".0") + "%"


def weight(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def span(low: float, high: float) -> str:
    return f"{money(low)} to {money(high)}"


def gain(saved: Gain | None) -> str:
    return NO_FIGURE if saved is None else f"{money(saved.money)} ({span(saved.low, saved.high)})"


def headline(outcome: HoldoutResult) -> str:
    """The result in one sentence, and which rows it speaks for."""
    return f"{sentence(headline_phrases(outcome))} {hidden_labels(outcome.coverage)}".strip()


def spoken_for(rows: int, coverage: Coverage | None, noun: str = "row") -> str:
    if coverage is None:
        return count(rows, noun)
    if coverage.labelled == coverage.rows - coverage.no_chance:
        return f"the {count(coverage.labelled, noun)} whose labels were seen"
    return f"{count(coverage.rows - coverage.no_chance, noun)} (estimated)"


def hidden_labels(coverage: Coverage | None) -> str:
    """Which rows the money speaks for."""
    if coverage is None:
        return ""
    none = f"{coverage.no_chance:,} of {coverage.rows:,} rows had no chance of a label"
    if coverage.labelled == coverage.rows - coverage.no_chance:
        return f"{none}, so what is saved on them is unknown and not counted. `explore` would measure it."
    estimate = f"The money is a doubly robust estimate from {count(coverage.labelled, 'label')}."
    return (
        f"{estimate} {none}, and are not counted."
        if coverage.no_chance
        else f"{estimate} Every row had a chance of one."
    )


def headline_phrases(outcome: HoldoutResult) -> list[Phrase]:
    if found := outcome.incumbent:
        rows = spoken_for(outcome.rows, outcome.coverage, "held-out row")
        return [("plain", f"On {rows}, this model "), *against_incumbent(found)]
    return [
        ("plain", f"On {spoken_for(outcome.rows, outcome.coverage, 'held-out row')}, this model "),
        *against(outcome.over_constant, f'always choosing "{outcome.constant_action}"'),
        ("plain", " and "),
        *against(outcome.over_blind, "a cost-blind model"),
        ("plain", "."),
    ]


def against_incumbent(found: Incumbent) -> list[Phrase]:
    share = f". That is {percent(abs(found.savings))} of its cost." if found.savings else "."
    return [*against(found.gain, "today's process"), ("plain", share)]


def switches(found: Incumbent) -> str:
    moved, unmeasured = (sum(getattr(each, key) for each in found.switches) for key in ("rows", "unmeasured"))
    sentence = f"Of the {count(found.rows, 'row')} that today's process decided, {moved:,} would switch."
    unknown = f" For {unmeasured:,} of those no label could tell the outcome, so they add no money."
    return sentence + (unknown if unmeasured else "")


def switch_table(found: Incumbent) -> tuple[list[str], list[tuple[str, ...]]]:
    rows = [(f'"{s.incumbent}" to "{s.model}"', f"{s.rows:,}", money(s.saved)) for s in found.switches]
    return ["Switch", "Rows", "Saved"], list(rows)


def sentence(phrases: list[Phrase]) -> str:
    return "".join(part for _, part in phrases)


def constraint(found: Constraint) -> str:
    return f"With `monotone`, this model {sentence(against(found.gain, 'one without it'))}."


def against(saved: Gain, other: str) -> list[Phrase]:
    """What is saved against `other`, or lost, with its interval."""
    if saved.money > 0:
        return [
            ("saving", f"saves {money(saved.money)}"),
            ("plain", f" against {other} "),
            ("interval", f"(95% interval {span(saved.low, saved.high)})"),
        ]
    if saved.money < 0:
        return [
            ("loss", f"costs {money(-saved.money)} more"),
            ("plain", f" than {other} "),
            ("interval", f"(95% interval {span(-saved.high, -saved.low)})"),
        ]
    return [("plain", f"costs the same as {other}")]


def verdict(promotion: Promotion) -> str:
    return "Promoted" if promotion.promoted else "Not promoted"


def remark(candidate: Candidate) -> str:
    """What became of a strategy in the comparison."""
    return ": ".join(filter(None, ["chosen" if candidate.chosen else "", candidate.note]))


def result_table(model: str, outcome: HoldoutResult) -> tuple[list[str], list[tuple[str, ...]]]:
    deciders = [
        (model, outcome.cost, outcome.savings),
        ("a cost-blind model", outcome.blind_cost, outcome.blind_savings),
        (
            f'always "{outcome.constant_action}"',
            outcome.constant_cost,
            None if outcome.savings is None else 0,
        ),
    ]
    return ["Decided by", "Cost", "Savings"], [(who, money(c), percent(saved)) for who, c, saved in deciders]


def relabel_table(relabelled: dict[str, dict[str, int]]) -> tuple[list[str], list[tuple[str, ...]]]:
    moves = sorted((-rows, name, new) for name, labels in relabelled.items() for new, rows in labels.items())
    return ["Class", "New label", "Rows"], [(name, new, f"{-rows:,}") for rows, name, new in moves if rows]
