"""The late labels of one run. An index of their ids spares it from opening the files of old batches."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa

from leastcost.columns.identity import NULL_KEY, id_keys, paired_keys, value_sums
from leastcost.columns.values import as_numbers, plain, to_frame
from leastcost.config import Config
from leastcost.costs.names import MAX_CLASSES, label_counts
from leastcost.costs.table import CostTable
from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.schema import BATCH, ID
from leastcost.errors import DataError
from leastcost.io.output import write_parquet
from leastcost.io.source import Listing, Source, coalesced
from leastcost.labels.outcomes import class_codes
from leastcost.monitoring.cache import cache_file, file_keys
from leastcost.query.database import Columns, database
from leastcost.query.lookup import Found, look_up

# For each label: its id's key, a hash of all that it says, and the key of its file.
INDEX = pa.schema(dict.fromkeys(["id", "content", "file"], pa.uint64()))


class Labels:
    """`names` are the classes that were met."""

    def __init__(self, listing: Listing, config: Config):
        data = config.data
        self.listing, self.id, self._label, self._config = listing, str(data.id), data.label, config
        self._told = [data.label, *filter(None, [data.propensity]), *config.cost_table().columns]
        self._files, self._index = (
            file_keys(listing, self.id, *self._told),
            cache_file(config, "labels.parquet"),
        )
        self.names: list[str] = []

    @classmethod
    def open(cls, config: Config, named: str) -> tuple["Labels | None", list[str]]:
        """Also a warning, if those of the config have not arrived."""
        path = named or config.monitor.labels or config.data.outcomes
        if not path or config.data.id is None:
            return None, []
        try:
            labels = cls(Listing.of(path), config)
            known = labels._indexed_files()
            new = labels.listing.open({path for path, key in labels._files.items() if key not in known})
        except DataError as error:
            if named:
                raise
            return None, [f"Monitoring went on without labels. {error}"]
        if new.rows or known - {*labels._files.values()}:
            labels._update_index(new, known)
        return labels, []

    def stamps(self, log: DecisionLog, batches: Collection[int]) -> dict[int, str]:
        """For each batch that has labels, text that changes when those do."""
        rows = self._joined(log, batches, "select batch, sum(content)::varchar from {} group by batch")
        return {int(batch): stamp for batch, stamp in rows}

    def of(self, log: DecisionLog, batches: Collection[int]) -> Source:
        """The files that have labels for these batches."""
        keys = {int(key) for (key,) in self._joined(log, batches, "select distinct file from {}")}
        return self.listing.open({path for path, key in self._files.items() if key in keys})

    def look_up(self, source: Source, keys: Iterator[np.ndarray], costs: CostTable | None) -> Iterator[Found]:
        """Each key's place in `names`, its propensity, and the values of the formulas of any `costs`."""
        propensity, read = self.propensity(source), costs.columns if costs else ()

        def numbers(table: pa.Table) -> Columns:
            chances = self._propensities(table) if propensity else np.full(len(table), np.nan)
            values = costs.evaluate(to_frame(table.select(read))).T if costs else ()
            return [id_keys(table[self.id]), self._codes(table), chances, *values]

        tables = (
            source.batches([self.id, self._label, *filter(None, [propensity]), *read]) if source.rows else ()
        )
        return look_up(self._config, keys, map(numbers, tables), 2 + len(costs.formulas if costs else ()))

    def propensity(self, source: Source) -> str | None:
        return name if (name := self._config.data.propensity) in source.schema.names else None

    @cached_property
    def id_type(self) -> pa.DataType:
        schema = self.listing.open([*self._files][:1]).schema
        return schema.field(self.id).type if self.id in schema.names else pa.null()

    def _joined(self, log: DecisionLog, batches: Collection[int], query: str) -> list[tuple]:
        tables = log.tables(log.files_of(batches), [ID, BATCH])
        with database(self._config) as db:
            db.load(
                "decided(id ubigint, batch bigint)",
                (t.filter(np.isin(t[BATCH], [*batches])).columns for t in tables),
            )
            db.load("labels(id ubigint, content ubigint, file ubigint)", (t.columns for t in self._indexed()))
            found = db.rows(query.format(f"decided join labels using (id) where id != {NULL_KEY}"))
            return [row for columns in found for row in zip(*columns, strict=True)]

    def _indexed(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return Source.open(self._index).batches(columns) if self._index.exists() else iter(())

    def _indexed_files(self) -> set[int]:
        with suppress(DataError):
            return {key for table in self._indexed(["file"]) for key in table["file"].unique().to_pylist()}
        self._index.delete()
        return set()

    def _update_index(self, new: Source, known: set[int]) -> None:
        if new.rows:
            new.require([self.id, self._label], "late labels need `data.id` and `data.label`")
        kept = np.array([*known & {*self._files.values()}], np.uint64)
        schema = (
            new.select([self.id, *(name for name in self._told if name in new.schema.names)])
            if new.rows
            else None
        )

        def added() -> Iterator[pa.Table]:
            for file in (file for file in new.files if file.rows):
                for table in file.batches(schema):
                    ids, key = id_keys(table[self.id]), np.uint64(self._files[file.location.path])
                    yield pa.table(
                        [ids, paired_keys(ids, value_sums(table)), np.full(len(ids), key)], schema=INDEX
                    )

        old = (table.filter(np.isin(table["file"], kept)) for table in self._indexed())
        tables = coalesced(chain(old if len(kept) else (), added()))
        write_parquet(self._index, INDEX, tables, use_dictionary=["file"], compression="none")

    def _codes(self, table: pa.Table) -> np.ndarray:
        labels, met = table[self._label], set(self.names)
        self.names += [name for name in label_counts(labels) if name is not None and name not in met]
        if len(self.names) > 2 * MAX_CLASSES:
            raise DataError(
                f"{self._label!r} in {self.listing.places[0]} has more than {MAX_CLASSES:,} distinct values. "
                "Give a file in which that column holds each row's class."
            )
        return class_codes(labels, self.names)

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
