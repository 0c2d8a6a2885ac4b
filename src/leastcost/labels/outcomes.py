"""`data.outcomes`: labels that arrive apart from the rows, joined to them by id within the memory budget."""

from collections import Counter

import numpy as np
import pyarrow as pa

from leastcost.checks.training_data import count_labels
from leastcost.columns.identity import row_keys
from leastcost.columns.schema import convert, kind_of, plain_type
from leastcost.columns.values import plain
from leastcost.config import Config
from leastcost.costs.names import sort_classes
from leastcost.errors import DataError
from leastcost.io.parquet import BATCH_BYTES
from leastcost.io.source import Source, unify
from leastcost.query.kept import AS_STORED, FIRST_OUTCOME, LEFT_OUT, KeptRows
from leastcost.query.lookup import IdSlice, Lookup, class_codes

# The libraries may take three quarters of `memory`.
MEMORY_SHARE = 0.25


class OutcomeJoin:
    """`labels` has each class once, in the type that the joined label column takes."""

    def __init__(self, rows: Source, outcomes: Source, config: Config):
        assert config.data.id is not None
        self._rows, self._outcomes = rows, outcomes
        self._id, self._label = config.data.id, config.data.label
        self._keeps_all = config.reveals is not None
        outcomes.require([self._id, self._label], "`data.outcomes` needs `data.id` and `data.label`")
        own = [self._label] if self._label in rows.schema.names else []
        self._schema = rows.select([self._id, *own], "`data.id` in the config")
        budget = max(BATCH_BYTES, int(MEMORY_SHARE * config.memory_budget))
        self._slices = IdSlice.enough_for(2 * outcomes.rows, budget)
        self._classes = sort_classes(count_labels(outcomes, self._label))
        self.labels = self._typed_classes()

    def apply(self, kept: list[KeptRows]) -> tuple[list[KeptRows], list[str]]:
        """The rows with their outcomes, and notes. Only under `reveals` is a row with no label kept."""
        counts: Counter[str] = Counter()
        for ids in self._slices:
            lookup = self._lookup(ids)
            kept = [self._joined(each, lookup, ids, counts) for each in kept if each.rows]
            del lookup
        # Outcomes may so far be known only for rows that are too young, while older rows have their own.
        if not (counts["matched"] or counts["conflicting"] or any(map(self._matches_any, self._slices))):
            raise self._no_match()
        own = f", and {counts['own']:,} rows keep their own label" if counts["own"] else ""
        pending = "" if self._keeps_all else f"{counts['pending']:,} rows with no outcome yet and "
        note = (
            f"`data.outcomes` labelled {counts['matched']:,} rows{own}. "
            f"It left out {pending}{counts['conflicting']:,} whose outcomes disagree."
        )
        return [each for each in kept if each.rows], [note]

    def _lookup(self, ids: IdSlice) -> Lookup:
        def codes(table: pa.Table) -> np.ndarray:
            return class_codes(table[self._label], self._classes)[:, np.newaxis]

        return Lookup.read(self._outcomes, self._id, [self._label], codes, ids)

    def _joined(self, kept: KeptRows, lookup: Lookup, ids: IdSlice, counts: Counter[str]) -> KeptRows:
        joined = []
        for table, codes in kept.batches(self._schema):
            keys = row_keys(table, self._id)
            ours = np.flatnonzero(ids.holds(keys))
            values, outcomes = lookup.find(keys[ours])
            matched, unmatched = ~np.isnan(values[:, 0]), outcomes == 0
            own = unmatched & self._has_own_label(table)[ours]
            codes[ours] = np.select(
                [matched, unmatched if self._keeps_all else own],
                [values[:, 0] + FIRST_OUTCOME, AS_STORED],
                LEFT_OUT,
            )
            joined.append(codes)
            kinds = {
                "matched": matched,
                "own": own,
                "pending": unmatched & ~own,
                "conflicting": ~matched & ~unmatched,
            }
            counts.update({kind: int(rows.sum()) for kind, rows in kinds.items()})
        codes = kept.codes()
        codes[codes != LEFT_OUT] = np.concatenate(joined)
        return KeptRows.of(kept.file, codes)

    def _has_own_label(self, table: pa.Table) -> np.ndarray:
        if self._label not in table.column_names:
            return np.zeros(len(table), bool)
        return ~plain(table[self._label]).is_null(nan_is_null=True).to_numpy()

    def _matches_any(self, ids: IdSlice) -> bool:
        lookup = self._lookup(ids)
        tables = self._rows.batches([self._id])
        return any(lookup.find(row_keys(table, self._id))[1].any() for table in tables)

    def _typed_classes(self) -> pa.ChunkedArray:
        """Numbers and booleans stay so where the rows' own labels allow, since expectations may name them."""
        names = pa.chunked_array([self._classes], pa.large_string())
        schema, conflicts = unify([*self._rows.files, *self._outcomes.files])
        stored, common = (plain_type(s.field(self._label).type) for s in (self._outcomes.schema, schema))
        if self._label in conflicts or {kind_of(stored), kind_of(common)} - {"number", "boolean"}:
            return names
        return convert(convert(names, stored), common)

    def _no_match(self) -> DataError:
        ours, theirs = (self._example(source) for source in (self._rows, self._outcomes))
        labelled = "" if self._classes else " No outcome has a label."
        return DataError(
            f"None of the {self._outcomes.rows:,} outcomes in {self._outcomes.location} matches one of the "
            f"{self._rows.rows:,} rows by {self._id!r}.{labelled} Ids are {ours} in the rows and {theirs} in "
            "the outcomes. Check `data.id` and `data.outcomes`."
        )

    def _example(self, source: Source) -> str:
        ids = (table[self._id].drop_null() for table in source.batches([self._id]))
        return next((f"like {repr(some[0].as_py())[:80]}" for some in ids if len(some)), "absent")
