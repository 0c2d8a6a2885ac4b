"""A past with a hole in it would read as "no history", so it is refused or named."""

from typing import NamedTuple

import numpy as np

from leastcost.columns.times import describe_time
from leastcost.errors import DataError
from leastcost.histories.events import Events

# A pause is a hole if it is this many times the longest of training, and this share of the shortest window.
LONGER, OF_A_WINDOW = 2, 0.25


class Pause(NamedTuple):
    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start


def usual_pauses(events: Events) -> tuple[float, ...]:
    """`Histories.pauses`, of the rows that training reads."""
    ends = events.last, events.last - events.histories.maturity
    return tuple(
        _longest(events, *each, events.first).length for each in zip(_kinds(events), ends, strict=True)
    )


def holes(events: Events) -> list[str]:
    """Warnings. Where nothing at all is left of the past or of its labels, it refuses."""
    histories, data, found = events.histories, events.config.data, []
    labels = "`data.outcomes`" if data.outcomes else "`data.path`"
    needs = [
        (events.first, "no row", "Add the rows of that time to `data.path`, or score them first."),
        (
            events.last - histories.maturity,
            f"no label {' or '.join(map(repr, histories.subjects('labels')))}",
            f"Bring {labels} up to date or, if labels take that long, raise `data.maturity` and train again.",
        ),
    ]
    start = max(histories.begins, events.first - histories.reach)
    for kind, usual, (end, lack, remedy) in zip(_kinds(events), histories.pauses, needs, strict=True):
        pause = _longest(events, kind, end, start) if kind else Pause(0, 0)
        if pause.length > max(LONGER * usual, _least(events)):
            since, until = (describe_time(each, histories.calendar) for each in pause)
            message = f"The entities' past has {lack} from {since} to {until}, unlike in training. {remedy}"
            if pause == (start, end) and not events.beyond:
                raise DataError(message)
            found.append(message)
    return found


def _kinds(events: Events) -> tuple[str, str]:
    """In SQL: the rows, and the labels that are counted, if any are."""
    codes = [str(events.classes.names.index(name)) for name in events.histories.subjects("labels")]
    return "counted", f"code in ({', '.join(codes)})" if codes else ""


def _least(events: Events) -> float:
    return OF_A_WINDOW * min(each.window for each in events.histories.aggregates)


def _longest(events: Events, kind: str, end: float, start: float) -> Pause:
    within = f"{kind or 'false'} and time between {start!r} and {end!r}"
    step = f"floor(time / {_least(events)!r})"
    query = f"select min(time), max(time) from events where {within} group by {step}"
    found = [each for piece in events.db.rows(query) for each in piece]
    times = np.sort(np.concatenate([[start, max(start, end)], *found]))
    at = int(np.diff(times).argmax())
    return Pause(float(times[at]), float(times[at + 1]))
