"""How a model follows drift: by a trend feature, by weights that fall with age, by both or by neither."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

# Coarse enough that a model cannot take the luck of the last day for a trend.
PERIODS = 16
# Older rows keep this much, so that a class or a category that only they have is not forgotten.
LEAST_WEIGHT = 1e-4


@dataclass(frozen=True)
class Recency:
    """With `trend`, the learner sees each row's period, and decides new rows as those of the newest.

    With `base_rate`, its probabilities are then moved to the class shares that the newest labels point to.
    If `ordered`, a row's target statistics come from earlier, mature rows. If `blocked`, stopping, pooling
    and calibration are judged on stretches of time, and not on rows drawn at random.
    """

    trend: bool = False
    half_life: float | None = None
    base_rate: bool = False
    ordered: bool = False
    blocked: bool = False

    def periods(self, time: np.ndarray | None) -> np.ndarray | None:
        """0 for the newest period, down toward -1. Each has about as many rows."""
        if not self.trend or time is None:
            return None
        return -np.floor(PERIODS * (1 - rankdata(time, "max") / len(time))) / PERIODS

    def weights(self, time: np.ndarray | None) -> np.ndarray | None:
        if self.half_life is None or time is None:
            return None
        weights = np.maximum(0.5 ** ((time.max() - time) / self.half_life), LEAST_WEIGHT)
        return weights / weights.mean()

    def describe(self, calendar: bool) -> str:
        halving = f"weights that halve every {self.half_life or 0:,.4g}{' days' if calendar else ''}"
        parts = ["the period as a feature"] * self.trend + [halving] * bool(self.half_life)
        return " and ".join(parts) or "none, so old and new rows count alike"
