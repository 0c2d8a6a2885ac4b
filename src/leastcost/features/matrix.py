"""From raw columns to the matrix that learners take. What is learned here is stored with the model."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns.times import read_times
from leastcost.columns.values import Frame, column_names, plain, select, spell
from leastcost.errors import DataError
from leastcost.features.aggregates import Histories
from leastcost.features.category import Category
from leastcost.features.date import DAY, Date
from leastcost.features.kinds import ENCODERS, Encoder, detect
from leastcost.features.number import Number
from leastcost.io.files import natural
from leastcost.serialization import Plain

BLOCK_VALUES = 1 << 22
# A category in which nearly every row has a value of its own can only be memorised.
DISTINCT_SHARE = 0.95
DISTINCT_ROWS = 50


@dataclass(frozen=True)
class Features:
    """An encoder for each column that is used, in order of name, and notes on what is left out.

    Some of the columns may be `histories`, which are no user's and have to be added to the rows. With a
    `clock`, which is the time column, other dates count from the row's own time, as an age or a notice does.
    """

    encoders: dict[str, Encoder]
    notes: tuple[str, ...] = ()
    histories: Histories | None = None
    clock: str | None = None

    @classmethod
    def fit(
        cls,
        rows: Frame,
        y: np.ndarray,
        exclude: Iterable[object] = (),
        kinds: Mapping[str, str] | None = None,
        histories: Histories | None = None,
    ) -> "Features":
        """`y` has the class codes. `kinds` are for the columns whose kind is not to be detected."""
        names = sorted(set(column_names(rows)) - set(map(str, exclude)), key=natural)
        encoders, notes = dict[str, Encoder](), []
        for name, given in select(rows, names).items():
            column, kind = plain(given), (kinds or {}).get(name) or detect(given)
            if histories and name in histories.columns:
                if not _why_useless(column, kind):
                    encoders[name] = replace(Number.fit(column, y), fence=None)
                continue
            if reason := _why_useless(column, kind):
                notes.append(f"Column {name!r} is left out: {reason}.")
                continue
            try:
                encoder = ENCODERS[kind].fit(column, y)
            except pa.ArrowException as error:
                raise DataError(f"Column {name!r} cannot be read: {error}. Mend or exclude it.") from error
            if encoder is None:
                notes.append(f"Column {name!r} is left out: its words say nothing of the class.")
                continue
            encoders[name] = encoder
            if isinstance(encoder, Number) and len(absurd := encoder.absurd(column)):
                notes.append(
                    f"In column {name!r}, {len(absurd):,} values such as {spell(absurd[0])} are far beyond "
                    "all the others, and count as null."
                )
        if not encoders:
            found = " ".join(notes[:5]) or "Every column is excluded."
            raise DataError(f"No column can serve as a feature. {found} Add columns that vary between rows.")
        return cls(encoders, tuple(notes), histories and histories.only(encoders))

    def refit(self, rows: Frame, y: np.ndarray) -> "Features":
        """The same columns, as the same kinds, learned from these rows alone."""
        others = set(column_names(rows)) - set(self.columns)
        return self.fit(rows, y, others, self.kinds, self.histories).timed_by(self.clock)

    def timed_by(self, clock: str | None) -> "Features":
        return replace(self, clock=clock if "date" in self.kinds.values() else None)

    def without(self, columns: Collection[str]) -> "Features":
        encoders = {name: each for name, each in self.encoders.items() if name not in columns}
        histories = self.histories and self.histories.only(encoders)
        return replace(self, encoders=encoders, histories=histories).timed_by(self.clock)

    def only(self, columns: Collection[str]) -> "Features":
        return self.without(self.encoders.keys() - columns)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.encoders)

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return (*self.columns, self.clock) if self.clock else self.columns

    @cached_property
    def derived(self) -> dict[str, str]:
        """The entity of each column that is a history."""
        return {name: each.entity for name, each in self.histories.columns.items()} if self.histories else {}

    @cached_property
    def given(self) -> tuple[str, ...]:
        """The columns that are the user's own."""
        return tuple(name for name in self.columns if name not in self.derived)

    @cached_property
    def owners(self) -> tuple[str, ...]:
        """The user's column that answers for each matrix column."""
        return tuple(self.derived.get(name, name) for name in self.sources)

    @cached_property
    def kinds(self) -> dict[str, str]:
        return {name: encoder.kind for name, encoder in self.encoders.items()}

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The input column of each matrix column."""
        return tuple(name for name, encoder in self.encoders.items() for _ in encoder.cardinalities)

    @cached_property
    def cardinalities(self) -> tuple[int, ...]:
        """The number of codes in each matrix column, or 0 for a number."""
        return tuple(codes for encoder in self.encoders.values() for codes in encoder.cardinalities)

    def transform(self, rows: Frame) -> np.ndarray:
        """A float32 matrix, with NaN for a null and no infinities. Columns are matched by name."""
        columns = select(rows, self.reads)
        matrix = np.empty((len(rows), len(self.cardinalities)), np.float32)
        # Filling a block column by column and turning it is several times faster than strided writes.
        step = max(1024, BLOCK_VALUES // matrix.shape[1])
        for start in range(0, len(matrix), step):
            target = matrix[start : start + step]
            block = np.empty(target.shape[::-1], np.float32)
            at = 0
            for name, encoder in self.encoders.items():
                width = len(encoder.cardinalities)
                with self._reading(name, columns[name]):
                    encoder.write(plain(columns[name].slice(start, step)), block[at : at + width])
                if self.clock and isinstance(encoder, Date):
                    block[at] -= read_times(columns[self.clock].slice(start, step))[0] - encoder.origin / DAY
                at += width
            target[:] = block.T
        return matrix

    def unfenced(self, names: Iterable[str]) -> "Features":
        """In these columns, no number counts as absurd."""
        numbers = {name: each for name in names if isinstance(each := self.encoders[name], Number)}
        opened = {name: replace(each, fence=None) for name, each in numbers.items()}
        return replace(self, encoders=self.encoders | opened)

    def unseen(self, rows: Frame) -> dict[str, int]:
        """For each column that has any, the number of rows with a category that training did not meet."""
        categories = {name: each for name, each in self.encoders.items() if isinstance(each, Category)}
        counts = {}
        for name, column in select(rows, categories).items():
            with self._reading(name, column):
                counts[name] = categories[name].unseen(plain(column))
        return {name: count for name, count in counts.items() if count}

    def dump(self) -> Plain:
        columns = [{"name": name, **encoder.dump()} for name, encoder in self.encoders.items()]
        histories = self.histories and self.histories.dump()
        return {"columns": columns, "notes": self.notes, "histories": histories, "clock": self.clock}

    @classmethod
    def load(cls, dumped: Plain) -> "Features":
        encoders = {column["name"]: ENCODERS[column["kind"]].load(column) for column in dumped["columns"]}
        histories = dumped["histories"] and Histories.load(dumped["histories"])
        return cls(encoders, tuple(dumped["notes"]), histories, dumped["clock"])

    @contextmanager
    def _reading(self, name: str, column: pa.ChunkedArray) -> Iterator[None]:
        try:
            yield
        except pa.ArrowException as error:
            raise DataError(
                f"Column {name!r} is {column.type} here, but was a {self.encoders[name].kind} in training: "
                f"{str(error)[:200]}. Convert the column, or train again."
            ) from error


def _why_useless(column: pa.ChunkedArray, kind: str) -> str | None:
    if column.null_count == len(column):
        return "it has no values"
    if kind not in ENCODERS:
        return f"it is {kind}; derive numbers or text from it to use it"
    # One value beside nulls is not constant: whether it is there may tell the classes apart.
    if not column.null_count and pc.all(pc.equal(column, column[0])).as_py():
        return "it has the same value in every row"
    if (
        kind == "category"
        and len(column) >= DISTINCT_ROWS
        and len(column.unique()) >= DISTINCT_SHARE * len(column)
    ):
        return "nearly every row has its own value, so it looks like an id"
    return None
