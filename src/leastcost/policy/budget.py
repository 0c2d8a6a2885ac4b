"""`budget`: the most that a batch or a period may spend, and what each action spends on a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from leastcost.costs.cells import Cell
from leastcost.costs.table import CostTable
from leastcost.errors import DataError, listed
from leastcost.policy.limits import action_code

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Budget:
    """`table` is a cost table with one class, in which the actions that spend nothing have 0."""

    limit: float
    table: CostTable

    @classmethod
    def of(cls, limit: float, spend: dict[str, Cell], actions: Sequence[str]) -> "Budget":
        named = {actions[action_code(name, actions, "`budget.spend`")]: cell for name, cell in spend.items()}
        return cls(limit, CostTable.of({action: {"": named.get(action, 0.0)} for action in actions}, [""]))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.table.columns

    def spends(self, frame: "pd.DataFrame", decided: np.ndarray | bool = True) -> np.ndarray:
        """[row, action]. It refuses a null or negative one, unless its row is not to be `decided` anyway."""
        spends = np.broadcast_to(
            self.table.array(frame, strict=False)[:, :, 0], (len(frame), len(self.table.actions))
        )
        if (wrong := ~(spends >= 0) & np.reshape(decided, (-1, 1))).any():
            action = int(wrong.any(axis=0).argmax())
            raise DataError(
                f"The spend of {self.table.actions[action]!r} is negative or null in "
                f"{wrong[:, action].sum():,} "
                f"rows, so the budget could not be kept. Correct {listed(self.columns)}, or the formula."
            )
        return np.where(spends >= 0, spends, 0)
