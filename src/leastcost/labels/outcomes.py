"""`data.outcomes`: labels that arrive apart from the training rows, joined within the memory budget."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from leastcost.checks.training_data import count_labels
from leastcost.columns.ids import refuse_unpadded
from leastcost.columns.schema import convert, kind_of, plain_type
from leastcost.columns.times import read_times
from leastcost.config import Config
from leastcost.costs.names import sort_classes
from leastcost.errors import DataError
from leastcost.io.source import Source, unify
from leastcost.labels.feed import Classes, Feed
from leastcost.labels.known import MANY_DOUBTED, MOST_DOUBTED, Doubts, Known, OutcomeLookup, identities
from leastcost.query.database import Columns
from leastcost.query.kept import AS_STORED, FIRST_OUTCOME, LEFT_OUT, KeptRows


class OutcomeJoin:
    """`labels` has each class once, in the type that the joined label column takes."""

    def __init__(self, rows: Source, outcomes: Source, config: Config):
        self.outcomes, self._rows, self._config, data = outcomes, rows, config, config.data
        self._id, self._label = str(data.id), data.label
        others = (name for name in rows.schema.names if name not in (data.label, *data.exclude))
        flat = [name for name in rows.readable(others) if kind_of(rows.schema.field(name).type) != "nested"]
        self._identity = rows.select(
            [self._id, *([data.time] if data.time else flat)], "named under `data` in the config"
        )
        first = next(rows.batches(filter(None, [self._id, data.time])))
        self._feed = Feed(outcomes, data, bool(data.time) and read_times(first[data.time], data.time)[1])
        self._classes = Classes(data, sort_classes(count_labels(outcomes, data.label)))
        if outcomes.rows:
            refuse_unpadded(first[self._id], next(outcomes.batches([self._id]))[self._id], self._id)
        self.labels = self._typed_classes()

    @property
    def is_dated(self) -> bool:
        return self._feed.dated_by is not None

    def apply(self, kept: list[KeptRows]) -> tuple[list[KeptRows], list[str]]:
        """The rows with their outcomes, and notes. Only under `reveals` is a row with no label kept."""
        counts, doubts, joined = Counter[str](), Doubts(), []
        lookup, keeps_all = (
            OutcomeLookup(self._config, self._feed, self._classes),
            self._config.reveals is not None,
        )
        for each, known, own in self._known(lookup, kept):
            doubts.add(known, found := known.codes(own, self._classes.default))
            silent, labelled = known.outcomes == 0, ~np.isnan(found)
            kinds = {
                "matched": labelled & ~silent,
                "own": silent & ~np.isnan(own),
                "default": silent & labelled & np.isnan(own),
                "pending": silent & ~labelled,
            }
            counts.update({kind: int(rows.sum()) for kind, rows in kinds.items()})
            codes, as_stored = each.codes(), kinds["own"] | (kinds["pending"] & keeps_all)
            codes[codes != LEFT_OUT] = np.select(
                [as_stored, labelled], [AS_STORED, found + FIRST_OUTCOME], LEFT_OUT
            )
            joined.append(KeptRows.of(each.file, codes))
        # Outcomes may so far be known only for rows that are too young, while older rows have their own.
        if self.outcomes.rows and not lookup.counts["matched"]:
            raise self._no_match()
        self._refuse_early(lookup.counts)
        doubts.refuse_many(self._classes.names, self._id)
        return [each for each in joined if each.rows], [
            self._note(counts, doubts, keeps_all) + _unused(lookup.counts)
        ]

    def classes_before(self, time: float, kept: Sequence[KeptRows], classes: Sequence[str]) -> np.ndarray:
        """Each kept row's place in `classes` by what was known before this time, or -1."""
        lookup, default = OutcomeLookup(self._config, self._feed, self._classes), self._classes.default
        codes = np.concatenate(
            [known.codes(own, default) for _, known, own in self._known(lookup, kept, time)]
        )
        return self._classes.positions(codes, classes)

    def _known(
        self, lookup: OutcomeLookup, kept: Sequence[KeptRows], before: float | None = None
    ) -> Iterator[tuple[KeptRows, Known, np.ndarray]]:
        """With the codes of the rows' own labels."""
        wanted = (self._identities(table for table, _ in each.batches(self._identity)) for each in kept)
        whole = sum(each.rows for each in kept) == self._rows.rows
        others = (
            self._identities([table]) for table in (() if whole else self._rows.batches(self._identity.names))
        )
        for each, known in zip(kept, lookup.known(wanted, others, before), strict=True):
            own = np.full(each.rows, np.nan)
            if self._label in self._rows.schema.names:
                tables = each.batches(self._rows.select([self._label]))
                own = np.concatenate([self._classes.codes(table[0]) for table, _ in tables])
            yield each, known, own

    def _identities(self, tables: Iterable[pa.Table]) -> Columns:
        pieces = (identities(table, self._config.data) for table in tables)
        return [np.concatenate(column) for column in zip(*pieces, strict=True)]

    def _refuse_early(self, counts: Mapping[str, int]) -> None:
        """Where each id has one row, an outcome from before it is more likely misdated than another's."""
        early = counts.get("ids", 0) - counts.get("with any", 0)
        if early >= MANY_DOUBTED and early > MOST_DOUBTED * counts["ids"]:
            raise DataError(
                f"{early:,} rows have only outcomes whose {self._feed.carried or self._feed.dated_by!r} "
                "does not fit their own time. Mend those dates, or take out the outcomes of rows "
                "that are gone."
            )

    def _note(self, counts: Counter[str], doubts: Doubts, keeps_all: bool) -> str:
        own = f", and {counts['own']:,} rows keep their own label" if counts["own"] else ""
        default = (
            f" {counts['default']:,} rows with no outcome have the default label."
            if counts["default"]
            else ""
        )
        pending = "" if keeps_all else f"{counts['pending']:,} rows with no outcome yet and "
        shared = (
            f" It could not tell the outcomes of {doubts.shared:,} rows that share an id."
            if doubts.shared
            else ""
        )
        order = (
            f" Of a row's outcomes, the latest by {self._feed.dated_by!r} counts." if self.is_dated else ""
        )
        return (
            f"`data.outcomes` labelled {counts['matched']:,} rows{own}.{default} "
            f"It left out {pending}{doubts.rows - doubts.shared:,} whose outcomes disagree.{shared}{order}"
        )

    def _typed_classes(self) -> pa.ChunkedArray:
        """Numbers and booleans stay so where the rows' own labels allow, since expectations may name them."""
        names = pa.chunked_array([self._classes.names], pa.large_string())
        schema, conflicts = unify([*self._rows.files, *self.outcomes.files])
        stored, common = (plain_type(s.field(self._label).type) for s in (self.outcomes.schema, schema))
        if self._label in conflicts or {kind_of(stored), kind_of(common)} - {"number", "boolean"}:
            return names
        try:
            return convert(convert(names, stored), common)
        except pa.ArrowInvalid as error:
            raise DataError(
                f"`data.default_label` is {self._config.data.default_label!r}, but the labels are {stored}. "
                "Spell it as the data does."
            ) from error

    def _no_match(self) -> DataError:
        ours, theirs = (self._example(source) for source in (self._rows, self.outcomes))
        labelled = "" if count_labels(self.outcomes, self._label) else " No outcome has a label."
        return DataError(
            f"None of the {self.outcomes.rows:,} outcomes in {self.outcomes.location} matches one of the "
            f"{self._rows.rows:,} rows by {self._id!r}.{labelled} Ids are {ours} in the rows and {theirs} in "
            "the outcomes. Check `data.id` and `data.outcomes`."
        )

    def _example(self, source: Source) -> str:
        ids = (table[self._id].drop_null() for table in source.batches([self._id]))
        return next((f"like {repr(some[0].as_py())[:80]}" for some in ids if len(some)), "absent")


def _unused(counts: Mapping[str, int]) -> str:
    causes = {
        "have the id of no row": counts["given"] - counts["matched"],
        "could not be given to one of their id's rows": counts["matched"] - counts["owned"],
    }
    return "".join(
        f" {rows:,} of the {counts['given']:,} outcomes {cause}." for cause, rows in causes.items() if rows
    )
