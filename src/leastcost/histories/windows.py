"""The aggregates of some entities' events, which are in order of entity and time.

Sums are of whole numbers, so a value does not depend on which other entities or rows are at hand.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from leastcost.columns.times import DAY_SECONDS
from leastcost.features.aggregates import Aggregate

AMOUNT_STEPS = 2**20


def ticks(times: np.ndarray | float, calendar: bool) -> np.ndarray:
    """Dates in whole milliseconds, where "exactly seven days before" does not hang on rounding."""
    return np.rint(np.multiply(times, DAY_SECONDS * 1000)) if calendar else np.asarray(times, np.float64)


class Windows:
    """An event is a row that is `counted`, one that is only `asked` about, or a later state of a row's label.

    It has the class `code`, or NaN, from when that was `known`, `until` it was corrected. Times are `ticks`.
    Complex numbers sort by their real part and then by the other, so one holds an entity and a time.
    """

    def __init__(self, events: dict[str, np.ndarray], maturity: float, classes: Sequence[str]):
        self._events, self._maturity, self._classes = events, maturity, classes
        entity = events["entity"]
        self._at = _pairs(np.cumsum(np.append(False, entity[1:] != entity[:-1])), events["time"])
        self._now, self._rows = self._at[events["asked"]], self._at[events["counted"]]
        self._last = np.searchsorted(self._rows, self._now)
        for name in ("_first", "_sums", "_states", "_held", "_newest"):
            setattr(self, name, cache(getattr(self, name)))

    def of(self, aggregate: Aggregate) -> np.ndarray:
        """A value for each row that is asked about, or NaN."""
        measure: Callable[[float, str], np.ndarray] = getattr(self, aggregate.measure.replace(" ", "_"))
        with np.errstate(invalid="ignore", divide="ignore"):
            values = measure(float(ticks(aggregate.window, aggregate.calendar)), aggregate.subject)
        unit = ticks(1.0, aggregate.calendar) if aggregate.measure.startswith("since") else 1
        return (values / unit).astype(np.float32)

    def rows(self, window: float, _: str) -> np.ndarray:
        return self._last - self._first(window)

    def since_row(self, window: float, _: str) -> np.ndarray:
        before = np.append(self._rows.imag, np.nan)[self._last - 1]
        return np.where(self._last > self._first(window), self._now.imag - before, np.nan)

    def relative(self, window: float, amount: str) -> np.ndarray:
        """About the log of the ratio."""
        sums, known = (each[self._last] - each[self._first(window)] for each in self._sums(amount))
        return (
            np.arcsinh(self._events[f"amount {amount}"][self._events["asked"]]) - sums / known / AMOUNT_STEPS
        )

    def labelled(self, window: float, _: str) -> np.ndarray:
        return self._held(window, "")

    def rate(self, window: float, name: str) -> np.ndarray:
        return self._held(window, name) / self._held(window, "")

    def since_class(self, window: float, name: str) -> np.ndarray:
        age = self._now.imag - self._newest(name)
        return np.where(age < self._maturity + window, age, np.nan)

    def last_class(self, window: float, name: str) -> np.ndarray:
        return np.where(
            np.isnan(self.since_class(window, "")), np.nan, self._newest(name) == self._newest("")
        )

    def _first(self, window: float) -> np.ndarray:
        return np.searchsorted(self._rows, self._now - 1j * window)

    def _sums(self, amount: str) -> list[np.ndarray]:
        values = np.arcsinh(self._events[f"amount {amount}"][self._events["counted"]])
        steps = np.rint(np.where(known := np.isfinite(values), values, 0) * AMOUNT_STEPS)
        return [np.append(0, np.cumsum(each, dtype=np.int64)) for each in (steps, known)]

    def _states(self, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the labels of one class, or of any: their rows, and from when until when they may be seen."""
        code = self._events["code"]
        own = code == self._classes.index(name) if name else code >= 0
        at, known, until = self._at[own], self._events["known"][own], self._events["until"][own]
        start = np.maximum(
            known, at.imag + self._maturity if self._maturity else np.nextafter(at.imag, np.inf)
        )
        return at[start < until], start[start < until], until[start < until]

    def _held(self, window: float, name: str) -> np.ndarray:
        """The labels in the window are those that have entered it, less those that have left it."""
        at, start, until = self._states(name)
        end = np.minimum(until, at.imag + self._maturity + window)
        entered, left = (np.sort(_pairs(at.real, each)[start < end], kind="stable") for each in (start, end))
        return np.searchsorted(entered, self._now, "right") - np.searchsorted(left, self._now, "right")

    def _newest(self, name: str) -> np.ndarray:
        """The time of the newest row that has been known to be of the class, even if that was corrected."""
        at, start, _ = self._states(name)
        order = np.argsort(starts := _pairs(at.real, start), kind="stable")
        newest = np.append(np.maximum.accumulate(at[order]), -1)
        newest = newest[np.searchsorted(starts[order], self._now, "right") - 1]
        return np.where(newest.real == self._now.real, newest.imag, np.nan)


def _pairs(entities: np.ndarray, times: np.ndarray) -> np.ndarray:
    pairs = entities.astype(np.complex128)
    pairs.imag = times
    return pairs
