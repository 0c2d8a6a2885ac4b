"""Figures and results in plain words, the same in the report, the artifacts and the terminal."""

import math

from leastcost.training.evaluation import Candidate, Gain, Outcome, Promotion

NO_FIGURE = "n/a"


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


def headline(outcome: Outcome) -> str:
    """The result in one sentence."""
    constant = _against(outcome.over_constant, f'always choosing "{outcome.constant_action}"')
    blind = _against(outcome.over_blind, "a cost-blind model")
    return f"On {count(outcome.rows, 'held-out row')}, this model {constant} and {blind}."


def verdict(promotion: Promotion) -> str:
    return "Promoted" if promotion.promoted else "Not promoted"


def remark(candidate: Candidate) -> str:
    """What became of a strategy in the comparison."""
    return ": ".join(filter(None, ["chosen" if candidate.chosen else "", candidate.note]))


def _against(saved: Gain, other: str) -> str:
    if saved.money > 0:
        return f"saves {money(saved.money)} against {other} (95% interval {span(saved.low, saved.high)})"
    if saved.money < 0:
        return f"costs {money(-saved.money)} more than {other} (95% interval {span(-saved.high, -saved.low)})"
    return f"costs the same as {other}"
