"""One pass over the log for the batches that are due: their rows, joined to late labels by id, and summed."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from leastcost.decision_log.counting import CountedRows
from leastcost.decision_log.files import overlap
from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.schema import BATCH, ID, IN_FORCE, KEY, TIME
from leastcost.errors import DataError
from leastcost.io.source import Source
from leastcost.labels.known import Known, identities
from leastcost.monitoring.batch_sums import BatchSums
from leastcost.monitoring.labels import Labels
from leastcost.monitoring.maturity import Maturity
from leastcost.query.database import Columns

IDENTITY = [ID, KEY, TIME]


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
            others = chain(others, _earlier_rows(counted.log) if feed.dated_by and not feed.carried else ())
            known = labels.look_up(feed, costs if formulas else None).known(wanted, others)
        untimed = maturity and any(table[TIME].null_count for _, table in own.pieces([TIME]))
        ids = (table[ID].to_numpy() for _, table in own.pieces([ID]))
        times = maturity.look_up(ids) if maturity and untimed else repeat(None)
        for (number, table), its_labels, its_times in zip(own.pieces(), known, times, strict=False):
            sums[number].add(table, its_labels, its_times, has_propensities)
    if labels:
        labels.doubts.refuse_many(labels.classes.names, labels.id)
        met = {labels.classes.names[code] for code in labels.doubts.settled}
        for each in sums.values():
            each.drop_misleading(met)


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


def _earlier_rows(log: DecisionLog) -> Iterator[Columns]:
    """The training rows from before the first decision, whose outcomes may still be coming."""
    data, first = log.config.data, min((file.times[0] for file in log.head.files if file.times), default=None)
    if first is None or not data.time:
        return
    # Within a day, a row may be a decided one whose time was cut to its date.
    last = first - 1 if any(file.calendar for file in log.head.files) else np.nextafter(first, -np.inf)
    with suppress(DataError):
        for table in Source.open(data.path).read_as(data.declared).batches([str(data.id), data.time]):
            *_, times = columns = identities(table, data)
            yield [each[times <= last] for each in columns]
