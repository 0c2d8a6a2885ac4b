"""What is known of some rows between the model and the decisions table."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from leastcost.policy.decisions import UNDECIDED
from leastcost.policy.exploration import Choices, Chunk

# What a draft puts before the names of these columns.
DRAFT = "draft "


@dataclass(frozen=True)
class Verdicts:
    """For each row: an action code, or -1 and a problem. `chunk` is what the policy needs to know of it.

    Without probabilities, those and the risks are NaN. `choices`, `ranks` and the `prices` of slots, by
    action code, come once the whole batch is settled.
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
        risks, periods = (
            np.where(rows[:, None], np.nan, self.risks),
            np.where(rows, np.nan, self.chunk.periods),
        )
        chunk = self.chunk._replace(risks=risks, periods=periods)
        return replace(self, actions=np.where(rows, UNDECIDED, self.actions), chunk=chunk)

    def draft(self) -> dict[str, pa.Array]:
        columns = {"action": self.actions, **dict(zip(Chunk._fields[1:], self.chunk[1:], strict=True))}
        for kind, matrix in (("p", self.probabilities), ("risk", self.risks)):
            columns |= {f"{kind} {at}": each for at, each in enumerate(matrix.T)}
        return {DRAFT + name: pa.array(each) for name, each in columns.items()} | {"problem": self.problems}

    @classmethod
    def from_draft(cls, table: pa.Table) -> Self:
        p, risks = (
            np.array(
                [table[name].to_numpy() for name in table.column_names if name.startswith(DRAFT + kind)]
            ).T
            for kind in ("p ", "risk ")
        )
        actions, *others = (table[DRAFT + name].to_numpy() for name in ("action", *Chunk._fields[1:]))
        return cls(actions, table["problem"].combine_chunks(), p, Chunk(risks, *others))
