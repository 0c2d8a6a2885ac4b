"""Risks, decisions and savings. `costs` is always [row or 1, action, class], with actions sorted as text.

Probabilities are [row, class], or [row, action, class] where actions change the outcome. `by_action` gives
both the second shape, so that the first is the case in which that axis has length one.
"""

from collections.abc import Collection, Mapping

import numpy as np

UNDECIDED = -1

# Risks this close, relative to their size, differ only by rounding.
_ROUNDING = 1e-12
_FEW_CELLS = 1024


def by_action(p: np.ndarray) -> np.ndarray:
    """Probabilities as [row, action or 1, class]."""
    return p if np.ndim(p) == 3 else np.asarray(p)[:, np.newaxis]


def under(p: np.ndarray, actions: np.ndarray | int | None) -> np.ndarray:
    """[row, class]: each row's probabilities if it gets its action."""
    return p if p.ndim == 2 else p[np.arange(len(p)), actions]


def risks(p: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The expected cost of each action, [row, action]."""
    by_class = np.ascontiguousarray(np.transpose(by_action(p)), dtype=np.float64)
    expected = _expectation(by_class, costs)
    if (costs < 0).any():
        # Where gains cancel losses, what rounding leaves over must not break a tie.
        expected[np.abs(expected) <= _ROUNDING * _expectation(by_class, np.abs(costs))] = 0
    return expected.T


def least(risks: np.ndarray) -> np.ndarray:
    """The action of least risk in each row. A tie goes to the last, and a row with a NaN gets -1."""
    by_action = np.ascontiguousarray(np.transpose(risks))
    level = tie_level(by_action.min(axis=0))
    chosen = np.zeros(len(level), dtype=np.int16)
    for rank, risk in enumerate(by_action, start=1):
        np.maximum(chosen, (risk <= level) * np.int16(rank), out=chosen)
    return np.subtract(chosen, 1, dtype=np.intp)


def next_best(risks: np.ndarray, actions: np.ndarray, limited: Collection[int]) -> np.ndarray:
    """Each row's other action of least risk. One that had no slot for it counts only if no other is left."""
    codes, own = np.arange(risks.shape[1]), risks[np.arange(len(risks)), actions][:, np.newaxis]
    taken = codes == actions[:, np.newaxis]
    closed = taken | (np.isin(codes, list(limited)) & (risks < own))
    return least(np.where(np.where(closed.all(axis=1, keepdims=True), taken, closed), np.inf, risks))


def gains(risks: np.ndarray, actions: np.ndarray, limited: Collection[int]) -> np.ndarray:
    """The expected money that each row's action saves against the next best. NaN for an undecided row."""
    each, rivals = np.arange(len(actions)), next_best(risks, actions, limited)
    return np.where(actions < 0, np.nan, risks[each, rivals] - risks[each, actions])


def tie_level(lowest: np.ndarray) -> np.ndarray:
    """The highest risk that still ties with `lowest`."""
    return lowest + _ROUNDING * np.abs(lowest)


def cheapest_for(class_codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The cheapest action for each row if its class were known to be the one given. -1 stays -1."""
    class_codes = np.asarray(class_codes)
    if len(costs) == 1:
        actions = least(costs[0].T)[class_codes]
    else:
        actions = least(costs[np.arange(len(costs)), :, class_codes])
    return np.where(class_codes < 0, UNDECIDED, actions)


def realised(actions: np.ndarray, y: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """What each row's action cost, given its true class. NaN for an undecided row."""
    rows = 0 if len(costs) == 1 else np.arange(len(costs))
    return np.where(np.asarray(actions) < 0, np.nan, costs[rows, actions, y])


def best_constant(totals: Mapping[str, float], limited: Collection[str] = ()) -> str:
    """The baseline: of the actions with no limit, the one whose total over all rows is least."""
    actions = sorted(set(totals) - set(limited))
    return actions[least(np.array([[totals[action] for action in actions]]))[0]]


def savings(cost: float, baseline: float) -> float | None:
    """The share of the baseline's cost that is saved, or None where gains leave that without meaning."""
    return float(1 - cost / baseline) if baseline > 0 else None


def shift_priors(p: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Probabilities after each class became `ratio` times as common. `ratio` is [class] or [row, class]."""
    shifted = np.multiply(p, ratio, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        return shifted / np.einsum("...c->...", shifted)[..., np.newaxis]


def _expectation(by_class: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """[action, row], from probabilities [class, action or 1, row]."""
    if len(costs) == by_class.shape[1] == 1 and costs.size > _FEW_CELLS:
        return costs[0] @ by_class[:, 0]
    # Unlike a matrix product, this rounds a row the same way wherever it falls in a batch.
    cells = costs.transpose(2, 1, 0)
    expected = cells[0] * by_class[0]
    for cost, share in zip(cells[1:], by_class[1:], strict=True):
        expected += cost * share
    return expected
