"""Late labels and per-row costs, joined to a batch's decisions by id, within the memory budget."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from leastcost.config import Config
from leastcost.costs.names import MAX_CLASSES, label_counts, near_misses
from leastcost.data.lookup import IdSlice, Lookup, class_codes
from leastcost.data.schema import kind_of
from leastcost.data.source import Source, to_frame
from leastcost.errors import DataError, listed
from leastcost.monitoring.batch import DecidedBatch, DecidedRows
from leastcost.monitoring.maturity import Maturity

UNKNOWN = -1


@dataclass(frozen=True)
class Joined:
    """Decided rows with their true class, and with costs that are NaN where they could not be found."""

    decided: DecidedRows
    y: np.ndarray
    costs: np.ndarray


class Join:
    """`counts`, `warnings` and `oldest_young` are complete once `rows` has been read to its end.

    `oldest_young` is the time of the labelled row that will mature next.
    """

    def __init__(self, batch: DecidedBatch, labels: Source, config: Config, maturity: Maturity | None):
        assert config.data.id is not None
        self._batch, self._labels, self._memory = batch, labels, config.memory
        self._id, self._label = config.data.id, config.data.label
        self._strangers: set[str] = set()
        self._maturity = maturity
        self._untimed = 0
        self.oldest_young: float | None = None
        self.counts: Counter[str] = Counter()
        self.warnings: list[str] = []

    def rows(self) -> Iterator[Joined]:
        table, maturity = self._batch.costs, self._maturity
        width, priced = len(table.formulas), self._find_cost_columns()
        timed = maturity.times_of(self._batch, self._id) if maturity else None
        numbers = 2 * self._labels.rows + (priced[0].rows * (1 + width) if priced else 0)
        numbers += 2 * timed[0].rows if timed else 0
        for ids in IdSlice.enough_for(numbers, self._memory):
            classes = Lookup.read(self._labels, self._id, [self._label], self._class_codes, ids)
            amounts = Lookup.read(*priced, table.columns, self._amounts, ids, width) if priced else None
            times = Lookup.read(*timed, [maturity.column], maturity.read, ids) if maturity and timed else None
            for decided in self._batch.decided(with_ids=True):
                decided, y = self._match(decided.take(ids.holds(decided.keys)), classes, times)
                if table.columns:
                    unknown = np.full((len(y), width), np.nan)
                    costs = table.fill(amounts.find(decided.keys)[0] if amounts else unknown)
                else:
                    costs = table.array()
                yield Joined(decided, y, np.broadcast_to(costs, (len(y), *costs.shape[1:])))
        self._explain_gaps()

    def _match(
        self, decided: DecidedRows, classes: Lookup, times: Lookup | None
    ) -> tuple[DecidedRows, np.ndarray]:
        values, labels = classes.find(decided.keys)
        young = self._too_young(decided.keys, labels > 0, times)
        codes = np.where(young, np.nan, values[:, 0])
        kinds = {
            "matched": codes >= 0,
            "missing": labels == 0,
            "young": young,
            "conflicting": (labels > 1) & np.isnan(codes) & ~young,
            "unknown": codes == UNKNOWN,
            "repeated": labels > 1,
        }
        self.counts.update({kind: int(rows.sum()) for kind, rows in kinds.items()})
        return decided.take(kinds["matched"]), codes[kinds["matched"]].astype(np.intp)

    def _too_young(self, keys: np.ndarray, labelled: np.ndarray, lookup: Lookup | None) -> np.ndarray:
        if self._maturity is None:
            return np.zeros(len(keys), bool)
        times = lookup.find(keys)[0][:, 0] if lookup else np.full(len(keys), np.nan)
        self._untimed += int((labelled & np.isnan(times)).sum())
        young = labelled & self._maturity.too_young(times)
        if young.any():
            earlier = np.inf if self.oldest_young is None else self.oldest_young
            self.oldest_young = float(times[young].min(initial=earlier))
        return young

    def _class_codes(self, table: pa.Table) -> np.ndarray:
        classes, labels = self._batch.costs.classes, table[self._label]
        self._strangers |= {name for name in label_counts(labels) if name is not None} - set(classes)
        if len(self._strangers) > MAX_CLASSES:
            raise DataError(
                f"{self._label!r} in {self._labels.location} has more than {MAX_CLASSES:,} distinct values. "
                "Give a file in which that column holds each row's class."
            )
        codes = class_codes(labels, [*classes, *self._strangers])
        return np.where(codes >= len(classes), UNKNOWN, codes)[:, np.newaxis]

    def _amounts(self, table: pa.Table) -> np.ndarray:
        return self._batch.costs.evaluate(to_frame(table))

    def _find_cost_columns(self) -> tuple[Source, str] | None:
        """A table that has what the cost formulas read, and the name of its id."""
        batch, columns = self._batch, self._batch.costs.columns
        if not columns:
            return None
        if set(columns) <= set(self._labels.schema.names):
            return self._labels, self._id
        remedy = f"Add {listed(columns)} to the labels."
        try:
            source = Source.open(batch.record.summary.input)
            source.require([batch.job["id column"], *columns], "read by the costs")
        except DataError:
            self.warnings.append(f"Costs are unknown: the batch's input can no longer be read. {remedy}")
            return None
        # A partition's stamp changes whenever a late file arrives, and scoring itself guards those files.
        if not batch.record.arrived and source.stamp() not in batch.job["input"]:
            self.warnings.append(f"Costs were read from an input that has changed since scoring. {remedy}")
        return source, batch.job["id column"]

    def _explain_gaps(self) -> None:
        counts, classes = self.counts, self._batch.costs.classes
        if counts["unknown"]:
            strangers = sorted(self._strangers)
            self.warnings.append(
                f"{counts['unknown']:,} rows are left out for a label that is not a class of this version "
                f"({listed(strangers)}).{near_misses(strangers, classes)}"
            )
        if counts["conflicting"]:
            self.warnings.append(f"{counts['conflicting']:,} rows are left out for labels that disagree.")
        if self._maturity:
            self.warnings += self._maturity.explain(counts["young"], self._untimed)
        if counts["missing"] and not any(counts[k] for k in ("matched", "unknown", "conflicting", "young")):
            ours = Source.open(self._batch.location).schema.field(self._batch.record.id_column).type
            theirs = self._labels.schema.field(self._id).type
            types = f" Ids are {ours} in the decisions and {theirs} in the labels."
            hint = "" if kind_of(ours) == kind_of(theirs) else types
            self.warnings.append(f"No row of this batch has a label yet.{hint}")
