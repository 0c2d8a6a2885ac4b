"""Tables by action and class, cut down to a size that a reader can take in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastcost.costs.names import sort_classes
from leastcost.report.words import count
from leastcost.training.evaluation.records import Evaluation

MOST_NAMES = 8


@dataclass(frozen=True)
class Grid:
    """`cells` is [row][column]. Each has its figure and a shade, from -1 to 1."""

    rows: list[str]
    columns: list[str]
    cells: list[list[tuple[float, float]]]


@dataclass(frozen=True)
class Grids:
    """Rows are actions and columns are classes. If `cut`, the confusion matrices end in a sum of the rest."""

    rows: Grid
    money: Grid
    mean_costs: Grid
    cut: bool


def grids(evaluation: Evaluation) -> Grids:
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
    return Grids(
        # Shaded within each class, or a rare class would never show.
        rows=_grid(down, across, rows, rows.sum(axis=0)),
        money=_grid(down, across, money, np.abs(money).max()),
        mean_costs=_grid(down[: len(actions)], across[: len(classes)], costs, np.abs(costs).max()),
        cut=rows.shape != costs.shape,
    )


def relabel_grid(relabelled: dict[str, dict[str, int]]) -> Grid:
    """Rows by new label and true class. The classes that lost most rows are kept apart."""
    labels = sort_classes({label for moves in relabelled.values() for label in moves})
    rows = np.array([[moves.get(label, 0) for moves in relabelled.values()] for label in labels], dtype=int)
    kept = np.array([moves.get(name, 0) for name, moves in relabelled.items()])
    classes = _leading(rows.sum(axis=0) - kept, rows.sum(axis=0))
    actions = _leading(rows.sum(axis=1), rows.sum(axis=1))
    rows = _gather(rows, actions, classes)
    return _grid(_names(labels, actions), _names(list(relabelled), classes), rows, rows.sum(axis=0))


def _leading(first: np.ndarray, second: np.ndarray) -> list[int]:
    """The positions of the largest by `first`, then by `second`, in their own order."""
    most = MOST_NAMES if len(first) <= MOST_NAMES else MOST_NAMES - 1
    return sorted(np.lexsort((-second, -first))[:most].tolist())


def _names(names: Sequence[str], kept: list[int]) -> list[str]:
    rest = len(names) - len(kept)
    return [names[code] for code in kept] + ([count(rest, "other")] if rest else [])


def _gather(matrix: np.ndarray, rows: list[int], columns: list[int]) -> np.ndarray:
    """The rows and columns given, then one of each that sums any others."""
    return _gather_rows(_gather_rows(matrix, rows).T, columns).T


def _gather_rows(matrix: np.ndarray, kept: list[int]) -> np.ndarray:
    rest = np.delete(matrix, kept, axis=0)
    return np.vstack([matrix[kept], rest.sum(axis=0)]) if len(rest) else matrix[kept]


def _grid(rows: list[str], columns: list[str], figures: np.ndarray, full: np.ndarray | float) -> Grid:
    with np.errstate(invalid="ignore"):
        shades = np.nan_to_num(figures / full)
    cells = [list(zip(*row, strict=True)) for row in zip(figures.tolist(), shades.tolist(), strict=True)]
    return Grid(rows, columns, cells)
