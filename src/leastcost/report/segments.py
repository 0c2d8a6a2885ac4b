"""How segments differ: the largest gaps, and then each column's tables, folded."""

from collections.abc import Iterator, Sequence

from leastcost.metrics.segments import Interval, Segment, SegmentTable
from leastcost.report.blocks import PAGE, Fold, Section, Table
from leastcost.report.words import NO_FIGURE, money, percent, span

MOST_ACTIONS, MOST_GAPS = 6, 5


def section(tables: Sequence[SegmentTable], rows: str) -> Section | None:
    if not (tables := [table for table in tables if table.segments]):
        return None
    gaps = [row for _, row in sorted((gap for table in tables for gap in _gaps(table)), reverse=True)]
    header = ["Column", "Measure", "Higher", "Lower", "Gap, in points"]
    largest = Table(header, gaps[:MOST_GAPS], "The largest gaps", text_columns=4)
    opening = largest if gaps else "No two segments differ by more than their intervals."
    guide = f"How {rows} fare in each segment, with 95% intervals. Small segments are pooled as (other)."
    return Section("segments", "Segments", guide, [opening, *map(_fold, tables)])


def _gaps(table: SegmentTable) -> Iterator[tuple[float, list[str]]]:
    """For each measure, the two segments whose intervals lie furthest apart, unless they overlap."""
    measures: dict[str, dict[str, Interval]] = {}
    for each in table.segments:
        # Of two actions, one rate tells the other.
        rates = list(each.actions.items())[-1 if len(each.actions) == 2 else 0 :]
        found = {f'Rows decided "{action}"': rate for action, rate in rates}
        found |= {f'Class "{name}" given a dearer action': rate for name, rate in each.errors.items()}
        found |= {"Savings against the baseline": each.savings} if each.savings else {}
        for measure, value in found.items():
            measures.setdefault(measure, {})[each.name] = value
    for measure, values in measures.items():
        top, high = max(values.items(), key=lambda item: item[1].low)
        bottom, low = min(values.items(), key=lambda item: item[1].high)
        if high.low > low.high:
            gap = high.value - low.value
            ends = f"{top}: {percent(high.value)}", f"{bottom}: {percent(low.value)}"
            yield gap, [table.column, measure, *ends, f"{100 * gap:,.1f}"]


def _fold(table: SegmentTable) -> Fold:
    largest, labelled = table.segments[0], [each for each in table.segments if each.labelled]
    actions = sorted(largest.actions, key=lambda action: -largest.actions[action].value)[:MOST_ACTIONS]
    decided = [f'Decided "{action}"' for action in actions]
    overview = [
        [s.name, f"{s.rows:,}", f"{s.labelled:,}", *(_share(s.actions.get(a)) for a in actions), _savings(s)]
        for s in table.segments
    ]
    ratios = [[s.name, *(_ratio(s.ratios.get(action)) for action in actions)] for s in table.segments[1:]]
    details = [Table(["Segment", *decided], ratios, f'Each rate as a ratio to that of "{largest.name}"')]
    for name in dict.fromkeys(name for each in labelled for name in each.observed):
        rows = [
            [s.name, percent(s.predicted.get(name)), _share(s.observed.get(name)), _share(s.errors.get(name))]
            for s in labelled
        ]
        header = ["Segment", "Predicted share", "Observed share", "Got a dearer action"]
        details.append(Table(header, rows, f'Class "{name}": calibration and error rate'))
    header = ["Segment", "Rows", "Labelled", *decided, "Savings against the baseline"]
    return Fold(f"By {table.column}", [Table(header, overview), PAGE.only(*details)])


def _share(found: Interval | None) -> str:
    return f"{percent(found.value)} ({percent(found.low)} to {percent(found.high)})" if found else NO_FIGURE


def _savings(segment: Segment) -> str:
    """In money where a share has no meaning."""
    if segment.savings or not (found := segment.saved):
        return _share(segment.savings)
    return f"{money(found.value)} ({span(found.low, found.high)})"


def _ratio(found: Interval | None) -> str:
    return f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f})" if found else NO_FIGURE
