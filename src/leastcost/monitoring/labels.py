"""The late labels of one run, and the other numbers that are looked up by id, within the memory budget."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
import pyarrow as pa

from leastcost.columns.values import as_numbers, plain
from leastcost.config import Config
from leastcost.costs.names import MAX_CLASSES, label_counts
from leastcost.errors import DataError
from leastcost.io.source import Source
from leastcost.query.lookup import IdSlice, Lookup, class_codes


class Labels:
    """All batches share one pass over the files for each slice of the ids. `names` are the classes met."""

    def __init__(self, source: Source, config: Config):
        assert config.data.id is not None
        self.source, self.id, self._label = source, config.data.id, config.data.label
        self.propensity = config.data.propensity if config.data.propensity in source.schema.names else None
        self.names: list[str] = []
        self._held: dict[str, tuple[Hashable, Lookup]] = {}

    @classmethod
    def open(cls, config: Config, named: str) -> tuple["Labels | None", list[str]]:
        """Also a warning, if those of the config have not arrived."""
        data = config.data
        path = named or config.monitor.labels or data.outcomes
        if not path or data.id is None:
            return None, []
        try:
            source = Source.open(path)
        except DataError as error:
            if named:
                raise
            return None, [f"Monitoring went on without labels. {error}"]
        source.require([data.id, data.label], "late labels need `data.id` and `data.label`")
        return cls(source, config), []

    def classes(self, ids: IdSlice) -> Lookup:
        """Each label's place in `names`."""
        return self.look_up("classes", (self.source, self.id), [self._label], self._codes, ids)

    def propensities(self, ids: IdSlice) -> Lookup | None:
        if self.propensity is None:
            return None
        return self.look_up("propensities", (self.source, self.id), [self.propensity], self._chances, ids)

    def look_up(
        self,
        purpose: str,
        table: tuple[Source, str],
        columns: Sequence[str],
        numbers: Callable[[pa.Table], np.ndarray],
        ids: IdSlice,
        width: int = 1,
        meaning: Hashable = None,
    ) -> Lookup:
        """The last lookup for each purpose is kept. `meaning` is whatever else decides its numbers."""
        key = table[0].location, table[1], ids, meaning
        if self._held.get(purpose, [None])[0] != key:
            self._held.pop(purpose, None)
            self._held[purpose] = key, Lookup.read(*table, columns, numbers, ids, width)
        return self._held[purpose][1]

    def _codes(self, table: pa.Table) -> np.ndarray:
        labels, met = table[self._label], set(self.names)
        self.names += [name for name in label_counts(labels) if name is not None and name not in met]
        if len(self.names) > 2 * MAX_CLASSES:
            raise DataError(
                f"{self._label!r} in {self.source.location} has more than {MAX_CLASSES:,} distinct values. "
                "Give a file in which that column holds each row's class."
            )
        return class_codes(labels, self.names)[:, np.newaxis]

    def _chances(self, table: pa.Table) -> np.ndarray:
        try:
            chances = as_numbers(plain(table[self.propensity])).astype(np.float64)
        except pa.ArrowException:
            chances = np.array([-1.0])
        if ((chances < 0) | (chances > 1)).any():
            raise DataError(
                f"`data.propensity` names {self.propensity!r}, but in {self.source.location} that holds "
                "values that are no chance from 0 to 1. Mend them, or make them null."
            )
        return chances[:, np.newaxis]
