"""Scheduled scoring gives a row that is decided already the decision that is in force."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from leastcost.decision_log.reader import DecisionLog


@dataclass(frozen=True)
class Repeats:
    """`earlier` is as in `Standing`, for some rows of a batch."""

    log: DecisionLog
    earlier: np.ndarray

    def of(self, first_row: int, rows: int) -> "Repeats":
        return Repeats(self.log, self.earlier[first_row : first_row + rows])

    @property
    def rows(self) -> np.ndarray:
        return self.earlier > 0

    def fill(self, decisions: pa.Table) -> pa.Table:
        """A column that the earlier decision lacked is null, as is the rank, which was another batch's."""
        if not (rows := self.rows).any():
            return decisions
        columns = [name for name in decisions.column_names if name != "rank"]
        earlier = self.log.take(self.earlier[rows] - 1, columns)
        both = pa.concat_tables([decisions, earlier], promote_options="default")
        return both.take(np.where(rows, len(rows) + np.cumsum(rows) - 1, np.arange(len(rows))))
