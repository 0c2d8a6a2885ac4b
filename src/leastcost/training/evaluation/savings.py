"""Deciding labelled rows, what that costs, and how sure a difference in cost is."""

from typing import Any

import numpy as np

from leastcost.metrics.hidden import doubly_robust, expected_variance
from leastcost.policy.capacity import assign
from leastcost.policy.decisions import best_constant, least, realised, risks
from leastcost.policy.exploration import Choices, Chunk, Exploration, plan_batch
from leastcost.policy.limits import slots
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.records import Gain

BOOTSTRAPS = 2000
MOST_STAND_INS = 200_000


def decide(data: Dataset, probabilities: np.ndarray) -> np.ndarray:
    return within_capacity(data, risks(probabilities, data.costs))


def within_capacity(data: Dataset, risk: np.ndarray) -> np.ndarray:
    """The cheapest actions, with all the rows, or each period's, taken as one batch."""
    actions = least(risk)
    if not data.capacity:
        return actions
    if data.period is not None:
        for rows, batch in data.by_period():
            actions[rows] = within_capacity(batch, risk[rows])
        return actions
    real = round(data.sample_weight.sum())
    limits = slots(data.capacity, data.table.actions, real)
    if all(data.sample_weight @ (actions == action) <= most for action, most in limits.items()):
        return actions
    if np.allclose(data.sample_weight, 1):
        return assign(risk, limits)[0]
    # A row that stands for many takes many slots. A stand-in for the real batch prices each slot.
    size = min(real, MOST_STAND_INS)
    stand_in = np.searchsorted(
        np.cumsum(data.sample_weight), (np.arange(size) + 0.5) * data.sample_weight.sum() / size
    )
    _, prices = assign(risk[stand_in], {action: most * size // real for action, most in limits.items()})
    return least(risk + [prices.get(action, 0) * (1 + 1e-9) for action in range(risk.shape[1])])


def explore(data: Dataset, probabilities: np.ndarray, exploration: Exploration, draws: np.ndarray) -> Choices:
    """As `decide`, with exploration. A sample gets its share of the slots."""
    if data.period is not None:
        choices = Choices.blank(len(data))
        for rows, batch in data.by_period():
            choices.fill(rows, explore(batch, probabilities[rows], exploration, draws[rows]))
        return choices
    real, risk = round(data.sample_weight.sum()), risks(probabilities, data.costs)
    limits = slots(data.capacity, data.table.actions, real)
    limits = {action: most * len(data) // real for action, most in limits.items()}
    chunk = Chunk.of(risk, offers=exploration.offers(risk, data.costs, limits), draws=draws)
    return plan_batch([chunk], limits, exploration).decide(chunk)


def realised_costs(data: Dataset, actions: Any) -> np.ndarray:
    """Where labels were hidden, each row's doubly robust estimate. A row that cannot be judged costs 0."""
    if data.propensity is None or data.forecast is None:
        return realised(actions, data.y, data.costs) * data.sample_weight * data.has_label
    return (_by_class(data, actions) * doubly_robust(data.y, data.forecast, data.propensity)).sum(axis=1)


def money_saved(data: Dataset, ours: Any, theirs: Any, groups: np.ndarray | None, seed: int) -> Gain:
    """By taking our actions in place of theirs."""
    found = gain(realised_costs(data, ours), realised_costs(data, theirs), groups, seed)
    if data.propensity is None or data.forecast is None:
        return found
    variance = expected_variance(
        _by_class(data, theirs) - _by_class(data, ours), data.forecast, data.propensity
    )
    margin = 1.96 * np.sqrt(variance[data.propensity < 1].sum())
    # What the bootstrap saw of the unlikely rows is counted again, which errs toward a wider interval.
    low, high = (np.hypot(end - found.money, margin) for end in (found.low, found.high))
    return Gain(money=found.money, low=found.money - low, high=found.money + high)


def _by_class(data: Dataset, actions: Any) -> np.ndarray:
    """[row, class]: what the actions would cost."""
    return (
        data.costs[0 if len(data.costs) == 1 else np.arange(len(data)), actions] * data.sample_weight[:, None]
    )


def baseline(data: Dataset) -> tuple[str, np.ndarray]:
    """The best action that may be taken for every row, and what each row then costs.

    Of estimated costs the noisiest would often look least, so there the forecast chooses.
    """
    actions, chances = data.table.actions, data.propensity
    totals = [realised_costs(data, code).sum() for code in range(len(actions))]
    if chances is not None and data.forecast is not None and ((chances > 0) & (chances < 1)).any():
        totals = ((data.sample_weight * (chances > 0)) @ risks(data.forecast, data.costs)).tolist()
    best = best_constant(dict(zip(actions, totals, strict=True)), data.capacity)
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
