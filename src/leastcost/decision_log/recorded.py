"""A decided row's own costs, from the probabilities and risks that were recorded for it."""

import numpy as np

from leastcost.costs.table import CostTable
from leastcost.policy.decisions import risks

TOLERANCE = 1e-6
ROUNDING = 1e-15


def solve_formulas(table: CostTable, p: np.ndarray, risk: np.ndarray) -> np.ndarray:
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


def agree(p: np.ndarray, costs: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """For each row, whether these are the costs that it was decided under."""
    return np.isclose(risks(p, costs), risk, rtol=TOLERANCE).all(axis=1)


def _by_action(cells: dict[int, list[tuple[int, int]]]) -> dict[int, list[int]]:
    places: dict[int, list[int]] = {}
    for place, own in cells.items():
        for action in {action for action, _ in own}:
            places.setdefault(action, []).append(place)
    return places
