"""`data.outcomes`: labels that arrive apart from the rows, joined to them by id within the memory budget."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from leastcost.checks.training_data import count_labels
from leastcost.columns.identity import id_keys
from leastcost.columns.schema import convert, kind_of, plain_type
from leastcost.columns.values import plain
from leastcost.config import Config
from leastcost.costs.names import encode_labels, sort_classes
from leastcost.errors import DataError
from leastcost.io.source import Source, unify
from leastcost.query.kept import AS_STORED, FIRST_OUTCOME, LEFT_OUT, KeptRows
from leastcost.query.lookup import Found, look_up


class OutcomeJoin:
    """`labels` has each class once, in the type that the joined label column takes."""

    def __init__(self, rows: Source, outcomes: Source, config: Config):
        assert config.data.id is not None
        self._rows, self._outcomes = rows, outcomes
        self._id, self._label = config.data.id, config.data.label
        self._keeps_all = config.reveals is not None
        outcomes.require([self._id, self._label], "`data.outcomes` needs `data.id` and `data.label`")
        self._ids = rows.select([self._id], "`data.id` in the config")
        self._config = config
        self._classes = sort_classes(count_labels(outcomes, self._label))
        self.labels = self._typed_classes()

    def apply(self, kept: list[KeptRows]) -> tuple[list[KeptRows], list[str]]:
        """The rows with their outcomes, and notes. Only under `reveals` is a row with no label kept."""
        counts: Counter[str] = Counter()
        kept = [each for each in kept if each.rows]
        found = self._look_up(self._keys(table for table, _ in each.batches(self._ids)) for each in kept)
        kept = [self._joined(each, own, counts) for each, own in zip(kept, found, strict=True)]
        # Outcomes may so far be known only for rows that are too young, while older rows have their own.
        if not (counts["matched"] or counts["conflicting"] or self._matches_any()):
            raise self._no_match()
        own = f", and {counts['own']:,} rows keep their own label" if counts["own"] else ""
        pending = "" if self._keeps_all else f"{counts['pending']:,} rows with no outcome yet and "
        note = (
            f"`data.outcomes` labelled {counts['matched']:,} rows{own}. "
            f"It left out {pending}{counts['conflicting']:,} whose outcomes disagree."
        )
        return [each for each in kept if each.rows], [note]

    def _look_up(self, keys: Iterable[np.ndarray]) -> Iterator[Found]:
        tables = self._outcomes.batches([self._id, self._label])
        outcomes = (
            [id_keys(each[self._id]), class_codes(each[self._label], self._classes)] for each in tables
        )
        return look_up(self._config, keys, outcomes)

    def _keys(self, tables: Iterable[pa.Table]) -> np.ndarray:
        return np.concatenate([id_keys(table[self._id]) for table in tables])

    def _joined(self, kept: KeptRows, found: Found, counts: Counter[str]) -> KeptRows:
        matched, unmatched = ~np.isnan(found.values[:, 0]), found.rows == 0
        own = unmatched & self._has_own_label(kept)
        kinds = {
            "matched": matched,
            "own": own,
            "pending": unmatched & ~own,
            "conflicting": ~matched & ~unmatched,
        }
        counts.update({kind: int(rows.sum()) for kind, rows in kinds.items()})
        codes = kept.codes()
        codes[codes != LEFT_OUT] = np.select(
            [matched, unmatched if self._keeps_all else own],
            [found.values[:, 0] + FIRST_OUTCOME, AS_STORED],
            LEFT_OUT,
        )
        return KeptRows.of(kept.file, codes)

    def _has_own_label(self, kept: KeptRows) -> np.ndarray:
        if self._label not in self._rows.schema.names:
            return np.zeros(kept.rows, bool)
        tables = kept.batches(self._rows.select([self._label]))
        return ~np.concatenate([plain(table[0]).is_null(nan_is_null=True).to_numpy() for table, _ in tables])

    def _matches_any(self) -> bool:
        keys = (id_keys(table[self._id]) for table in self._rows.batches([self._id]))
        return any(found.rows.any() for found in self._look_up(keys))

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


def class_codes(labels: pa.ChunkedArray, classes: Sequence[str]) -> np.ndarray:
    """Labels as numbers to look up: each one's place in `classes`, and NaN for a null."""
    labels = plain(labels)
    known = ~labels.is_null(nan_is_null=True).to_numpy()
    codes = np.full(len(labels), np.nan)
    codes[known] = encode_labels(labels.filter(known), classes)
    return codes
