"""Late labels, times and per-row costs, joined to a batch's decisions by id."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import numpy as np
import pyarrow as pa

from leastcost.columns.schema import kind_of
from leastcost.columns.values import to_frame
from leastcost.config import Config
from leastcost.costs.names import near_misses
from leastcost.decision_log.recorded import agree, solve_formulas
from leastcost.errors import ConfigError, DataError, listed
from leastcost.io.source import Source
from leastcost.metrics.hidden import UNLABELLED, allow_for_overrides
from leastcost.monitoring.batch import DecidedRows, MonitoredBatch
from leastcost.monitoring.findings.forecasts import rarest
from leastcost.monitoring.findings.labelled import Joined, LabelSums
from leastcost.monitoring.labels import Labels
from leastcost.monitoring.maturity import Inputs, Maturity
from leastcost.monitoring.segments import SegmentJoin
from leastcost.query.lookup import IdSlice, Lookup


class Join:
    """Its fields are complete after `join_all`. `oldest_young` is the time of the row that matures next."""

    def __init__(
        self, batch: MonitoredBatch, labels: Labels, config: Config, maturity: Maturity | None, inputs: Inputs
    ):
        self._batch, self._labels, self._maturity, self._inputs = batch, labels, maturity, inputs
        self._input = batch.input_under(config)
        self._warnings: list[str] = []
        try:
            exploration = config.exploration(batch.costs.actions)
        except ConfigError as error:
            exploration, self._warnings = None, [f"No label of this batch counts as hidden. {error}"]
        self._reveals = exploration.reveals if exploration else range(len(batch.costs.actions))
        self._hides = exploration is not None
        self._untimed = 0
        self._cost_warnings: list[str] = []
        self._costs_in_doubt = False
        self.outcomes = LabelSums()
        self.oldest_young: float | None = None

    def numbers(self) -> int:
        """How many must be held to join all ids at once."""
        priced, timed = self._cost_source(), self._time_source()
        numbers = self._labels.source.rows * (4 if self._labels.propensity else 2)
        numbers += priced[0].rows * (1 + len(self._batch.costs.formulas)) if priced else 0
        return numbers + (2 * timed[0].rows if timed else 0)

    def add(self, ids: IdSlice, segments: SegmentJoin | None) -> None:
        batch = self._batch
        for rows in self._rows(ids):
            self.outcomes += LabelSums.of(rows, batch.costs, batch.record.summary.capacity, rarest(batch))
            if segments:
                segments.add_labels(rows)

    def _rows(self, ids: IdSlice) -> Iterator[Joined]:
        labels, table, maturity = self._labels, self._batch.costs, self._maturity
        classes, chances, amounts, times = labels.classes(ids), labels.propensities(ids), None, None
        width = len(table.formulas)
        if priced := self._cost_source():
            amounts = labels.look_up(
                "costs", priced, table.columns, self._amounts, ids, width, table.formulas
            )
        if maturity and (timed := self._time_source()):
            times = labels.look_up("times", timed, [maturity.column], maturity.read, ids)
        for decided in self._batch.decided(with_ids=True):
            decided = decided.take(ids.holds(decided.keys))
            keys, recorded = decided.keys, np.where(self._hides, decided.propensity, np.nan)
            explored = np.isin(decided.actions, self._reveals) & (recorded < 1)
            recorded = allow_for_overrides(recorded, explored, classes.find(keys)[1] > 0)
            if chances:
                given = chances.find(keys)[0][:, 0]
                recorded = np.where(np.isnan(given), recorded, given)
            if table.columns:
                values = amounts.find(keys)[0] if amounts else np.full((len(keys), width), np.nan)
                costs = self._costs(decided, values, given=bool(priced and priced[0] is labels.source))
            else:
                costs = np.broadcast_to(table.array(), (len(keys), len(table.actions), len(table.classes)))
            yield self._match(decided, classes, times, costs, recorded, bool(chances))

    def _costs(self, decided: DecidedRows, values: np.ndarray, given: bool) -> np.ndarray:
        """The labels' `values` are taken as `given`. An input's may have changed, which the risks tell."""
        table, p = self._batch.costs, decided.probabilities
        costs = table.fill(values)
        if p is None:
            self._costs_in_doubt = True
            return costs
        wrong = np.isnan(values).any(axis=1) if given else ~agree(p, costs, decided.risks)
        if not wrong.any():
            return costs
        values = np.where(wrong[:, np.newaxis], solve_formulas(table, p, decided.risks), values)
        self._costs_in_doubt |= bool(np.isnan(values).any())
        return table.fill(values)

    def _match(
        self,
        decided: DecidedRows,
        classes: Lookup,
        times: Lookup | None,
        costs: np.ndarray,
        recorded: np.ndarray,
        given: bool,
    ) -> Joined:
        values, labels = classes.find(decided.keys)
        names, known = self._labels.names, self._batch.costs.classes
        codes = np.array(
            [*(known.index(name) if name in known else UNLABELLED for name in names), UNLABELLED]
        )
        y = codes[np.nan_to_num(values[:, 0], nan=len(names)).astype(np.intp)]
        labelled, agreed = labels > 0, ~np.isnan(values[:, 0])
        hidden = ~labelled & ~np.isin(decided.actions, self._reveals) & (recorded != 1)
        mature = ~self._too_young(decided.keys, labelled, hidden, times)
        kinds = {
            "matched": mature & (y != UNLABELLED),
            "missing": ~labelled & ~hidden,
            "hidden": hidden,
            "young": labelled & ~mature,
            "conflicting": mature & labelled & ~agreed,
            "unknown": mature & agreed & (y == UNLABELLED),
            "repeated": labels > 1,
        }
        counts = {kind: int(rows.sum()) for kind, rows in kinds.items()}
        # Labels that list only the rows that have one do not say what chance the others had.
        guided = not (given and np.isnan(recorded[hidden]).any())
        return Joined(
            decided.take(mature), y[mature], hidden[mature], costs[mature], recorded[mature], guided, counts
        )

    def _too_young(
        self, keys: np.ndarray, labelled: np.ndarray, hidden: np.ndarray, lookup: Lookup | None
    ) -> np.ndarray:
        if self._maturity is None:
            return np.zeros(len(keys), bool)
        times = lookup.find(keys)[0][:, 0] if lookup else np.full(len(keys), np.nan)
        self._untimed += int((labelled & np.isnan(times)).sum())
        young = self._maturity.too_young(times)
        if (awaited := young & (labelled | hidden)).any():
            earlier = np.inf if self.oldest_young is None else self.oldest_young
            self.oldest_young = float(times[awaited].min(initial=earlier))
        return young

    def _amounts(self, table: pa.Table) -> np.ndarray:
        return self._batch.costs.evaluate(to_frame(table))

    def _time_source(self) -> tuple[Source, str] | None:
        return (
            self._maturity.times_of(self._input, self._batch.job["id column"], self._labels.id, self._inputs)
            if self._maturity
            else None
        )

    def _cost_source(self) -> tuple[Source, str] | None:
        """A table that has what the cost formulas read, and the name of its id."""
        batch, columns, labels = self._batch, self._batch.costs.columns, self._labels
        if not columns:
            return None
        theirs = (labels.source, labels.id) if set(columns) <= set(labels.source.schema.names) else None
        # The labels need not list the rows that are hidden.
        if theirs and len(self._reveals) == len(batch.costs.actions):
            return theirs
        if set(columns) <= set(batch.job.get("columns", {}).get("keep", ())):
            kept = Source.open(batch.location)
            if not any(f"input_{name}" in kept.schema.names for name in columns):
                return kept, str(batch.record.id_column)
        source = self._inputs.open(self._input)
        remedy = f"Add {listed(columns)} to the labels, or to `decisions.keep`."
        try:
            if source is None:
                raise DataError(str(self._input))
            source.require([batch.job["id column"], *columns], "read by the costs")
        except DataError:
            if not theirs:
                self._cost_warnings = [
                    f"Costs are unknown: the batch's input can no longer be read. {remedy}"
                ]
            return theirs
        # A partition's stamp changes whenever a late file arrives, and scoring itself guards those files.
        in_place = str(self._input) == batch.record.summary.input
        if in_place and not batch.record.arrived and source.stamp() not in batch.job["input"]:
            if theirs:
                return theirs
            self._cost_warnings = [f"The input with the costs has changed since scoring. {remedy}"]
        return source, batch.job["id column"]

    def warnings(self) -> list[str]:
        counts, classes = self.outcomes.counts, self._batch.costs.classes
        warnings = self._warnings + (self._cost_warnings if self._costs_in_doubt else [])
        if counts.get("unknown"):
            strangers = sorted(set(self._labels.names) - set(classes))
            warnings.append(
                f"{counts['unknown']:,} rows are left out for a label that is not a class of this version "
                f"({listed(strangers)}).{near_misses(strangers, classes)}"
            )
        if counts.get("conflicting"):
            warnings.append(f"{counts['conflicting']:,} rows are left out for labels that disagree.")
        if self._maturity:
            warnings += self._maturity.explain(counts.get("young", 0), self._untimed)
        if counts.get("missing") and not self.outcomes.labels_found:
            ours = Source.open(self._batch.location).schema.field(self._batch.record.id_column).type
            theirs = self._labels.source.schema.field(self._labels.id).type
            types = f" Ids are {ours} in the decisions and {theirs} in the labels."
            hint = "" if kind_of(ours) == kind_of(theirs) else types
            warnings.append(f"No row of this batch has a label yet.{hint}")
        return warnings


def join_all(joins: Sequence[tuple[Join | None, SegmentJoin | None]], memory: int) -> None:
    """Each pair is one batch's."""
    numbers = (sum(each.numbers() for each in pair if each) for pair in joins)
    for ids in IdSlice.enough_for(max(numbers, default=0), memory):
        for labels, segments in joins:
            with segments.holding(ids) if segments else nullcontext():
                if labels:
                    labels.add(ids, segments)
