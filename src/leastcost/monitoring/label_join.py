"""One pass over the log for the batches that are due: their rows, joined to late labels by id, and summed."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np
import pyarrow as pa

from leastcost.columns.ids import refuse_unpadded
from leastcost.columns.schema import kind_of
from leastcost.config import Config
from leastcost.costs.names import class_positions, near_misses
from leastcost.decision_log.counting import CountedRows
from leastcost.decision_log.files import overlap
from leastcost.decision_log.schema import BATCH, ID, IN_FORCE, KEY, LABEL, TIME, LoggedRows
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
from leastcost.query.database import Columns
from leastcost.query.lookup import Found
from leastcost.scoring.decider import MOST_CELLS

IDENTITY = [ID, KEY, TIME]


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
        self._one_sided = ""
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

    def drop_one_sided(self, reported: Collection[str]) -> None:
        """Labels that never name the commonest class list only the exceptions, whose money misleads."""
        counts = self.outcomes.counts if self.outcomes else {}
        common = self.batch.commonest
        if (
            self.outcomes
            and counts.get("missing", 0) > counts.get("matched", 0) > 0
            and common not in reported
        ):
            self.outcomes, self._one_sided = (
                None,
                (
                    f"No label is {common!r}, and most rows have none, so no money is counted. If only the "
                    f"exceptions are reported, set `data.default_label: {common}`."
                ),
            )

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
        theirs = known.values[:, 1:] if known.values.shape[1] > 1 else rows.formulas
        costs = table.fill(np.where(np.isnan(theirs).any(axis=1, keepdims=True), rows.formulas, theirs))
        hidden = ~reported & ~revealed & (recorded != 1)
        self.labels.doubts.add(known, codes := known.codes(own, self.labels.classes.default, ~hidden))
        classes = np.append(class_positions(self.labels.classes.names, table.classes), UNLABELLED)
        y, agreed = classes[np.nan_to_num(codes, nan=-1).astype(np.intp)], ~np.isnan(codes)
        mature = ~self._too_young(rows.times, reported | agreed, hidden)
        labelled = reported | (agreed & mature)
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
            return [self._one_sided or no_id] * bool(self.labels) + self.segments.warnings()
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


def add_rows(
    sums: Mapping[int, BatchSums], counted: CountedRows, labels: Labels | None, maturity: Maturity | None
) -> None:
    """`sums` are by the number of their batch."""
    rows, feed = counted.of(sums), labels.of(counted.log, sums) if labels and sums else None
    # Batches whose costs are read from the labels share a join only if those costs are the same.
    alike: dict[object, list[int]] = {}
    for number, each in sums.items():
        priced = feed and each.takes_costs_from(feed.source)
        alike.setdefault(each.batch.costs.formulas if priced else None, []).append(number)
    has_propensities = bool(labels and feed and labels.propensity(feed.source))
    for formulas, numbers in alike.items():
        own, costs = replace(rows, batches=frozenset(numbers)), sums[numbers[0]].batch.costs
        known: Iterable[Known | None] = repeat(None)
        if labels and feed:
            sums[numbers[-1]].check_ids(feed.source)
            wanted = (table.select(IDENTITY).columns for _, table in own.pieces(IDENTITY))
            others = _other_rows(counted, numbers, dated=bool(feed.dated_by or feed.carried))
            known = labels.look_up(feed, costs if formulas else None).known(wanted, others)
        untimed = maturity and any(table[TIME].null_count for _, table in own.pieces([TIME]))
        ids = (table[ID].to_numpy() for _, table in own.pieces([ID]))
        times = maturity.look_up(ids) if maturity and untimed else repeat(None)
        for (number, table), its_labels, its_times in zip(own.pieces(), known, times, strict=False):
            sums[number].add(table, its_labels, its_times, has_propensities)
    if labels:
        labels.doubts.refuse_many(labels.classes.names, labels.id)
        for each in sums.values():
            each.drop_one_sided({labels.classes.names[code] for code in labels.doubts.settled})


def _other_rows(counted: CountedRows, batches: Collection[int], dated: bool) -> Iterator[Columns]:
    """Those that may share an id with these batches: under the place, or anywhere if times part them."""
    log = counted.log
    ranges = [file.ids for file in log.files_of(batches) if file.ids]
    span = (min(low for low, _ in ranges), max(high for _, high in ranges)) if ranges else None
    for table in log.tables(
        [file for file in log.head.files if overlap(file.ids, span)], [*IDENTITY, BATCH, IN_FORCE]
    ):
        near = np.isin(table[BATCH], [*counted.batches]) | (dated & table[TIME].is_valid().to_numpy())
        yield (
            table.filter(near & table[IN_FORCE].to_numpy() & ~np.isin(table[BATCH], [*batches]))
            .select(IDENTITY)
            .columns
        )
