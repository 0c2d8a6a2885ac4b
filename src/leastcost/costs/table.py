"""Cost tables: `Costs` as a user writes them, and `CostTable` once the classes are known."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from leastcost.costs.cells import LARGEST_COST, Cell, read_constants, read_mapping, read_square, value_of
from leastcost.costs.formula import Formula
from leastcost.costs.inputs import check_names, read_columns
from leastcost.costs.names import MAX_CLASSES, near_misses, sort_classes
from leastcost.errors import ConfigError, DataError, listed, nearest

if TYPE_CHECKING:
    from leastcost.columns.values import Frame


class Costs:
    """What each action costs under each true class. Negative costs are gains.

    Parameters
    ----------
    table : mapping, square array, "balanced" or None
        A mapping is action -> true class -> a number, or a formula over columns and `constants`.
        An array has rows = predicted and columns = true, in sorted class order.
        A mistake on class k costs n / (K * n_k) under "balanced", and 1 under None.
    constants : mapping of name -> number, optional

    Examples
    --------
    >>> Costs({"approve": {0: 0, 1: "0.75 * amount"}, "decline": {0: 40, 1: 0}}).columns
    ('amount',)
    """

    def __init__(self, table: Any, constants: Mapping[str, float] | None = None) -> None:
        self._constants = read_constants({} if constants is None else constants)
        self._named: CostTable | None = None
        self._unnamed: tuple[tuple[float, ...], ...] | str | None = None
        if isinstance(table, Mapping):
            cells = read_mapping(table, self._constants)
            self._named = CostTable.of(cells, sort_classes(next(iter(cells.values()))))
        elif isinstance(table, str):
            if table != "balanced":
                raise ConfigError(
                    f"Costs must be a table or 'balanced', not {table[:80]!r}.{nearest(table, ['balanced'])}"
                )
            self._unnamed = table
        elif hasattr(table, "columns"):
            raise ConfigError(
                "A frame's row and column names would be ignored. With actions as rows, "
                "pass frame.to_dict('index') as the costs."
            )
        elif table is not None:
            self._unnamed = read_square(table)

    @classmethod
    def of(cls, costs: Any) -> Costs:
        """`costs` itself, or the `Costs` made from it."""
        return costs if isinstance(costs, Costs) else cls(costs)

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The classes that the table names, in order, or None if they come from the data."""
        return self._named.classes if self._named else None

    @property
    def actions(self) -> tuple[str, ...] | None:
        """The actions that the table names, sorted as text, or None if they are the classes."""
        return self._named.actions if self._named else None

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the formulas read."""
        return self._named.columns if self._named else ()

    @property
    def constants(self) -> dict[str, float]:
        """The constants that the formulas use."""
        return dict(self._named.constants) if self._named else {}

    def check_columns(self, available: Collection[str]) -> None:
        """Refuse data that lacks a column of the formulas, or has one named like a constant that they use."""
        if self._named:
            self._named.check_columns(available)

    def resolve(self, classes: Sequence[str], counts: Sequence[float] | np.ndarray) -> CostTable:
        """The table for these classes, which have `counts` rows. A square array is read in their order."""
        if len(classes) > MAX_CLASSES:
            raise DataError(
                f"The label has {len(classes):,} classes and the limit is {MAX_CLASSES:,}. "
                "Is it an id or an amount?"
            )
        if self._named is None:
            rows = zip(classes, self._square(counts).tolist(), strict=True)
            return CostTable.of({name: dict(zip(classes, row, strict=True)) for name, row in rows}, classes)
        named = self._named
        if missing := [name for name in classes if name not in named.classes]:
            raise ConfigError(
                f"The costs lack the class {listed(missing)}: they have {listed(named.classes)}."
                f"{near_misses(missing, named.classes)} Give every action a cost for every class in the data."
            )
        return CostTable.of(named.by_name(), classes)

    def _square(self, counts: Sequence[float] | np.ndarray) -> np.ndarray:
        size = len(counts)
        if self._unnamed is None:
            return 1 - np.eye(size)
        if self._unnamed == "balanced":
            return (1 - np.eye(size)) * balanced(np.asarray(counts, dtype=np.float64))
        if len(self._unnamed) != size:
            raise ConfigError(
                f"The cost array is for {len(self._unnamed)} classes, but the labels have {size}. "
                "Give it a row and a column for each class."
            )
        return np.array(self._unnamed)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Costs) and (self._named, self._unnamed) == (other._named, other._unnamed)

    def __hash__(self) -> int:
        return hash((self._named, self._unnamed))

    def __repr__(self) -> str:
        table = self._named.dump()["costs"] if self._named else self._unnamed
        return f"Costs({table!r}, constants={self._constants!r})" if self._constants else f"Costs({table!r})"


def balanced(counts: np.ndarray) -> np.ndarray:
    """`n / (K · n_k)` for each class. One with no rows counts as if it had one."""
    return counts.sum() / (max(np.count_nonzero(counts), 1) * np.where(counts > 0, counts, 1))


@dataclass(frozen=True, eq=False)
class CostTable:
    """Costs for known classes. Actions are sorted as text, so a tie can go to the last."""

    classes: tuple[str, ...]
    actions: tuple[str, ...]
    cells: tuple[tuple[Cell, ...], ...]

    @classmethod
    def of(cls, cells: Mapping[str, Mapping[str, Cell]], classes: Iterable[str]) -> CostTable:
        """The table that holds these classes' cells, out of action -> class -> cell."""
        classes, actions = tuple(classes), tuple(sorted(cells))
        return cls(classes, actions, tuple(tuple(cells[a][name] for name in classes) for a in actions))

    def by_name(self) -> dict[str, dict[str, Cell]]:
        """Action -> class -> cell."""
        rows = zip(self.actions, self.cells, strict=True)
        return {action: dict(zip(self.classes, row, strict=True)) for action, row in rows}

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that the formulas read, sorted."""
        return tuple(sorted({name for formula in self._formulas.values() for name in formula.columns}))

    @cached_property
    def constants(self) -> dict[str, float]:
        """The constants that the formulas use."""
        return dict(sorted(item for f in self._formulas.values() for item in f.constants.items()))

    def check_columns(self, available: Collection[str]) -> None:
        """Refuse data that lacks a column of the formulas, or has one named like a constant that they use."""
        check_names(self._formulas.values(), available)

    @cached_property
    def formulas(self) -> tuple[Formula, ...]:
        """Each formula once, however many cells have it."""
        return tuple(dict.fromkeys(self._formulas.values()))

    def formula_cells(self) -> dict[int, list[tuple[int, int]]]:
        """For each place in `formulas`, the (action, class) of the cells that have it."""
        cells: dict[Formula, list[tuple[int, int]]] = {formula: [] for formula in self.formulas}
        for cell, formula in self._formulas.items():
            cells[formula].append(cell)
        return dict(enumerate(cells.values()))

    def evaluate(self, frame: Frame) -> np.ndarray:
        """[row, formula], with NaN for a value that is null, or too large to be a cost."""
        columns = read_columns(self.formulas, frame)
        values = np.empty((len(self.formulas), len(frame)))
        for place, formula in enumerate(self.formulas):
            values[place] = formula.evaluate(columns)
        values[np.abs(values) > LARGEST_COST] = np.nan
        return values.T

    def fill(self, values: np.ndarray) -> np.ndarray:
        """Costs as [row, action, class], from what `evaluate` gave."""
        by_formula = dict(zip(self.formulas, values.T, strict=True))
        # Rows run fastest in memory, since everything downstream works on one cell of all rows at a time.
        costs = np.repeat(self._numbers[:, :, np.newaxis], len(values), axis=2)
        for cell, formula in self._formulas.items():
            costs[cell] = by_formula[formula]
        return costs.transpose(2, 0, 1)

    def array(self, frame: Frame | None = None, strict: bool = True) -> np.ndarray:
        """Costs as [row, action, class], with one row if they are the same for all.

        A cost that is null or not finite is an error if `strict`, and otherwise NaN.
        """
        if frame is not None and hasattr(frame, "columns"):
            # Imported here so that reading a config stays quick.
            from leastcost.columns.values import column_names

            self.check_columns(column_names(frame))
        elif self.columns:
            raise DataError(f"The costs read {listed(self.columns)}, so pass a DataFrame with those columns.")
        if frame is None or not self.columns:
            return self._numbers[np.newaxis].copy()

        costs = self.fill(self.evaluate(frame))
        for cell, formula in self._formulas.items():
            if strict and (unknown := np.isnan(costs[:, cell[0], cell[1]])).any():
                raise DataError(
                    f"The cost of {self.actions[cell[0]]!r} when the class is {self.classes[cell[1]]!r}, "
                    f"{formula.text[:80]!r}, is null or not finite in {unknown.sum():,} of {len(frame):,} "
                    f"rows. Fill in or correct {listed(formula.columns)}, or leave those rows out."
                )
        return costs

    def dump(self) -> dict[str, Any]:
        """The table as JSON data."""
        costs = {
            action: {name: cell.text if isinstance(cell, Formula) else cell for name, cell in row.items()}
            for action, row in self.by_name().items()
        }
        return {"classes": list(self.classes), "costs": costs, "constants": dict(self.constants)}

    @classmethod
    def load(cls, dumped: Mapping[str, Any]) -> CostTable:
        """The table that `dump` described. Its formulas pass the allow-list again."""
        constants = read_constants(dumped["constants"])
        cells: dict[str, dict[str, Cell]] = {
            action: {
                name: Formula.parse(cell, constants) if isinstance(cell, str) else float(cell)
                for name, cell in row.items()
            }
            for action, row in dumped["costs"].items()
        }
        return cls.of(cells, dumped["classes"])

    @cached_property
    def _formulas(self) -> dict[tuple[int, int], Formula]:
        cells = (((i, j), cell) for i, row in enumerate(self.cells) for j, cell in enumerate(row))
        return {position: cell for position, cell in cells if isinstance(cell, Formula)}

    @cached_property
    def _numbers(self) -> np.ndarray:
        """[action, class], with NaN where the cost depends on the row."""
        values = [map(value_of, row) for row in self.cells]
        return np.array([[np.nan if isinstance(v, Formula) else v for v in row] for row in values])

    def _meaning(self) -> frozenset[tuple[str, str, Cell]]:
        rows = self.by_name().items()
        return frozenset((action, name, value_of(cell)) for action, row in rows for name, cell in row.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CostTable) and self._meaning() == other._meaning()

    def __hash__(self) -> int:
        return hash(self._meaning())
