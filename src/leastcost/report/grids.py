"""Tables by action and class, cut down to a size that a reader can take in."""

from collections.abc import Callable, Sequence

import numpy as np

from leastcost.report import words
from leastcost.report.blocks import Table
from leastcost.training.evaluation.records import Evaluation

MOST_NAMES = 8


def grids(evaluation: Evaluation) -> tuple[Table, Table, Table]:
    """Rows, money and mean costs. Where names are left out, the first two end in a sum of the rest."""
    money = np.array(evaluation.diagnostics.confusion_money, dtype=float)
    rows = np.array(evaluation.diagnostics.confusion_rows)
    classes = _leading(np.abs(money).sum(axis=0), rows.sum(axis=0))
    if set(evaluation.actions) == set(evaluation.classes):
        # The same names in the same order keep right answers on the diagonal.
        actions = [evaluation.actions.index(evaluation.classes[code]) for code in classes]
    else:
        actions = _leading(np.abs(money).sum(axis=1), rows.sum(axis=1))

    down, across = _names(evaluation.actions, actions), _names(evaluation.classes, classes)
    rows, money = _gather(rows, actions, classes), _gather(money, actions, classes)
    costs = np.array(evaluation.mean_costs, dtype=float)[np.ix_(actions, classes)]

    def grid(caption: str, figures: np.ndarray, spell: Callable[..., str], full: np.ndarray) -> Table:
        with np.errstate(invalid="ignore"):
            shades = np.nan_to_num(figures / full).tolist()
        cells = [(name, *map(spell, row)) for name, row in zip(down, figures.tolist(), strict=False)]
        header = ["Action", *across[: figures.shape[1]]]
        return Table(header, cells, f"{caption}, by true class", shades=shades)

    return (
        # Shaded within each class, or a rare class would never show, and not in the colour of a cost.
        grid("Rows", rows, "{:,}".format, -rows.sum(axis=0)),
        grid("Money", money, words.money, np.abs(money).max()),
        grid("Average cost of one row", costs, words.money, np.abs(costs).max()),
    )


def _leading(first: np.ndarray, second: np.ndarray) -> list[int]:
    """The positions of the largest by `first`, then by `second`, in their own order."""
    most = MOST_NAMES if len(first) <= MOST_NAMES else MOST_NAMES - 1
    return sorted(np.lexsort((-second, -first))[:most].tolist())


def _names(names: Sequence[str], kept: list[int]) -> list[str]:
    rest = len(names) - len(kept)
    return [names[code] for code in kept] + ([words.count(rest, "other")] if rest else [])


def _gather(matrix: np.ndarray, rows: list[int], columns: list[int]) -> np.ndarray:
    """The rows and columns given, then one of each that sums any others."""
    return _gather_rows(_gather_rows(matrix, rows).T, columns).T


def _gather_rows(matrix: np.ndarray, kept: list[int]) -> np.ndarray:
    rest = np.delete(matrix, kept, axis=0)
    return np.vstack([matrix[kept], rest.sum(axis=0)]) if len(rest) else matrix[kept]
