"""A batch of any size, reduced to the rows that a small change of prices could move.

A row's *slack* for an option is how much worse that option is than its best. Slacks beyond a horizon
are cut down to it, which makes most rows identical, so they are counted and not kept. The reduced
problem's dual is never below the true one and equals it within the horizon. Solving it therefore always
improves the prices, and gives the exact ones if they move less than the horizon.
"""

import numpy as np

from leastcost.policy.transport.options import first_true
from leastcost.policy.transport.prices import lowest_prices

_ALWAYS_KEPT = 1 << 16
_ENDLESS = 1 << 62


def kept_rows(rows: int) -> int:
    """How many rows to hold. A sample of this size misjudges a quantile by fewer rows than this."""
    return max(_ALWAYS_KEPT, int(3 * rows ** (2 / 3)))


class Margins:
    """Gathers one pass over the batch at the given prices."""

    def __init__(self, prices: np.ndarray, rows: int) -> None:
        self._prices = prices
        self._most = kept_rows(rows)
        options = len(prices)
        self._most_distinct = max(self._most // (options * (options - 1)), 1)
        # [option, best option]: each boundary has its own horizon, as one may be crowded and another bare.
        self._horizon = _ENDLESS * (1 - np.eye(options, dtype=np.int64))
        self._far = np.zeros(options, dtype=np.int64)
        self._slacks = [np.empty((options, 0), dtype=np.int64)]
        self._rows = [np.empty(0, dtype=np.int64)]
        self._held = 0

    def add(self, gains: np.ndarray) -> None:
        """Take in rows' gains, [option, row]."""
        net = gains - self._prices[:, np.newaxis]
        slack = net.max(axis=0) - net
        best = first_true(slack == 0)
        near = (slack < self._horizon.take(best, axis=1)).any(axis=0)
        self._far += np.bincount(best[~near], minlength=len(self._far))
        self._slacks.append(slack.compress(near, axis=1))
        self._rows.append(np.ones(np.count_nonzero(near), dtype=np.int64))
        self._held += len(self._rows[-1])
        if self._held > 2 * self._most:
            self._compact()

    def better_prices(self, room: np.ndarray) -> tuple[np.ndarray, bool]:
        """The best prices that this pass can vouch for, and whether they are the exact ones."""
        self._compact()
        slack = np.hstack([*self._slacks, self._horizon[:, self._far > 0]])
        rows = np.hstack([*self._rows, self._far[self._far > 0]])
        change = lowest_prices(-slack, rows, room, floor=-self._prices)
        within = change - change[:, np.newaxis] < np.maximum(self._horizon, 1)
        return self._prices + change, bool(within.all())

    def _compact(self) -> None:
        slack, rows = np.hstack(self._slacks), np.hstack(self._rows)
        # Sorting is the peak of memory, so the pieces go first and the cut is made in place.
        self._slacks, self._rows = [], []
        while True:
            best = first_true(slack == 0)
            self._narrow(slack, best)
            np.minimum(slack, self._horizon.take(best, axis=1), out=slack)
            slack, rows = _distinct(slack, rows)
            if len(rows) <= 1.25 * self._most or self._most_distinct == 1:
                break
            # Few distinct slacks on each boundary can still combine into many distinct rows.
            self._most_distinct //= 2
        self._slacks, self._rows, self._held = [slack], [rows], len(rows)

    def _narrow(self, slack: np.ndarray, best: np.ndarray) -> None:
        """Pull each horizon in until it holds no more than `_most_distinct` distinct slacks."""
        for favourite, horizons in enumerate(self._horizon.T):
            for option, values in enumerate(slack.compress(best == favourite, axis=1)):
                ordered = np.sort(values[values < horizons[option]])
                distinct = ordered[1:][np.diff(ordered) > 0]
                if len(distinct) >= self._most_distinct:
                    horizons[option] = distinct[self._most_distinct - 1]


def _distinct(columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Equal columns merged, with their rows added up."""
    order = np.lexsort(columns)
    columns = columns.take(order, axis=1)
    starts = np.flatnonzero(np.diff(columns, prepend=-1).any(axis=0))
    return columns.take(starts, axis=1), np.add.reduceat(rows[order], starts)
