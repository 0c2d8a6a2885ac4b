"""Whether actions change the outcome, from decisions that were made as if they did not.

If they do, the rows just past a threshold fare otherwise than their forecast, and those just short of it do
not. Drift moves both sides alike. This is a regression discontinuity, on sums that add up over batches.
"""

from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import logit

from leastcost.costs.table import CostTable
from leastcost.metrics.additive import Additive
from leastcost.policy.decisions import shift_priors

# The distance from a threshold is in log odds, and is cut into so many bins on each side.
REACH, BINS = 1.5, 6
MOST_NAMES = 8
# A step counts from this size in log odds, and this many standard errors.
LEAST_STEP, SURE = 0.5, 4.0
# How far drift is expected to change the slope of the log odds.
USUAL_SLOPE = 0.25


class Step(BaseModel, frozen=True):
    """Near the threshold, this share of the rows that got `action` was `expected` in a class, and `found`."""

    action: str
    other: str
    name: str
    expected: float
    found: float
    errors: float

    @property
    def sentence(self) -> str:
        return (
            f"The action {self.action!r} seems to change the outcome: of the rows that only just got it, "
            f"{self.found:.1%} were {self.name!r} where {self.expected:.1%} was forecast, while those that "
            "only "
            f"just got {self.other!r} fared as forecast. Set `data.action`, and `explore` for a control group"
        )


class Steps(Additive, frozen=True):
    """By first action, second action and class: for each bin, the rows, the expected and the found."""

    sums: dict[str, dict[str, dict[str, list[list[float]]]]] = {}

    @classmethod
    def of(
        cls,
        table: CostTable,
        actions: np.ndarray,
        risks: np.ndarray,
        p: np.ndarray,
        costs: np.ndarray,
        y: np.ndarray,
        prior_ratio: np.ndarray | float = 1.0,
    ) -> Self:
        """Of labelled rows. `risks` include the prices of limits, and `prior_ratio` undoes a thinning."""
        if not len(y) or max(len(table.actions), len(table.classes)) > MOST_NAMES:
            return cls()
        each = np.arange(len(y))
        rivals = np.where(np.arange(risks.shape[1]) == actions[:, None], np.inf, risks).argmin(axis=1)
        stakes = (p * np.abs(costs[each % len(costs), rivals] - costs[each % len(costs), actions])).sum(
            axis=1
        )
        with np.errstate(all="ignore"):
            distances = 2 * np.arctanh((risks[each, rivals] - risks[each, actions]) / stakes)
        near, pairs = (distances >= 0) & (distances < REACH), np.sort([actions, rivals], axis=0).T
        bins = (
            BINS + np.where(actions > rivals, 1, -1) * (np.where(near, distances, 0) * BINS / REACH + 1e-9)
        ).astype(int)
        sums, p = dict[str, dict](), shift_priors(p, np.divide(1, prior_ratio))
        for first, second in np.unique(pairs[near], axis=0):
            own = near & (pairs == (first, second)).all(axis=1)
            sums.setdefault(table.actions[first], {})[table.actions[second]] = {
                name: [
                    np.bincount(bins[own], w, 2 * BINS).tolist() for w in (None, p[own, code], y[own] == code)
                ]
                for code, name in enumerate(table.classes)
            }
        return cls(sums=sums)

    def find(self) -> Step | None:
        """The surest one, if any is beyond doubt."""
        found = (
            _step(first, second, name, *np.array(sums))
            for first, others in self.sums.items()
            for second, classes in others.items()
            for name, sums in classes.items()
        )
        return max(
            filter(None, found), key=lambda step: (round(step.errors, 6), -step.expected), default=None
        )


def _step(
    first: str, second: str, name: str, rows: np.ndarray, expected: np.ndarray, found: np.ndarray
) -> Step | None:
    past, shares = np.arange(2 * BINS) >= BINS, [(each + 0.5) / (rows + 1) for each in (expected, found)]
    weights, offsets = rows * shares[1] * (1 - shares[1]), logit(shares[1]) - logit(shares[0])
    if min(weights[past].sum(), weights[~past].sum()) < 1:
        return None
    # A level for each side, and one slope.
    design = np.column_stack([~past, past, (np.arange(2 * BINS) - BINS + 0.5) * REACH / BINS])
    covariance = np.linalg.inv(design.T * weights @ design + np.diag([0, 0, USUAL_SLOPE**-2]))
    fitted = covariance @ (design.T * weights @ offsets)
    # Rows that come in clusters scatter more than chance allows.
    scatter = max(weights @ (offsets - design @ fitted) ** 2 / (2 * BINS - 3), 1)
    size, side = abs(fitted[1] - fitted[0]), int(abs(fitted[1]) > abs(fitted[0]))
    errors = size / np.sqrt(scatter * (covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1]))
    if size < LEAST_STEP or errors < SURE:
        return None
    share, was = (each[past == side].sum() / rows[past == side].sum() for each in (expected, found))
    action, other = (second, first) if side else (first, second)
    return Step(action=action, other=other, name=name, expected=share, found=was, errors=errors)
