"""Each decided row's segments, found by its id among the kept columns or in the batch's input."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.errors import listed
from leastcost.io.source import Source
from leastcost.metrics.hidden import UNLABELLED
from leastcost.metrics.segments import OTHER, Segments, commonest, spelled
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.findings.labelled import Joined
from leastcost.query.lookup import IdSlice, Lookup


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
        self.sums = {column: Segments() for column in self._sources}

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
            for column, found, names in self._find(rows.keys, ids.holds(rows.keys)):
                self.sums[column] += Segments.of_actions(
                    names, self._batch.costs, rows.actions[found], np.ones(len(names))
                )
        yield
        self._lookups = {}

    def add_labels(self, rows: Joined) -> None:
        usable = (rows.y != UNLABELLED) & np.isfinite(rows.costs).all(axis=(1, 2))
        for column, found, names in self._find(rows.decided.keys, usable):
            decided = rows.decided.take(found)
            facts = np.ones(len(names)), rows.y[found], rows.costs[found], decided.probabilities
            self.sums[column] += Segments.of_labels(names, self._batch.costs, decided.actions, *facts)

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

    def _find(self, keys: np.ndarray, wanted: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        for column, lookup in self._lookups.items():
            codes = lookup.find(keys)[0][:, 0]
            found = wanted & ~np.isnan(codes)
            yield (
                column,
                found,
                np.array([*self._names[column], OTHER], dtype=object)[codes[found].astype(np.intp)],
            )
