"""What a model knows of each entity's past, as columns that are added to every row."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from leastcost.serialization import Serializable

# For each measure, its family and the name of its column. The keys are part of the store format.
MEASURES = {
    "rows": ("activity", "rows in {window}"),
    "since row": ("activity", "time since the last row in {window}"),
    "labelled": ("labels", "labelled rows in {window}"),
    "rate": ("labels", "share of {subject} in {window}"),
    "since class": ("labels", "time since the last {subject} in {window}"),
    "last class": ("labels", "the last label in {window} is {subject}"),
    "relative": ("amounts", "{subject} against its mean in {window}"),
}


@dataclass(frozen=True)
class Aggregate(Serializable):
    """A `measure` of the entity's rows in a `window`, of one class or amount if it has a `subject`.

    The window is in days if `calendar`. One of labels ends where rows are mature.
    """

    entity: str
    measure: str
    window: float
    calendar: bool
    subject: str = ""
    STORED_NAMES = ("entity", "measure", "window", "calendar", "subject")

    @property
    def family(self) -> str:
        return MEASURES[self.measure][0]

    @property
    def span(self) -> str:
        if not self.calendar:
            return f"{self.window:g}"
        return f"{self.window:g}d" if self.window >= 1 else f"{24 * self.window:g}h"

    @property
    def name(self) -> str:
        return f"{self.entity}: {MEASURES[self.measure][1].format(window=self.span, subject=self.subject)}"


@dataclass(frozen=True)
class Histories(Serializable):
    """The rows of training began at `begins`. `pauses` are the longest times in which they had no row, and
    no label of a class that is counted. A past with far longer ones is stale.
    """

    aggregates: tuple[Aggregate, ...]
    maturity: float
    begins: float = 0.0
    pauses: tuple[float, ...] = ()
    STORED_NAMES = ("aggregates", "maturity", "begins", "pauses")

    @cached_property
    def columns(self) -> dict[str, Aggregate]:
        return {each.name: each for each in self.aggregates}

    @property
    def entities(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.entity for each in self.aggregates))

    @property
    def calendar(self) -> bool:
        return self.aggregates[0].calendar

    @property
    def inputs(self) -> tuple[str, ...]:
        """The user's columns that they are made from, but for the time and the label."""
        return (*self.entities, *self.subjects("amounts"))

    @property
    def reach(self) -> float:
        """No older row has a part in any of them."""
        return max(each.window + self.maturity * (each.family == "labels") for each in self.aggregates)

    def subjects(self, family: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(a.subject for a in self.aggregates if a.family == family and a.subject))

    def only(self, columns: Collection[str]) -> Self | None:
        kept = tuple(each for each in self.aggregates if each.name in columns)
        return replace(self, aggregates=kept) if kept else None
