"""A decided row's own costs, from the probabilities and risks that were recorded for it."""

import numpy as np

from leastcost.costs.table import CostTable
from leastcost.policy.decisions import risks

TOLERANCE = 1e-6
ROUNDING = 1e-15


def as_decided(table: CostTable, values: np.ndarray, p: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """[row, formula]. An input's `values` may have changed, which the risks tell, if there are any."""
    wrong = ~np.isclose(risks(p, table.fill(values)), risk, rtol=TOLERANCE).all(axis=1) & ~np.isnan(p[:, 0])
    return np.where(wrong[:, np.newaxis], _solve(table, p, risk), values) if wrong.any() else values


def _solve(table: CostTable, p: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """[row, formula], as `evaluate` gave them, or NaN where the risks do not tell.

    An action's risk tells a formula's value once the action's other costs are known.
    """
    values, unknown = np.zeros((len(p), len(table.formulas))), table.formula_cells()
    while alone := {own[0]: action for action, own in _by_action(unknown).items() if len(own) == 1}:
        known = risks(p, table.fill(values))
        for place, action in alone.items():
            share = p[:, [k for a, k in unknown.pop(place) if a == action]].sum(axis=1)
            share = np.where(share > 0, share, np.nan)
            value = (risk[:, action] - known[:, action]) / share
            exact = ROUNDING * np.abs(known[:, action]) / share < TOLERANCE * np.maximum(np.abs(value), 1)
            values[:, place] = np.where(exact, value, np.nan)
    values[:, list(unknown)] = np.nan
    return values


def _by_action(cells: dict[int, list[tuple[int, int]]]) -> dict[int, list[int]]:
    places: dict[int, list[int]] = {}
    for place, own in cells.items():
        for action in {action for action, _ in own}:
            places.setdefault(action, []).append(place)
    return places
