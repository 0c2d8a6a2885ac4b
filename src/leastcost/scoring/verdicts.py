"""What is known of some rows between the model and the decisions table."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from leastcost.policy.chunks import Choices, Chunk
from leastcost.policy.decisions import UNDECIDED

# What a draft puts before the names of these columns.
DRAFT = "draft "


@dataclass(frozen=True)
class Verdicts:
    """For each row: an action code, or -1 and a problem. `chunk` is what the policy needs to know of it.

    `probabilities` are [row, action or 1, class]. Without any, those and the risks are NaN. `choices`,
    `ranks` and the `prices` of slots, by action code, come once the whole batch is settled.
    """

    actions: np.ndarray
    problems: pa.Array
    probabilities: np.ndarray
    chunk: Chunk
    choices: Choices | None = None
    ranks: np.ndarray | None = None
    prices: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def risks(self) -> np.ndarray:
        return self.chunk.risks

    @cached_property
    def expected(self) -> np.ndarray:
        """The risk of each row's action, or NaN."""
        return np.where(self.actions < 0, np.nan, self.risks[np.arange(len(self.actions)), self.actions])

    def without(self, rows: np.ndarray) -> Self:
        """As if those rows could not be decided, so that they take no slots."""
        chunk = self.chunk.without(rows)._replace(periods=np.where(rows, np.nan, self.chunk.periods))
        return replace(self, actions=np.where(rows, UNDECIDED, self.actions), chunk=chunk)

    def draft(self) -> dict[str, pa.Array]:
        columns = {"action": self.actions, **dict(zip(Chunk._fields[2:], self.chunk[2:], strict=True))}
        matrices = {f"p {at}": each for at, each in enumerate(self.probabilities.swapaxes(0, 1))}
        for kind, matrix in (matrices | {"risk": self.risks, "spend": self.chunk.spends}).items():
            columns |= {f"{kind} {at}": each for at, each in enumerate(matrix.T)}
        return {DRAFT + name: pa.array(each) for name, each in columns.items()} | {"problem": self.problems}

    @classmethod
    def from_draft(cls, table: pa.Table) -> Self:
        def matrix(kind: str) -> np.ndarray:
            columns = [table[name].to_numpy() for name in table.column_names if name.startswith(DRAFT + kind)]
            return np.reshape(columns, (len(columns), len(table))).T

        actions, *others = (table[DRAFT + name].to_numpy() for name in ("action", *Chunk._fields[2:]))
        p, classes = matrix("p "), sum(name.startswith(f"{DRAFT}p 0 ") for name in table.column_names)
        chunk = Chunk(matrix("risk "), matrix("spend "), *others)
        return cls(
            actions,
            table["problem"].combine_chunks(),
            p.reshape(len(p), p.shape[1] // classes, classes),
            chunk,
        )
