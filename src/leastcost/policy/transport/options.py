"""A row's options under capacity: 0 is its best unlimited action, and 1, 2, ... are the limited ones.

Gains and prices are whole numbers of a tiny unit, so that sums are exact and a tie is a tie in every pass.
"""

import math
from dataclasses import dataclass

import numpy as np

from leastcost.policy.decisions import least, tie_level
from leastcost.policy.limits import MAX_LIMITED

# The largest gain is about 2 ** 58 units, which leaves int64 room for sums of gains and prices.
_BITS = 58
# Beside a gain this many bits above the small regrets, those would be lost. The knee lies that many above.
_SPAN_BITS, _KNEE_BITS = 36, 24
_PREFERRED_SHIFT = MAX_LIMITED + 1


@dataclass(frozen=True)
class Choice:
    """What some rows choose at given prices."""

    best: np.ndarray
    """Each row's first best option."""
    free: np.ndarray
    """The action that each row's option 0 stands for."""
    tied: np.ndarray
    """The rows with more than one best option."""
    patterns: np.ndarray
    """For each tied row, one number that says which options tie and which of them sorts last."""


@dataclass(frozen=True)
class Options:
    """The limited actions' codes, and the unit of gains: 2 ** -exponent.

    Regrets past the `knee`, which rule an action out, count by their logarithm. That keeps their order.
    """

    limited: tuple[int, ...]
    exponent: int = 0
    knee: float = math.inf

    @classmethod
    def up_to(cls, limited: tuple[int, ...], largest_gain: float, small_regret: float) -> "Options":
        """Options whose unit is as fine as the largest gain allows."""
        knee = small_regret * 2**_KNEE_BITS if largest_gain > small_regret * 2**_SPAN_BITS else math.inf
        return cls(limited, _BITS - math.frexp(_flattened(np.array(largest_gain), knee))[1], knee)

    def gains(self, risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From risks [action, row]: the risk avoided, [option, row], and each row's unlimited action."""
        # Levelling what `least` calls a tie makes a limit that does not bind change no decision.
        lowest = risks.min(axis=0)
        risks = np.where(risks <= tie_level(lowest), lowest, risks)
        if self.knee < math.inf:
            risks = _flattened(risks - lowest, self.knee)
        unlimited = np.delete(np.arange(len(risks)), self.limited)
        free = risks[unlimited]
        gains = np.zeros((len(self.limited) + 1, risks.shape[1]))
        gains[1:] = free.min(axis=0) - risks[list(self.limited)]
        return gains, unlimited[least(free.T)]

    def whole(self, gains: np.ndarray) -> np.ndarray:
        """Gains in units. A loss of any size is -1, since no price makes it worth taking."""
        units = np.ceil(np.ldexp(np.maximum(gains, 0), self.exponent)).astype(np.int64)
        return units - (gains < 0)

    def money(self, units: int) -> float:
        """Units as money."""
        gain = math.ldexp(units, -self.exponent)
        return gain if gain <= self.knee else self.knee * math.exp(gain / self.knee - 1)

    def choose(self, risks: np.ndarray, prices: tuple[int, ...]) -> Choice:
        """Each row's best options at these prices, from risks [action, row]."""
        gains, free = self.gains(risks)
        net = self.whole(gains) - np.array(prices)[:, np.newaxis]
        is_best = net == net.max(axis=0)
        tied = np.flatnonzero(is_best.sum(axis=0, dtype=np.int8) > 1)
        ties = is_best[:, tied]
        actions = np.vstack([free[tied], *(np.full(len(tied), action) for action in self.limited)])
        preferred = np.where(ties, actions, -1).argmax(axis=0)
        return Choice(first_true(is_best), free, tied, pack(ties) + (preferred << _PREFERRED_SHIFT))


def _flattened(regrets: np.ndarray, knee: float) -> np.ndarray:
    return np.where(regrets > knee, knee * (1 + np.log(np.maximum(regrets / knee, 1))), regrets)


def first_true(flags: np.ndarray) -> np.ndarray:
    """For flags [option, row], each row's first option that is set. Much quicker than `argmax` on axis 0."""
    countdown = np.arange(len(flags), 0, -1, dtype=np.int8)[:, np.newaxis]
    return len(flags) - (flags * countdown).max(axis=0).astype(np.intp)


def pack(flags: np.ndarray) -> np.ndarray:
    """Flags [option, row] as one pattern a row."""
    return (flags * (1 << np.arange(len(flags)))[:, np.newaxis]).sum(axis=0)


def split_pattern(patterns: np.ndarray, options: int) -> tuple[np.ndarray, np.ndarray]:
    """Which options each pattern allows, [pattern, option], and the one that it prefers."""
    return (patterns[:, np.newaxis] >> np.arange(options)) & 1 == 1, patterns >> _PREFERRED_SHIFT
