"""The sums of a batch's segments, from the values that were logged with its decisions."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pyarrow as pa

from leastcost.costs.table import CostTable
from leastcost.decision_log.schema import SEGMENT
from leastcost.errors import listed
from leastcost.metrics.additive import Additive
from leastcost.metrics.segments import MOST_KEPT, OTHER, Segments, SegmentSums, commonest
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.findings.labelled import Joined, unlimited


class SegmentLabels(Additive, frozen=True):
    """What one batch's labels show of one column's segments. The fields are as in `LabelSums`."""

    weighted: Segments = Segments()
    hidden: Segments = Segments()
    paid: int = 0
    due: int = 0

    @classmethod
    def of(cls, rows: Joined, names: np.ndarray, table: CostTable, limited: Collection[str]) -> Self:
        """`names` has each row's segment, or None where that is unknown."""
        # A hidden row's class cannot be weighed without its costs, so it counts as having had no chance.
        usable = replace(
            rows, costs=np.nan_to_num(rows.costs), recorded=np.where(rows.priced, rows.recorded, np.nan)
        )
        rivals = unlimited(table, limited)

        def sums(kept: np.ndarray) -> Segments:
            return Segments.of(
                names[kept], lambda at: SegmentSums.of_labels(table, *usable.judged(kept[at]), rivals)
            )

        weighted, hidden = sums(np.flatnonzero(rows.paid)), sums(np.flatnonzero(rows.hidden))
        return cls(weighted=weighted, hidden=hidden, paid=rows.paid.sum(), due=np.sum(~rows.hidden))

    @property
    def population(self) -> Segments:
        """Take it once the batch is whole, since its hidden rows count as far as its own labels have come."""
        return self.weighted + self.hidden * (self.paid / max(self.due, 1))


class BatchSegments:
    """`sums` grows with each piece of a batch. It lacks the columns that were not logged."""

    def __init__(self, batch: MonitoredBatch, columns: Sequence[str]):
        self._batch, self._columns = batch, columns
        self._actions: dict[str, Segments] = {}
        self._labels: dict[str, SegmentLabels] = {}
        self._kept: dict[str, list[str]] = {column: [] for column in columns}
        self._missing: set[str] = set()

    @property
    def sums(self) -> dict[str, Segments]:
        return {
            c: each + self._labels.get(c, SegmentLabels()).population for c, each in self._actions.items()
        }

    def names(self, rows: pa.Table) -> dict[str, np.ndarray]:
        """Each row's segment, by column. The commonest values get sums of their own while there is room."""
        names = {}
        for column in self._columns:
            if SEGMENT.format(column) not in rows.column_names or rows[
                SEGMENT.format(column)
            ].null_count == len(rows):
                self._missing.add(column)
                continue
            values, kept = rows[SEGMENT.format(column)].to_pandas(), self._kept[column]
            kept[:] = [*dict.fromkeys(kept + commonest(values.value_counts().to_dict()))][:MOST_KEPT]
            names[column] = values.where(values.isin(kept) | values.isna(), OTHER).to_numpy(
                object, na_value=None
            )
        return names

    def add_actions(self, actions: np.ndarray, names: dict[str, np.ndarray], at: np.ndarray) -> None:
        for column, own in names.items():
            more = Segments.of_actions(own[at], self._batch.costs, actions)
            self._actions[column] = self._actions.get(column, Segments()) + more

    def add_labels(self, rows: Joined, names: dict[str, np.ndarray], at: np.ndarray) -> None:
        for column, own in names.items():
            more = SegmentLabels.of(rows, own[at], self._batch.costs, self._batch.record.summary.capacity)
            self._labels[column] = self._labels.get(column, SegmentLabels()) + more

    def warnings(self) -> list[str]:
        cause = "It was not in the input, or not under `data.segments`, when the batch was scored."
        return [f"The segment {listed(sorted(self._missing))} is unknown for this batch. {cause}"] * bool(
            self._missing
        )
