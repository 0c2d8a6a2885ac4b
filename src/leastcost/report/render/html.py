"""A report as one HTML page that needs no network and runs no script. `page.html` has each block's markup."""

import math
import re
from collections.abc import Sequence
from functools import cache, partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from leastcost.report.blocks import PAGE, Report, shown
from leastcost.report.words import parts

LONGEST_NAME = 60


def render(report: Report) -> str:
    blocks = list(shown(report.blocks, PAGE))
    return _templates().get_template("page.html").render(report=report, blocks=blocks)


def bars(values: Sequence[float | None]) -> list[tuple[float, float, float]]:
    """Each bar's start and width, and where zero is, in percent of the track. None has no width."""
    sizes = [value if value is not None and math.isfinite(value) else 0.0 for value in values]
    low, high = min([0.0, *sizes]), max([0.0, *sizes])
    scale = 100 / (high - low) if high > low else 0.0
    return [(scale * (min(size, 0) - low), scale * abs(size), scale * abs(low)) for size in sizes]


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("leastcost.report.render", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "bars": bars,
        "kind": lambda block: type(block).__name__,
        "minus": partial(re.compile(r"(?<![^\s(])-(?=\d)").sub, "−"),
        "parts": parts,
        "short": _short,
    }
    return environment


def _short(name: str) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
