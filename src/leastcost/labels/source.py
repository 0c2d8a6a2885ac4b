"""The training rows as one table: `data.path`, with the outcomes joined and the filters applied."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.config import Config
from leastcost.config.schema import NO_PATH
from leastcost.errors import ConfigError, DataError
from leastcost.features.aggregates import Histories
from leastcost.io.files import NoFilesError
from leastcost.io.location import Location
from leastcost.io.parquet import DataFile, runs
from leastcost.io.source import Paths, Source, locations, unify
from leastcost.labels.outcomes import OutcomeJoin
from leastcost.query.filters import RowFilter
from leastcost.query.kept import FIRST_OUTCOME, KeptRows
from leastcost.query.side_tables import SideJoin, join_tables


@dataclass(frozen=True, repr=False)
class LabelledSource(Source):
    """A source whose `files` are those with a row to train on. `notes` count the rows that were left out.

    `kept` is None where every row is used as it is stored. The `join` fills the column `label`.
    `context` is what else the rows' values come from, and `histories` are the last of its columns.
    A file may lack the columns that are `logged`, since the decision log tells those.
    """

    kept: tuple[KeptRows, ...] | None = None
    label: str = ""
    join: OutcomeJoin | None = None
    context: tuple[Source, ...] = ()
    histories: Histories | None = None
    logged: tuple[str | None, ...] = ()
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def open(  # type: ignore[override]
        cls, config: Config, whole: bool = False, scratch: Location | None = None
    ) -> "LabelledSource":
        """Reads the columns that choose the rows. `whole` leaves `maturity` and `window` to the caller.

        The columns of `data.tables` are joined in the folder `scratch`.
        """
        if config.data.path == NO_PATH:
            raise ConfigError("There are no rows to learn from. Pass a frame as `data`, or set `data.path`.")
        source, joins = Source.open(config.data.path).read_as(config.data.declared), []
        others = [source] if config.data.entities else []
        if scratch:
            source = join_tables(source, joins := SideJoin.open_all(config.data), scratch)
        for join in (join for join in joins if 0 < join.rows == join.unmatched):
            raise DataError(f"{join.note} That is all of them, so check `on` and `time` there.")
        found = cls._filtered(source, config, whole)
        notes = [*found.notes, *(join.note for join in joins if join.unmatched)]
        return replace(found, notes=notes, context=(*others, *(join.source for join in joins)))

    @classmethod
    def _filtered(cls, source: Source, config: Config, whole: bool) -> "LabelledSource":
        data = config.data
        maturity, window = (None, None) if whole else (data.maturity, data.window)
        found = cls(source.location, source.files, source.schema, source.conflicts, source.snapshots)
        found = replace(found, logged=(data.action, data.propensity) if data.action and data.id else ())
        time = data.time if source.rows and (maturity or window or _has_strays(source, config)) else None
        if not (source.rows and (data.where or data.outcomes or time)):
            return found
        kept, notes = (rows := RowFilter(source, config.condition(), time)).apply(maturity, window)
        if time and (newest := rows.clock.newest) and newest.strays:
            found = replace(found, warnings=[newest.stray_note(time)])
        found = found._keeping(kept, notes, source.rows)
        if not data.outcomes:
            return found
        join = OutcomeJoin(source, open_outcomes(data.outcomes, source, config), config)
        kept, more = join.apply(kept)
        return found._keeping(kept, notes + more, source.rows)._labelled(data.label, join)

    def classes_before(self, time: float, classes: Sequence[str]) -> np.ndarray:
        """As `OutcomeJoin.classes_before`, of all these rows."""
        assert self.join and self.kept
        return self.join.classes_before(time, self.kept, classes)

    @property
    def rows(self) -> int:
        return super().rows if self.kept is None else sum(each.rows for each in self.kept)

    def fingerprint(self) -> str:
        """Also covers the outcomes, and which rows are kept, as a skipped file may move the newest time."""
        if self.kept is None and not self.context:
            return super().fingerprint()
        files = [super().fingerprint(), self.join.outcomes.fingerprint() if self.join else None]
        digest = hashlib.sha256(json.dumps([*files, *(each.fingerprint() for each in self.context)]).encode())
        for each in self.kept or ():
            digest.update(json.dumps([each.file.first_group, each.file.rows]).encode())
            digest.update(each.codes().data)
        return digest.hexdigest()

    def with_files(self, files: tuple[DataFile, ...], schema: pa.Schema) -> Self:
        whole = {file.location: file for file in files}
        kept = self.kept and tuple(
            replace(
                each,
                file=replace(whole[old.location], first_group=old.first_group, group_rows=old.group_rows),
            )
            for each in self.kept
            for old in [each.file]
        )
        return replace(self, files=files, schema=schema, kept=kept)

    def gaps(self, columns: Iterable[str] | None = None) -> dict[str, list[DataFile]]:
        return {
            name: files
            for name, files in super().gaps(columns).items()
            if name not in (self.label, *self.logged)
        }

    def parts(self, rows: int = 1_000_000) -> list[Source]:
        if self.kept is None:
            return super().parts(rows)
        pieces = tuple(piece for each in self.kept for piece in each.split(rows))
        return [
            replace(self, files=tuple(piece.file for piece in pieces[run]), kept=pieces[run])
            for run in runs([piece.rows for piece in pieces], rows)
        ]

    def _tables(self, schema: pa.Schema) -> Iterator[pa.Table]:
        if self.kept is None:
            return super()._tables(schema)
        batches = (batch for each in self.kept for batch in each.batches(schema))
        return (self._filled(table, codes) for table, codes in batches)

    def _keeping(self, kept: Sequence[KeptRows], notes: list[str], given: int) -> "LabelledSource":
        if not kept:
            raise DataError(
                f"None of the {given:,} rows in {self.location} is left to train on. {' '.join(notes)} "
                "Loosen those keys, or add rows."
            )
        used = {each.file.location for each in kept}
        files = tuple(file for file in self.files if file.location in used)
        # A file that is left out has no say in the types, so an old one cannot be in conflict.
        typed, conflicts = unify(files)
        schema = pa.schema(typed.field(f.name) if f.name in typed.names else f for f in self.schema)
        return replace(self, files=files, schema=schema, conflicts=conflicts, kept=tuple(kept), notes=notes)

    def _labelled(self, label: str, join: OutcomeJoin) -> "LabelledSource":
        types = dict(zip(self.schema.names, self.schema.types, strict=True))
        schema, snapshots = pa.schema(types | {label: join.labels.type}), join.outcomes.snapshots
        return replace(self, schema=schema, label=label, join=join, snapshots=self.snapshots | snapshots)

    def _filled(self, table: pa.Table, codes: np.ndarray) -> pa.Table:
        if not self.join or (place := table.schema.get_field_index(self.label)) < 0:
            return table
        found = self.join.labels.take(pa.array(codes - FIRST_OUTCOME, mask=codes < FIRST_OUTCOME))
        return table.set_column(place, table.field(place), pc.coalesce(found, table[place]))


def _has_strays(source: Source, config: Config) -> bool:
    """A time column that is absent or unclear is for the checks to refuse."""
    with suppress(DataError):
        newest = config.data.time and RowFilter(source, config.condition(), config.data.time).clock.newest
        return bool(newest and newest.strays)
    return False


def open_outcomes(path: Paths, rows: Source, config: Config) -> Source:
    """On the first day there is an empty folder, and only the rows' own labels."""
    try:
        return Source.open(path).read_as(config.data.declared)
    except NoFilesError:
        places = locations(path)
        if config.data.label not in rows.schema.names or not any(place.exists() for place in places):
            raise
        return Source(places[0], (), rows.select([config.data.label]), {})
