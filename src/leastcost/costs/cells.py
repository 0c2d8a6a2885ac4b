"""The cells of a cost table as a user gives them, checked and put in one form."""

import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from leastcost.costs.formula import Formula
from leastcost.costs.names import MAX_CLASSES, class_name, near_misses
from leastcost.errors import ConfigError, listed

Cell = float | Formula

# Intervals sum the squares of totals, which would overflow.
LARGEST_COST = 1e100


def value_of(cell: Cell) -> float | Formula:
    """The cell's number, or the formula if it reads a column."""
    return cell.term if isinstance(cell, Formula) and isinstance(cell.term, float) else cell


def read_constants(constants: Any) -> dict[str, float]:
    """Names and finite numbers."""
    if not isinstance(constants, Mapping) or not all(isinstance(name, str) for name in constants):
        raise ConfigError("constants must map names to numbers, such as {'loss_share': 0.75}.")
    return {name: _number(value, f"The constant {name!r}") for name, value in constants.items()}


def read_square(table: Any) -> tuple[tuple[float, ...], ...]:
    """A square array of finite numbers."""
    try:
        square = np.asarray(table, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        square = np.empty(0)
    if square.ndim != 2 or square.shape[0] != square.shape[1] or len(square) < 2:
        raise ConfigError(
            "Costs must be a mapping of action -> true class -> cost, 'balanced', or a square array of "
            "numbers with a row for each predicted class and a column for each true class."
        )
    _check_size(len(square), "classes")
    if not np.isfinite(square).all():
        raise ConfigError("Every cost must be a finite number. To rule an action out, give it a large cost.")
    _check_magnitude(np.abs(square).max(), "A cost")
    return tuple(map(tuple, square.tolist()))


def read_mapping(table: Mapping[Any, Any], constants: Mapping[str, float]) -> dict[str, dict[str, Cell]]:
    """Action -> class -> cell, with the same classes under every action."""
    _check_size(len(table), "actions")
    cells: dict[str, dict[str, Cell]] = {}
    for key, row in table.items():
        action = str(key) if isinstance(key, str) else class_name(key)
        if action in cells:
            raise ConfigError(f"The costs give the action {action!r} twice. Keep one.")
        cells[action] = _read_row(action, row, constants)
    classes = dict.fromkeys(name for row in cells.values() for name in row)
    for action, row in cells.items():
        if missing := [name for name in classes if name not in row]:
            raise ConfigError(
                f"The action {action!r} has no cost for the class {listed(missing)}."
                f"{near_misses(missing, row)} Give every action a cost for every class, even if it is 0."
            )
    _check_size(len(classes), "classes")
    return cells


def _read_row(action: str, row: Any, constants: Mapping[str, float]) -> dict[str, Cell]:
    if not isinstance(row, Mapping):
        raise ConfigError(
            f"The action {action!r} must map each true class to a cost, as in {{no: 0, yes: 5}}."
        )
    cells: dict[str, Cell] = {}
    for key, cost in row.items():
        name = class_name(key)
        if name in cells:
            raise ConfigError(f"The action {action!r} gives the class {name!r} twice. Keep one.")
        cells[name] = _read_cell(cost, constants, f"The cost of {action!r} when the class is {name!r}")
    return cells


def _read_cell(cost: Any, constants: Mapping[str, float], subject: str) -> Cell:
    if not isinstance(cost, str):
        cell: Cell = _number(cost, subject)
    else:
        try:
            cell = Formula.parse(cost, constants)
        except ConfigError as error:
            raise ConfigError(f"{subject}: {error}") from None
    if isinstance(value := value_of(cell), float):
        _check_magnitude(value, subject)
    return cell


def _check_magnitude(cost: float, subject: str) -> None:
    if abs(cost) > LARGEST_COST:
        raise ConfigError(
            f"{subject} is {cost:g}, and the limit is {LARGEST_COST:g}. To rule an action out, 1e18 will do."
        )


def _number(value: Any, subject: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise ConfigError(f"{subject} must be a number, not {repr(value)[:80]}.")
    with suppress(OverflowError, ValueError):
        if math.isfinite(value):
            return float(value)
    raise ConfigError(f"{subject} is not a finite number. To rule an action out, give it a large cost.")


def _check_size(size: int, kind: str) -> None:
    if not 2 <= size <= MAX_CLASSES:
        raise ConfigError(f"A cost table needs from 2 to {MAX_CLASSES:,} {kind}, and this one has {size:,}.")
