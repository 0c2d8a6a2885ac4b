"""A cost table read back in words, so that a transposed or mistyped one is seen at once."""

import numpy as np

from leastcost.costs.cells import Cell, value_of
from leastcost.costs.formula import Formula
from leastcost.costs.table import CostTable
from leastcost.errors import listed
from leastcost.policy.decisions import least

_MOST_WORDED = 12


def describe(table: CostTable, costs: np.ndarray | None = None, break_even: bool = True) -> list[str]:
    """A sentence for each action and, with two classes, the probabilities at which the decision changes.

    Where formulas read columns, pass `costs`, the table's array for some rows, to get a typical break-even.
    There is none where actions change the outcome.
    """
    lines = [_action_sentence(action, row) for action, row in list(table.by_name().items())[:_MOST_WORDED]]
    if len(table.actions) > _MOST_WORDED:
        lines.append(f"There are {len(table.actions) - _MOST_WORDED:,} more actions.")
    if table.constants:
        values = ", ".join(f"{name} is {value:,.10g}" for name, value in table.constants.items())
        lines.append(f"In these costs, {values}.")
    if len(table.classes) != 2 or not break_even:
        return lines
    if not table.columns:
        return [*lines, f"Break-even: {_rule(table, table.array()[0])}."]
    varies = f"The break-even probability depends on {listed(table.columns)}."
    if costs is None or not len(known := _known(costs)):
        return [*lines, varies]
    return [*lines, f"{varies} At the median costs: {_rule(table, np.median(known, axis=0))}."]


def oddities(table: CostTable, costs: np.ndarray) -> list[str]:
    """Warnings about an action that always wins or can never win, over the rows of `costs`."""
    costs = _known(costs)
    if not len(costs) or len(table.classes) < 2:
        return []
    when_certain = np.unique(least(costs.transpose(0, 2, 1).reshape(-1, len(table.actions))))
    always = np.flatnonzero((costs == costs.min(axis=1, keepdims=True)).all(axis=(0, 2)))
    if len(always):
        return [
            f"{table.actions[always[-1]]!r} always wins: no action costs less, whatever the class, "
            "so a model can save nothing. Check the costs and their signs."
        ]
    return [
        f"{action!r} can never win: at any probabilities, another action costs no more. Check its costs."
        for code, action in enumerate(table.actions)
        if code not in when_certain and not _can_win(code, costs)
    ]


def _known(costs: np.ndarray) -> np.ndarray:
    return costs[~np.isnan(costs).any(axis=(1, 2))]


def _action_sentence(action: str, row: dict[str, Cell]) -> str:
    parts = [f"{_amount(cell)} when the class is {name!r}" for name, cell in list(row.items())[:_MOST_WORDED]]
    if len(row) > _MOST_WORDED:
        parts.append(f"has costs for {len(row) - _MOST_WORDED:,} more classes")
    sentence = f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]
    return f"Deciding {action!r} {sentence}."


def _amount(cell: Cell) -> str:
    value = value_of(cell)
    if isinstance(value, Formula):
        return f"costs {value.text}"
    size = f"{abs(value):,.0f}" if 1e5 <= abs(value) < 1e15 else f"{abs(value):,.6g}"
    return f"gains {size}" if value < 0 else f"costs {size}"


def _rule(table: CostTable, costs: np.ndarray) -> str:
    """Which action wins as the second class's probability rises from 0 to 1."""
    (_, first), *changes = lower_envelope(costs)
    if not changes:
        return f"decide {table.actions[first]!r} at any probability"
    steps = ", and ".join(f"{table.actions[action]!r} from {_percent(p)}" for p, action in changes)
    return (
        f"decide {table.actions[first]!r} while the probability of {table.classes[1]!r} "
        f"is below {_percent(changes[0][0])}, and {steps}"
    )


def _percent(p: float) -> str:
    """Three digits, or as many as it takes to tell 99.99% from certainty."""
    digits = 3 + int(-np.log10(1 - p)) if 0.99 < p < 1 else 3
    return f"{100 * p:.{digits}g}%"


def lower_envelope(costs: np.ndarray) -> list[tuple[float, int]]:
    """The lower envelope of the actions' lines: (probability from which it wins, action)."""
    start, slope = costs[:, 0], costs[:, 1] - costs[:, 0]
    codes = range(len(costs))
    winners = [(0.0, min(codes, key=lambda a: (start[a], slope[a], -a)))]
    while True:
        now = winners[-1][1]
        flatter = (a for a in codes if slope[a] < slope[now])
        crossings = [((start[a] - start[now]) / (slope[now] - slope[a]), slope[a], -a) for a in flatter]
        if not crossings or (first := min(crossings))[0] >= 1:
            return winners
        winners.append((first[0], -first[2]))


def _can_win(action: int, costs: np.ndarray) -> bool:
    """Whether some probabilities make this action strictly the cheapest in some row."""
    lead = np.delete(costs, action, axis=1) - costs[:, [action]]
    lead = lead[(lead > 0).any(axis=2).all(axis=1)]
    if not len(lead):
        return False
    if costs.shape[2] == 2:
        at_0, at_1 = lead[..., 0], lead[..., 1]
        with np.errstate(divide="ignore", invalid="ignore"):
            crossing = at_0 / (at_0 - at_1)
        ahead_from = np.where(at_0 > 0, 0, crossing).max(axis=1)
        ahead_until = np.where(at_1 > 0, 1, crossing).min(axis=1)
        return bool((ahead_from < ahead_until).any())
    # A linear program for every row would be slow, so varying costs get the benefit of the doubt.
    if (lead != lead[0]).any():
        return True
    return _best_lead(lead[0] / np.abs(lead[0]).max(axis=1, keepdims=True)) > 1e-9


def _best_lead(lead: np.ndarray) -> float:
    """The most by which an action can beat all its rivals at once, from its lead [rival, class]."""
    from scipy.optimize import linprog

    rivals, classes = lead.shape
    solution = linprog(
        c=[*np.zeros(classes), -1],
        A_ub=np.column_stack([-lead, np.ones(rivals)]),
        b_ub=np.zeros(rivals),
        A_eq=[[*np.ones(classes), 0]],
        b_eq=[1],
        bounds=[*[(0, 1)] * classes, (None, None)],
    )
    return -solution.fun
