"""Each decided row's segments, found by its id among the kept columns or in the batch's input."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.costs.table import CostTable
from leastcost.errors import listed
from leastcost.io.source import Source
from leastcost.metrics.additive import Additive
from leastcost.metrics.segments import OTHER, Segments, SegmentSums, commonest, spelled
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.findings.labelled import Joined, unlimited
from leastcost.query.lookup import IdSlice, Lookup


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


class SegmentJoin:
    """`sums` grows with each slice of the ids. It lacks the columns that can no longer be read."""

    def __init__(self, batch: MonitoredBatch, columns: Sequence[str], input: Source | None):
        self._batch, self._sources, self._lookups = (
            batch,
            dict[str, tuple[Source, str]](),
            dict[str, Lookup](),
        )
        tables = [(input, batch.job["id column"]), (Source.open(batch.location), batch.record.id_column)]
        for source, id_column in tables:
            present = source.schema.names if source and id_column in source.schema.names else []
            self._sources |= {
                name: (source, str(id_column)) for name in columns if source and name in present
            }
        self._missing = [name for name in columns if name not in self._sources]
        self._names = {column: self._commonest(column) for column in self._sources}
        self._actions = {column: Segments() for column in self._sources}
        self._labels = {column: SegmentLabels() for column in self._sources}

    @property
    def sums(self) -> dict[str, Segments]:
        return {column: self._actions[column] + each.population for column, each in self._labels.items()}

    def numbers(self) -> int:
        """How many must be held to join all ids at once."""
        return sum(2 * source.rows for source, _ in self._sources.values())

    @contextmanager
    def holding(self, ids: IdSlice) -> Iterator[None]:
        """Counts the actions of these ids. Meanwhile their labels may be added."""
        self._lookups = {
            column: Lookup.read(source, id_column, [column], partial(self._codes, column), ids)
            for column, (source, id_column) in self._sources.items()
        }
        for rows in self._batch.decided(with_ids=True) if self._lookups else ():
            for column, names in self._find(rows.keys):
                self._actions[column] += Segments.of_actions(names, self._batch.costs, rows.actions)
        yield
        self._lookups = {}

    def add_labels(self, rows: Joined) -> None:
        batch = self._batch
        for column, names in self._find(rows.decided.keys):
            self._labels[column] += SegmentLabels.of(rows, names, batch.costs, batch.record.summary.capacity)

    def warnings(self) -> list[str]:
        remedy = (
            "Keep the input, or name it under `decisions.keep`."
            if self._batch.record.id_column
            else "Set `data.id`."
        )
        return (
            [f"The segment {listed(self._missing)} cannot be found for this batch. {remedy}"]
            if self._missing
            else []
        )

    def _commonest(self, column: str) -> pd.Index:
        counts: Counter[str] = Counter()
        for table in self._sources[column][0].batches([column]):
            counts.update(spelled(table[column]))
        return pd.Index(commonest(counts))

    def _codes(self, column: str, table: pa.Table) -> np.ndarray:
        return self._names[column].get_indexer(spelled(table[column])).astype(np.float64)[:, np.newaxis]

    def _find(self, keys: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        for column, lookup in self._lookups.items():
            codes = np.nan_to_num(lookup.find(keys)[0][:, 0], nan=-2).astype(np.intp)
            yield column, np.array([*self._names[column], None, OTHER], dtype=object)[codes]
