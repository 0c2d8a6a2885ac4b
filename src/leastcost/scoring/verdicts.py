"""What is known of some rows between the model and the decisions table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from leastcost.policy.exploration import Choices, Chunk


class Marks(NamedTuple):
    """What a whole batch's plan needs of each row, beside its risks.

    Under `explore`: its revealing action and its draw. Under `capacity_per`: the start of its period, how far
    into that it came, and its key.
    """

    offers: np.ndarray
    draws: np.ndarray
    starts: np.ndarray
    phases: np.ndarray
    keys: np.ndarray


@dataclass(frozen=True)
class Verdicts:
    """For each row: an action code, or -1 and a problem. The numbers are None without probabilities.

    `choices` and `ranks` come once the whole batch is settled.
    """

    actions: np.ndarray
    problems: pa.Array
    probabilities: np.ndarray | None
    risks: np.ndarray | None
    marks: Marks
    choices: Choices | None = None
    ranks: np.ndarray | None = None

    @cached_property
    def expected(self) -> np.ndarray:
        """The risk of each row's action, or NaN."""
        if self.risks is None:
            return np.full(len(self.actions), np.nan)
        taken = self.risks[np.arange(len(self.actions)), self.actions]
        return np.where(self.actions < 0, np.nan, taken)

    @property
    def chunk(self) -> Chunk:
        return Chunk(np.asarray(self.risks), *self.marks[:4])

    def under(self, choices: Choices, ranks: np.ndarray | None) -> Self:
        return replace(self, actions=choices.actions, choices=choices, ranks=ranks)

    def draft(self) -> dict[str, pa.Array]:
        """As columns, for a model with probabilities."""
        matrices = {"p": np.asarray(self.probabilities), "risk": np.asarray(self.risks)}
        columns = {
            f"{kind} {at}": each for kind, matrix in matrices.items() for at, each in enumerate(matrix.T)
        }
        columns |= {"action": self.actions, **self.marks._asdict()}
        return {name: pa.array(each) for name, each in columns.items()} | {"problem": self.problems}

    @classmethod
    def from_draft(cls, table: pa.Table) -> Self:
        p, risks = (
            np.array([table[name].to_numpy() for name in table.column_names if name.startswith(kind)]).T
            for kind in ("p ", "risk ")
        )
        marks = Marks(*(table[name].to_numpy() for name in Marks._fields))
        return cls(
            table["action"].to_numpy(), table["problem"].combine_chunks().cast(pa.string()), p, risks, marks
        )

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        def joined(field: str) -> np.ndarray | None:
            arrays = [getattr(piece, field) for piece in pieces]
            return None if arrays[0] is None else np.concatenate(arrays)

        marks = Marks(*map(np.concatenate, zip(*(piece.marks for piece in pieces), strict=True)))
        problems = pa.concat_arrays([piece.problems for piece in pieces])
        return cls(np.asarray(joined("actions")), problems, joined("probabilities"), joined("risks"), marks)
