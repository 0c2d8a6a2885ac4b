"""Two binned distributions: whether they differ, by how much, and what of the gap is not noise."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, rel_entr

GROUPS = 10
FEWEST_IN_GROUP = 5
# A bin's gap counts as noise up to this many variances.
NOISE = 2


@dataclass(frozen=True)
class Shift:
    """The shares of the reference's `rows[0]` rows and of a batch's `rows[1]` in each bin."""

    before: np.ndarray
    after: np.ndarray
    rows: tuple[float, float]

    def p_value(self) -> float:
        """Of the gap. Coarse bins find a broad change, and single bins and tails a narrow one."""
        shares = np.array([self.before, self.after])
        shares = shares[:, shares.any(axis=0)]
        sets = np.hstack([shares, np.cumsum(shares, axis=1)[:, 1:-2]])
        # Chernoff's bound holds however few rows a bin has.
        narrow = 2 * sets.shape[1] * np.exp(-self._statistics(sets).max() / 2)
        coarse = self._coarse()
        broad = chdtrc(coarse.shape[1] - 1, self._g(coarse).sum().clip(0)) if coarse.shape[1] > 1 else 1
        return float(min(1, 2 * narrow, 2 * broad))

    def moved(self) -> float:
        """The share of rows that would have to change bins: the total variation distance."""
        gaps = np.diff(self._coarse(), axis=0), self.without_noise() - self.before
        return float(max(np.abs(gap).sum() / 2 for gap in gaps))

    def without_noise(self) -> np.ndarray:
        """`after`, with each bin's gap shrunk by its noise, which over many bins would look like drift."""
        gap, statistics = self.after - self.before, self._statistics(np.array([self.before, self.after]))
        kept = gap * (1 - NOISE / np.maximum(statistics, NOISE))
        room = np.where((gap - kept) * kept.sum() < 0, gap - kept, 0)
        return self.before + kept - (room * kept.sum() / room.sum() if room.any() else 0)

    def _coarse(self) -> np.ndarray:
        """[sample, group of neighbouring bins]. The nulls stay apart where there are enough of them."""
        shares = np.array([self.before, self.after])
        pooled = np.average(shares, axis=0, weights=self.rows)
        least = FEWEST_IN_GROUP / min(self.rows)
        starts, held = [0], 0.0
        for at, (share, rest) in enumerate(zip(pooled, np.cumsum(pooled[::-1])[::-1], strict=True)):
            full = held >= 1 / GROUPS or share >= 1 / GROUPS or at == len(pooled) - 1
            if full and min(held, rest) >= least:
                starts, held = [*starts, at], 0.0
            held += share
        return np.add.reduceat(shares, starts, axis=1)

    def _g(self, shares: np.ndarray) -> np.ndarray:
        """Each column's term of the G statistic. Pearson's would be set off by one row in an empty bin."""
        return 2 * np.array(self.rows) @ rel_entr(shares, np.average(shares, axis=0, weights=self.rows))

    def _statistics(self, sets: np.ndarray) -> np.ndarray:
        """G for each set of bins against all the others."""
        sets = sets.clip(0, 1)
        return self._g(sets) + self._g(1 - sets)
