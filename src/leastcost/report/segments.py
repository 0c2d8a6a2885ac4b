"""The segments of one column as tables: one for each measure, or all in brief."""

from collections.abc import Iterator
from typing import NamedTuple

from leastcost.metrics.segments import Interval, Segment, SegmentTable
from leastcost.report.words import NO_FIGURE, money, percent, span

MOST_ACTIONS = 6


class Measure(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def measures(table: SegmentTable) -> Iterator[Measure]:
    """Without those that no segment has a figure for."""
    segments, largest = table.segments, table.segments[:1]
    labelled = [each for each in segments if each.labelled]
    rows = [[each.name, f"{each.rows:,}", f"{each.labelled:,}", _savings(each)] for each in segments]
    yield Measure("Rows, and savings against the baseline", ["Segment", "Rows", "Labelled", "Savings"], rows)
    for action in _actions(table):
        rows = [[s.name, _share(s.actions.get(action)), _ratio(s.ratios.get(action))] for s in segments]
        rows[0][2] = "1"
        yield Measure(f'Decided "{action}"', ["Segment", "Rate", f"Ratio to {largest[0].name}"], rows)
    for name in dict.fromkeys(name for each in labelled for name in each.observed):
        rows = [
            [s.name, percent(s.predicted.get(name)), _share(s.observed.get(name)), _share(s.errors.get(name))]
            for s in labelled
        ]
        header = ["Segment", "Predicted share", "Observed share", "Got a dearer action"]
        yield Measure(f'Class "{name}": calibration and error rate', header, rows)


def overview(table: SegmentTable) -> tuple[list[str], list[list[str]]]:
    actions = _actions(table)
    rows = [
        [s.name, f"{s.rows:,}", *(_share(s.actions.get(action)) for action in actions), _savings(s)]
        for s in table.segments
    ]
    return ["Segment", "Rows", *(f'Decided "{action}"' for action in actions), "Savings"], rows


def _actions(table: SegmentTable) -> list[str]:
    """The most frequent in the largest segment."""
    rates = table.segments[0].actions if table.segments else {}
    return sorted(rates, key=lambda action: -rates[action].value)[:MOST_ACTIONS]


def _share(found: Interval | None) -> str:
    return f"{percent(found.value)} ({percent(found.low)} to {percent(found.high)})" if found else NO_FIGURE


def _savings(segment: Segment) -> str:
    """In money where a share has no meaning."""
    if segment.savings or not (found := segment.saved):
        return _share(segment.savings)
    return f"{money(found.value)} ({span(found.low, found.high)})"


def _ratio(found: Interval | None) -> str:
    return f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f})" if found else NO_FIGURE
