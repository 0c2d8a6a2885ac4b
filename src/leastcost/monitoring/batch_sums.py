"""One batch's decided rows, given their labels and summed."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from leastcost.columns.ids import refuse_unpadded
from leastcost.columns.schema import kind_of
from leastcost.config import Config
from leastcost.costs.names import near_misses
from leastcost.decision_log.schema import LABEL, LoggedRows
from leastcost.errors import ConfigError, listed
from leastcost.io.source import Source
from leastcost.labels.known import Known
from leastcost.metrics.hidden import UNLABELLED, allow_for_overrides
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.findings.labelled import Joined, LabelSums
from leastcost.monitoring.findings.unlabelled import DecisionSums
from leastcost.monitoring.labels import Labels
from leastcost.monitoring.maturity import Maturity
from leastcost.monitoring.segments import BatchSegments
from leastcost.query.lookup import Found
from leastcost.scoring.decider import MOST_CELLS

# If the model expects so many outcomes of a batch and none has come, the feed is behind.
MANY_AWAITED = 10


@dataclass
class BatchSums:
    """They are complete after `add_rows`. `outcomes` is None if no label could be joined to the batch.

    `oldest_young` is the time of the row that matures next, and `time` that of a typical one.
    """

    batch: MonitoredBatch
    config: Config
    labels: Labels | None
    maturity: Maturity | None
    decided: DecisionSums = field(default_factory=DecisionSums)
    outcomes: LabelSums | None = None
    oldest_young: float | None = None
    time: float | None = None

    def __post_init__(self) -> None:
        batch, self._untimed, self._warnings = self.batch, 0, list[str]()
        self._unjudged, self._awaited = "", 0.0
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

    def add(self, table: pa.Table, found: Known | None, times: Found | None, has_propensities: bool) -> None:
        costs, summary = self.batch.costs, self.batch.record.summary
        step = max(1, MOST_CELLS // (len(costs.actions) * len(costs.classes)))
        every = LoggedRows.of(table, costs)
        names = self.segments.names(table)
        if times:
            every.times[:] = np.where(np.isnan(every.times), times.values[:, 0], every.times)
        if self.time is None and not np.isnan(every.times).all():
            self.time = float(np.nanmedian(every.times))
        own = np.full(len(table), np.nan)
        if self.labels and LABEL in table.column_names and self.labels.are_incomplete(self.batch.commonest):
            own = self.labels.classes.codes(table[LABEL])
        # A repeated decision may name an action that this batch's costs lack.
        known = np.flatnonzero(every.actions >= 0)
        for at in np.split(known, range(step, len(known), step)) if len(known) else ():
            rows = every.take(at)
            self.decided += DecisionSums.of(rows, self.batch)
            self.segments.add_actions(rows.actions, names, at)
            if found and self.outcomes is not None:
                joined, mature = self._join(rows, found.take(at), own[at], has_propensities)
                self.outcomes += LabelSums.of(joined, costs, summary.capacity, self.batch.rarest)
                self.segments.add_labels(joined, names, at[mature])

    def check_ids(self, labels: Source) -> None:
        ours, theirs = self.batch.record.id_column, str(self.config.data.id)
        if not (ours and labels.rows and (output := Source.open(self.batch.location)).rows):
            return
        if kind_of(output.schema.field(ours).type) != kind_of(labels.schema.field(theirs).type):
            refuse_unpadded(next(output.batches([ours]))[0], next(labels.batches([theirs]))[0], theirs)

    def drop_misleading(self, met: Collection[str]) -> None:
        """Only the exceptions, or all but those, would show a false loss. `met` are the classes seen."""
        if self.outcomes is None:
            return
        counts, common = self.outcomes.counts, self.batch.commonest
        if counts.get("missing", 0) > counts.get("matched", 0) > 0 and common not in met:
            self._unjudged = (
                f"No label is {common!r}, and most rows have none, so no money is counted. If only the "
                f"exceptions are reported, set `data.default_label: {common}`."
            )
        elif (
            not self.outcomes.labels_found
            and np.count_nonzero(self.outcomes.classes) == 1
            and self._awaited >= MANY_AWAITED
        ):
            self._unjudged = (
                f"No row of this batch has an outcome, though about {self._awaited:,.0f} were expected, "
                "so no money is counted yet. Check that the outcomes are up to date and their ids match."
            )
        self.outcomes = None if self._unjudged else self.outcomes

    def _join(
        self, rows: LoggedRows, known: Known, own: np.ndarray, has_propensities: bool
    ) -> tuple[Joined, np.ndarray]:
        """Also which rows are mature."""
        assert self.labels
        table, given, reported = self.batch.costs, known.values[:, 0], known.outcomes > 0
        revealed = np.isin(rows.actions, self._reveals)
        recorded = np.where(self._exploration is not None, rows.propensity, np.nan)
        recorded = allow_for_overrides(recorded, revealed & (recorded < 1), reported)
        recorded = np.where(np.isnan(given), recorded, given)
        if effects := bool(self.config.data.action):
            # Whoever overrode a decision had reasons that are not on record.
            recorded = np.where(np.isnan(given), rows.propensity, given)
            overridden = np.isfinite(taken := known.values[:, 1]) & (taken != rows.actions)
            rows = rows.overridden(overridden, taken)
            recorded[overridden] = 1
        theirs = known.values[:, 2:] if known.values.shape[1] > 2 else rows.formulas
        costs = table.fill(np.where(np.isnan(theirs).any(axis=1, keepdims=True), rows.formulas, theirs))
        hidden = ~reported & ~revealed & (recorded != 1)
        self.labels.doubts.add(known, codes := known.codes(own, self.labels.classes.default, ~hidden))
        y, agreed = self.labels.classes.positions(codes, table.classes), ~np.isnan(codes)
        mature = ~self._too_young(rows.times, reported | agreed, hidden)
        labelled = reported | (agreed & mature)
        if (p := rows.probabilities) is not None:
            self._awaited += (1 - p[np.arange(len(y)), y])[labelled & ~reported & (y != UNLABELLED)].sum()
        kinds = {
            "matched": mature & (y != UNLABELLED),
            "missing": ~labelled & ~hidden,
            "hidden": hidden,
            "young": labelled & ~mature,
            "conflicting": mature & labelled & ~agreed,
            "unknown": mature & agreed & (y == UNLABELLED),
            "repeated": known.outcomes > 1,
        } | ({"assumed": assumed} if (assumed := labelled & ~reported).any() else {})
        counts = {kind: int(each.sum()) for kind, each in kinds.items()}
        # Labels that list only the rows that have one do not say what chance the others had.
        guided = not (has_propensities and np.isnan(recorded[hidden]).any())
        y, hidden, costs, recorded = (each[mature] for each in (y, hidden, costs, recorded))
        return Joined(rows.take(mature), y, hidden, costs, recorded, guided, counts, effects), mature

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
            return [self._unjudged or no_id] * bool(self.labels) + self.segments.warnings()
        counts, classes, warnings = self.outcomes.counts, self.batch.costs.classes, [*self._warnings]
        if counts.get("unknown"):
            strangers = sorted(set(self.labels.classes.names) - set(classes))
            warnings.append(
                f"{counts['unknown']:,} rows are left out for a label that is not a class of this version "
                f"({listed(strangers)}).{near_misses(strangers, classes)}"
            )
        if counts.get("conflicting"):
            warnings.append(
                f"{counts['conflicting']:,} rows are left out for labels that disagree, "
                "or that may be another row's."
            )
        if self.maturity:
            warnings += self.maturity.explain(counts.get("young", 0), self._untimed)
        if not self.outcomes.labels_found and (counts.get("missing") or counts.get("assumed")):
            ours = Source.open(self.batch.location).schema.field(self.batch.record.id_column).type
            types = f" Ids are {ours} in the decisions and {self.labels.id_type} in the labels."
            hint = "" if kind_of(ours) == kind_of(self.labels.id_type) else types
            what = "an outcome" if counts.get("assumed") else "a label"
            warnings.append(f"No row of this batch has {what} yet.{hint}")
        return warnings + self.segments.warnings()
