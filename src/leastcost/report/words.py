"""Figures and gains in plain words, the same in every report."""

import math
import re
from collections.abc import Iterator

from leastcost.training.evaluation.records import Gain

NO_FIGURE = "n/a"

# A name comes first, so that nothing within its quotes is taken for anything else.
_PARTS = re.compile(
    r"""
    (?<!\w) (?P<name> "[^"]*" | '[^']*' )
    | (?<![^\s(]) `(?P<code> [^`|]+ )` (?![^\s.,:;)'])
    | (?P<saving> saves\ [\d.,e+-]*\d ) | (?P<loss> costs\ [\d.,e+-]+\ more )
    | (?P<interval> \(95%\ interval\ [^()]*\) )
    """,
    re.VERBOSE,
)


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


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def span(low: float, high: float) -> str:
    return f"{money(low)} to {money(high)}"


def always(action: str) -> str:
    return f'always choosing "{action}"'


def against(saved: Gain, other: str) -> str:
    """What is saved against `other`, or lost, with its interval."""
    if saved.money > 0:
        return f"saves {money(saved.money)} against {other} (95% interval {span(saved.low, saved.high)})"
    if saved.money < 0:
        return f"costs {money(-saved.money)} more than {other} (95% interval {span(-saved.high, -saved.low)})"
    return f"costs the same as {other}"


def may_be_chance(saved: Gain, other: str) -> str:
    unclear = saved.money and saved.low <= 0 <= saved.high
    return f"The difference from {other} may be chance." if unclear else ""


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def parts(sentence: str) -> Iterator[tuple[str, str]]:
    """A sentence in parts, each after the role by which it may be styled. Plain text has none."""
    end = 0
    for found in _PARTS.finditer(sentence):
        role, start, end = found.lastgroup or "", end, found.end()
        yield from [("", sentence[start : found.start()]), (role, found[role])]
    yield "", sentence[end:]
