"""Deciding labelled rows, what that costs, and how sure a difference in cost is."""

from typing import Any

import numpy as np

from leastcost.costs.capacity import assign
from leastcost.costs.decisions import best_constant, least, realised, risks
from leastcost.costs.limits import slots
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.records import Gain

BOOTSTRAPS = 2000
MOST_STAND_INS = 200_000


def decide(data: Dataset, probabilities: np.ndarray) -> np.ndarray:
    return within_capacity(data, risks(probabilities, data.costs))


def within_capacity(data: Dataset, risk: np.ndarray) -> np.ndarray:
    """The cheapest actions, with the rows taken as one batch."""
    if not data.capacity:
        return least(risk)
    real = round(data.sample_weight.sum())
    limits = slots(data.capacity, data.table.actions, real)
    if np.allclose(data.prior_ratio, 1):
        return assign(risk, limits)[0]
    # A row that stands for many takes many slots. A stand-in for the real batch prices each slot.
    size = min(real, MOST_STAND_INS)
    stand_in = np.searchsorted(
        np.cumsum(data.sample_weight), (np.arange(size) + 0.5) * data.sample_weight.sum() / size
    )
    _, prices = assign(risk[stand_in], {action: most * size // real for action, most in limits.items()})
    return least(risk + [prices.get(action, 0) * (1 + 1e-9) for action in range(risk.shape[1])])


def realised_costs(data: Dataset, actions: Any) -> np.ndarray:
    return realised(actions, data.y, data.costs) * data.sample_weight


def baseline(data: Dataset) -> tuple[str, np.ndarray]:
    """The best action that may be taken for every row, and what each row then costs."""
    actions = data.table.actions
    best = best_constant(
        {name: realised_costs(data, i).sum() for i, name in enumerate(actions)}, data.capacity
    )
    return best, realised_costs(data, actions.index(best))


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
