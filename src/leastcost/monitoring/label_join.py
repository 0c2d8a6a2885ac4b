"""One pass over the log for the batches that are due: their rows, joined to late labels by id, and summed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np
import pyarrow as pa

from leastcost.columns.schema import kind_of
from leastcost.config import Config
from leastcost.costs.names import near_misses
from leastcost.decision_log.counting import CountedRows, RowsOf
from leastcost.decision_log.schema import ID, TIME, LoggedRows
from leastcost.errors import ConfigError, listed
from leastcost.io.source import Source
from leastcost.metrics.hidden import UNLABELLED, allow_for_overrides
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.findings.labelled import Joined, LabelSums
from leastcost.monitoring.findings.unlabelled import DecisionSums
from leastcost.monitoring.labels import Labels
from leastcost.monitoring.maturity import Maturity
from leastcost.monitoring.segments import BatchSegments
from leastcost.query.lookup import Found
from leastcost.scoring.decider import MOST_CELLS


@dataclass
class BatchSums:
    """They are complete after `add_rows`. `outcomes` is None if no label could be joined to the batch.

    `oldest_young` is the time of the row that matures next.
    """

    batch: MonitoredBatch
    config: Config
    labels: Labels | None
    maturity: Maturity | None
    decided: DecisionSums = field(default_factory=DecisionSums)
    outcomes: LabelSums | None = None
    oldest_young: float | None = None

    def __post_init__(self) -> None:
        batch, self._untimed, self._warnings = self.batch, 0, list[str]()
        self.segments = BatchSegments(batch, self.config.data.segments)
        self.outcomes = LabelSums() if self.labels and batch.record.id_column else None
        try:
            self._exploration = self.config.exploration(batch.costs.actions)
        except ConfigError as error:
            self._exploration, self._warnings = None, [f"No label of this batch counts as hidden. {error}"]
        self._reveals = self._exploration.reveals if self._exploration else range(len(batch.costs.actions))

    def takes_costs_from(self, labels: Source) -> bool:
        """Labels may tell what a row came to. Where they are the input itself, it is as it was decided."""
        columns, input = self.batch.costs.columns, f"{self.batch.record.summary.input}/"
        is_input = self.labels and any(input.startswith(f"{place}/") for place in self.labels.listing.places)
        whole = len(self._reveals) == len(self.batch.costs.actions)
        return bool(columns and whole and not is_input and {*columns} <= {*labels.schema.names})

    def add(self, table: pa.Table, found: Found | None, times: Found | None, has_propensities: bool) -> None:
        costs, summary = self.batch.costs, self.batch.record.summary
        step = max(1, MOST_CELLS // (len(costs.actions) * len(costs.classes)))
        every = LoggedRows.of(table, costs)
        names = self.segments.names(table)
        if times:
            every.times[:] = np.where(np.isnan(every.times), times.values[:, 0], every.times)
        # A repeated decision may name an action that this batch's costs lack.
        known = np.flatnonzero(every.actions >= 0)
        for at in np.split(known, range(step, len(known), step)) if len(known) else ():
            rows = every.take(at)
            self.decided += DecisionSums.of(rows, self.batch)
            self.segments.add_actions(rows.actions, names, at)
            if found and self.outcomes is not None:
                joined, mature = self._join(rows, Found(found.values[at], found.rows[at]), has_propensities)
                self.outcomes += LabelSums.of(joined, costs, summary.capacity, self.batch.rarest)
                self.segments.add_labels(joined, names, at[mature])

    def _join(self, rows: LoggedRows, found: Found, has_propensities: bool) -> tuple[Joined, np.ndarray]:
        """Also which rows are mature."""
        table, (codes, given), labelled = self.batch.costs, found.values.T[:2], found.rows > 0
        recorded = np.where(self._exploration is not None, rows.propensity, np.nan)
        recorded = allow_for_overrides(
            recorded, np.isin(rows.actions, self._reveals) & (recorded < 1), labelled
        )
        recorded = np.where(np.isnan(given), recorded, given)
        theirs = found.values[:, 2:] if found.values.shape[1] > 2 else rows.formulas
        costs = table.fill(np.where(np.isnan(theirs).any(axis=1, keepdims=True), rows.formulas, theirs))
        names = self.labels.names if self.labels else []
        classes = [table.classes.index(name) if name in table.classes else UNLABELLED for name in names]
        y = np.array([*classes, UNLABELLED])[np.nan_to_num(codes, nan=len(names)).astype(np.intp)]
        hidden = ~labelled & ~np.isin(rows.actions, self._reveals) & (recorded != 1)
        mature, agreed = ~self._too_young(rows.times, labelled, hidden), ~np.isnan(codes)
        kinds = {
            "matched": mature & (y != UNLABELLED),
            "missing": ~labelled & ~hidden,
            "hidden": hidden,
            "young": labelled & ~mature,
            "conflicting": mature & labelled & ~agreed,
            "unknown": mature & agreed & (y == UNLABELLED),
            "repeated": found.rows > 1,
        }
        counts = {kind: int(each.sum()) for kind, each in kinds.items()}
        # Labels that list only the rows that have one do not say what chance the others had.
        guided = not (has_propensities and np.isnan(recorded[hidden]).any())
        y, hidden, costs, recorded = (each[mature] for each in (y, hidden, costs, recorded))
        return Joined(rows.take(mature), y, hidden, costs, recorded, guided, counts), mature

    def _too_young(self, times: np.ndarray, labelled: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        if self.maturity is None:
            return np.zeros(len(times), bool)
        self._untimed += int((labelled & np.isnan(times)).sum())
        young = self.maturity.too_young(times)
        if (awaited := young & (labelled | hidden)).any():
            earlier = np.inf if self.oldest_young is None else self.oldest_young
            self.oldest_young = float(times[awaited].min(initial=earlier))
        return young

    def warnings(self) -> list[str]:
        if self.labels is None or self.outcomes is None:
            no_id = "The batch was decided without `data.id`, so no label can be joined to it."
            return [no_id] * bool(self.labels) + self.segments.warnings()
        counts, classes, warnings = self.outcomes.counts, self.batch.costs.classes, [*self._warnings]
        if counts.get("unknown"):
            strangers = sorted(set(self.labels.names) - set(classes))
            warnings.append(
                f"{counts['unknown']:,} rows are left out for a label that is not a class of this version "
                f"({listed(strangers)}).{near_misses(strangers, classes)}"
            )
        if counts.get("conflicting"):
            warnings.append(f"{counts['conflicting']:,} rows are left out for labels that disagree.")
        if self.maturity:
            warnings += self.maturity.explain(counts.get("young", 0), self._untimed)
        if counts.get("missing") and not self.outcomes.labels_found:
            ours = Source.open(self.batch.location).schema.field(self.batch.record.id_column).type
            types = f" Ids are {ours} in the decisions and {self.labels.id_type} in the labels."
            hint = "" if kind_of(ours) == kind_of(self.labels.id_type) else types
            warnings.append(f"No row of this batch has a label yet.{hint}")
        return warnings + self.segments.warnings()


def add_rows(
    sums: Mapping[int, BatchSums], counted: CountedRows, labels: Labels | None, maturity: Maturity | None
) -> None:
    """`sums` are by the number of their batch."""
    rows, source = counted.of(sums), labels.of(counted.log, sums) if labels and sums else None
    # Batches whose costs are read from the labels share a join only if those costs are the same.
    alike: dict[object, list[int]] = {}
    for number, each in sums.items():
        priced = source and each.takes_costs_from(source)
        alike.setdefault(each.batch.costs.formulas if priced else None, []).append(number)
    has_propensities = bool(labels and source and labels.propensity(source))
    for formulas, numbers in alike.items():
        own, costs = replace(rows, batches=frozenset(numbers)), sums[numbers[0]].batch.costs
        found = (
            labels.look_up(source, _ids(own), costs if formulas else None)
            if labels and source
            else repeat(None)
        )
        untimed = maturity and any(table[TIME].null_count for _, table in own.pieces([TIME]))
        times = maturity.look_up(_ids(own)) if maturity and untimed else repeat(None)
        for (number, table), its_labels, its_times in zip(own.pieces(), found, times, strict=False):
            sums[number].add(table, its_labels, its_times, has_propensities)


def _ids(rows: RowsOf) -> Iterator[np.ndarray]:
    return (table[ID].to_numpy() for _, table in rows.pieces([ID]))
