"""Deciding labelled rows, what that costs, and how sure a difference in cost is."""

from collections.abc import Mapping

import numpy as np

from leastcost.costs.capacity import assign, slots
from leastcost.costs.decisions import least, realised, risks
from leastcost.training.evaluation import Gain
from leastcost.training.rows import Rows

Capacity = Mapping[str, int | str] | None

BOOTSTRAPS = 2000
MOST_STAND_INS = 200_000


def decide(rows: Rows, probabilities: np.ndarray, capacity: Capacity = None) -> np.ndarray:
    return within(rows, risks(probabilities, rows.costs), capacity)


def within(rows: Rows, risk: np.ndarray, capacity: Capacity) -> np.ndarray:
    """The cheapest actions, with the rows taken as one batch."""
    if not capacity:
        return least(risk)
    real = round(rows.worth.sum())
    limits = slots(dict(capacity), rows.table.actions, real)
    if np.allclose(rows.ratio, 1):
        return assign(risk, limits)[0]
    # A row that stands for many takes many slots. A stand-in for the real batch prices each slot.
    size = min(real, MOST_STAND_INS)
    stand_in = np.searchsorted(np.cumsum(rows.worth), (np.arange(size) + 0.5) * rows.worth.sum() / size)
    _, prices = assign(risk[stand_in], {action: most * size // real for action, most in limits.items()})
    return least(risk + [prices.get(action, 0) * (1 + 1e-9) for action in range(risk.shape[1])])


def paid(rows: Rows, actions: np.ndarray) -> np.ndarray:
    return realised(actions, rows.y, rows.costs) * rows.worth


def cheapest_constant(rows: Rows, capacity: Capacity = None) -> tuple[int, np.ndarray]:
    """The best action that may be taken for every row, and what each row then costs."""
    options = [code for code, name in enumerate(rows.table.actions) if name not in (capacity or {})]
    totals = np.array([[paid(rows, np.full(len(rows), code)).sum() for code in options]])
    best = options[least(totals)[0]]
    return best, paid(rows, np.full(len(rows), best))


def gain(ours: np.ndarray, theirs: np.ndarray, groups: np.ndarray | None = None, seed: int = 0) -> Gain:
    """A paired bootstrap of the money saved, which draws whole groups where there are any."""
    saved = theirs - ours
    if groups is not None:
        saved = np.bincount(np.unique(groups, return_inverse=True)[1], saved)
    # Amounts within 1% of each other are drawn as one kind, so the time does not grow with the rows.
    mantissa, exponent = np.frexp(saved)
    _, kind, sizes = np.unique(np.ldexp(np.round(mantissa * 128), exponent), False, True, True)
    draws = np.random.default_rng(seed).multinomial(len(saved), sizes / len(saved), BOOTSTRAPS)
    low, high = np.quantile(draws @ (np.bincount(kind, saved) / sizes), [0.025, 0.975])
    return Gain(money=saved.sum(), low=low, high=high)
