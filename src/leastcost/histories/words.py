"""What was known of one entity at one row, in sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from leastcost.features.aggregates import Aggregate
from leastcost.histories.events import AMOUNT


def in_words(values: Mapping[Aggregate, float | None], logged: Mapping[str, Any]) -> str:
    """One for its labels, its activity and its amounts, each in the window that stands out most."""
    known = {each: value for each, value in values.items() if value is not None and np.isfinite(value)}
    if not values:
        return ""

    def of(measure: str) -> list[Aggregate]:
        return [each for each in known if each.measure == measure]

    labelled, name, told = (
        {each.window: known[each] for each in of("labelled")},
        next(iter(values)).entity,
        [],
    )
    if rates := [each for each in of("rate") if each.window in labelled]:
        most = max(
            rates,
            key=lambda each: (known[each] * labelled[each.window] / (labelled[each.window] + 2), each.window),
        )
        rows, found = labelled[most.window], round(known[most] * labelled[most.window])
        told.append(
            f"{found:,} of this {name}'s {_rows(rows)} in the last {_span(most, 'known ')} "
            f'{"was" if found == 1 else "were"} "{most.subject}".'
        )
    elif labelled:
        told.append(f"This {name} had no labelled row in the last {_span(of('labelled')[-1], 'known ')}.")
    if of("rows"):
        most = max(of("rows"), key=lambda each: (known[each] / each.window**0.5, each.window))
        told.append(f"This {name} had {_rows(known[most])} in the last {_span(most)}.")
    if of("relative"):
        most = max(of("relative"), key=lambda each: (abs(known[each]), each.window))
        amount = logged[AMOUNT.format(most.subject)]
        usual = float(f"{np.sinh(np.arcsinh(amount) - known[most]):.3g}")
        told.append(
            f"Its {most.subject} is {amount:,.6g}, and this {name}'s mean in the last {_span(most)}, "
            f"taken on a log scale, was about {usual:,.10g}."
        )
    return " ".join(told) or f"Nothing was known of this {name}'s past."


def _rows(count: float) -> str:
    return "1 row" if count == 1 else f"{count:,.0f} rows"


def _span(aggregate: Aggregate, kind: str = "") -> str:
    size, unit = aggregate.window, "day" if aggregate.calendar else "time unit"
    size, unit = (round(24 * size), "hour") if aggregate.calendar and size < 1 else (size, unit)
    return f"{kind}{unit}" if size == 1 else f"{size:g} {kind}{unit}s"
