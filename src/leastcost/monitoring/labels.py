"""The late labels of one run. An index of their ids spares it from opening the files of old batches."""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from leastcost.columns.identity import id_keys, paired_keys, value_sums
from leastcost.columns.values import as_numbers, plain, to_frame
from leastcost.config import Config
from leastcost.costs.names import class_name, class_positions
from leastcost.costs.table import CostTable
from leastcost.decision_log.reader import DecisionLog
from leastcost.errors import DataError
from leastcost.io.source import Listing, Source, locations
from leastcost.labels.feed import Classes, Feed
from leastcost.labels.known import Doubts, OutcomeLookup
from leastcost.monitoring.cache import file_keys
from leastcost.monitoring.label_index import INDEX, LabelIndex


class Labels:
    """`classes` are those that were met, and `doubts` count the rows that this run has looked up."""

    def __init__(self, listing: Listing, config: Config):
        data = config.data
        self.listing, self.id, self._label, self._config = listing, str(data.id), data.label, config
        self._told = [
            data.label,
            *filter(None, [data.propensity, data.time, data.outcome_time, data.action]),
            *config.cost_table().columns,
        ]
        self._files, self._index = (
            file_keys(listing, self.id, *self._told, data.types, data.missing),
            LabelIndex(config),
        )
        known = self._index.files
        self._new = self._open({path for path, key in self._files.items() if key not in known})
        self.classes, self.doubts = Classes(data), Doubts()

    @classmethod
    def open(cls, config: Config, named: str) -> tuple["Labels | None", list[str]]:
        """Also a warning, if those of the config have not arrived."""
        path = named or config.monitor.labels or config.data.outcomes
        if not path or config.data.id is None:
            return None, []
        try:
            return cls(Listing.of(path), config), []
        except DataError as error:
            if named:
                raise
            return None, [f"Monitoring went on without labels. {error}"]

    def stamps(self, log: DecisionLog, batches: Collection[int]) -> dict[int, int]:
        """For each batch that has labels, a number that changes when those do. Ask for this first."""
        return self._index.update({*self._files.values()}, self._unindexed(), log, batches)

    def of(self, log: DecisionLog, batches: Collection[int]) -> Feed:
        """The files that have labels for these batches."""
        keys = self._index.files_of(log, batches)
        source = self._open({path for path, key in self._files.items() if key in keys})
        return Feed(source, self._config.data, any(file.calendar for file in log.files_of(batches)))

    def look_up(self, feed: Feed, costs: CostTable | None) -> OutcomeLookup:
        """Its values are each row's propensity and action, and those of the formulas of any `costs`."""
        action = name if (name := self._config.data.action) in feed.source.schema.names else None
        actions = [class_name(each) for each in self._config.cost_table().actions or ()]
        propensity, read = self.propensity(feed.source), costs.columns if costs else ()

        def values(table: pa.Table) -> list[np.ndarray]:
            propensities = self._propensities(table) if propensity else np.full(len(table), np.nan)
            taken = class_positions(table[action], actions) if action else np.full(len(table), -1)
            return [
                propensities,
                np.where(taken < 0, np.nan, taken),
                *(costs.evaluate(to_frame(table.select(read))).T if costs else ()),
            ]

        width = 2 + len(costs.formulas if costs else ())
        return OutcomeLookup(
            self._config, feed, self.classes, [*filter(None, [propensity, action]), *read], values, width
        )

    def are_incomplete(self, commonest: str) -> bool:
        """Whether a row with none keeps its own label: as in training, or where only exceptions come."""
        outcomes, classes = self._config.data.outcomes, self._index.indexed.classes
        return bool(
            (outcomes and locations(outcomes) == self.listing.places)
            or (classes and commonest not in classes)
        )

    def propensity(self, source: Source) -> str | None:
        return name if (name := self._config.data.propensity) in source.schema.names else None

    @cached_property
    def id_type(self) -> pa.DataType:
        schema = self.listing.open([*self._files][:1]).schema
        return schema.field(self.id).type if self.id in schema.names else pa.null()

    def _open(self, paths: Collection[str]) -> Source:
        return self.listing.open(paths).read_as(self._config.data.declared)

    def _unindexed(self) -> Iterator[pa.Table]:
        if not (new := self._new).rows:
            return
        told = [*self._told, *Feed(new, self._config.data, calendar=True).columns]
        schema = new.select(name for name in told if name in new.schema.names)
        for file in (file for file in new.files if file.rows):
            for table in file.batches(schema):
                ids, key = id_keys(table[self.id], self.id), np.uint64(self._files[file.location.path])
                self._index.met |= {
                    self.classes.names[int(c)]: int(key)
                    for c in np.unique(self.classes.codes(table[self._label]))
                    if c >= 0
                }
                yield pa.table(
                    [ids, paired_keys(ids, value_sums(table)), np.full(len(ids), key)], schema=INDEX
                )

    def _propensities(self, table: pa.Table) -> np.ndarray:
        try:
            values = as_numbers(plain(table[name := self._config.data.propensity])).astype(np.float64)
        except pa.ArrowException:
            values = np.array([-1.0])
        if ((values < 0) | (values > 1)).any():
            raise DataError(
                f"`data.propensity` names {name!r}, but in {self.listing.places[0]} that holds "
                "values that are no chance from 0 to 1. Mend them, or make them null."
            )
        return values
