"""What a batch's rows get from outside it: the columns of `data.tables`, and their entities' histories."""

import uuid
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns.values import Frame, column_names, select
from leastcost.config import Config
from leastcost.decision_log.access import read_log
from leastcost.decision_log.files import overlap
from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.schema import BATCH, ID, IN_FORCE, KEY, LABEL, TIME
from leastcost.errors import ConfigError
from leastcost.features.aggregates import Histories
from leastcost.histories.candidates import maturity_of
from leastcost.histories.columns import Share, one_by_one, past_of, with_histories
from leastcost.histories.events import AMOUNT, ENTITY
from leastcost.histories.staleness import holes
from leastcost.io.frames import staged
from leastcost.io.joined import Rows
from leastcost.io.location import Location
from leastcost.model import Model
from leastcost.query.side_tables import SideJoin, join_tables
from leastcost.store.versions import Store


@dataclass(frozen=True)
class Context:
    config: Config
    histories: Histories | None

    @classmethod
    def of(cls, config: Config, model: Model) -> Self:
        """A label that the config no longer calls mature is not used, whatever training did."""
        if (histories := model.features.histories) is None:
            return cls(config, None)
        if config.data.time is None:
            raise ConfigError(
                "This version reads its entities' past, so it needs `data.time`. Set it, or train again."
            )
        return cls(
            config,
            replace(histories, maturity=max(histories.maturity, maturity_of(config, histories.calendar))),
        )

    def __bool__(self) -> bool:
        return bool(self.histories or self.config.data.tables)

    def joined_columns(self) -> list[str]:
        return [name for join in SideJoin.open_all(self.config.data) for name in join.columns]

    def of_frame(
        self, frame: Frame, needed: Collection[str], optional: Collection[str | None], copied: Collection[str]
    ) -> tuple[dict[str, pa.ChunkedArray], list[str]]:
        """The columns that are asked for, as the config declares them, and with those that the frame gets.

        One that is only `copied` is left out if the frame can give it as it is. Also warnings.
        """
        data, present = self.config.data, Counter(column_names(frame))
        keys = [name for table in data.tables.values() for name in table.on]
        linking = [data.id, data.time, data.label, *keys, *(self.histories.inputs if self.histories else ())]
        linking, declared = linking if self else [], data.declared
        wanted = (*needed, *optional, *linking, *(name for name in copied if name in declared.columns))
        columns = select(frame, (name for name in wanted if name and present[name] == 1))
        columns |= {name: declared.read(name, columns[name]) for name in declared.columns if name in columns}
        lacking = [name for name in (*needed, *optional, *copied) if name and not present[name]]
        if not (self and len(frame)):
            return columns | {name: pa.chunked_array([], pa.null()) for name in lacking if self}, []
        rows = pa.table({name: columns[name] for name in linking if name in columns})
        scratch = Store.of(self.config).work / "decide" / uuid.uuid4().hex
        try:
            log = read_log(self.config) if self.histories else DecisionLog(self.config)
            with staged(rows, scratch) as source:
                source, told = self.add(source, scratch, log, taken=present)
                added = source.read(name for name in source.schema.names if name in lacking)
        finally:
            scratch.delete()
        return columns | select(added, added.column_names), told

    def add(
        self,
        rows: Rows,
        scratch: Location,
        log: DecisionLog,
        replaces: Location | None = None,
        share: Share = one_by_one,
        taken: Collection[str] = (),
    ) -> tuple[Rows, list[str]]:
        """Also warnings. The rows of an output that the batch `replaces` are no part of its past."""
        rows = join_tables(rows, joins := SideJoin.open_all(self.config.data), scratch, taken)
        warnings = [join.note for join in joins if join.unmatched]
        if not (self.histories and rows.rows):
            return rows, warnings
        with past_of(
            rows, self.histories, self.config, scratch, partial(self._decided, log, replaces)
        ) as events:
            warnings += holes(events)
            return with_histories(rows, events, scratch, share), warnings

    def _decided(
        self, log: DecisionLog, replaces: Location | None, start: float, end: float
    ) -> Iterator[pa.Table]:
        assert self.histories
        gone = [n for n, each in log.head.batches.items() if replaces and each.place == str(replaces)]
        facts = [
            *map(ENTITY.format, self.histories.entities),
            *map(AMOUNT.format, self.histories.subjects("amounts")),
        ]
        files = [file for file in log.head.files if overlap(file.times, (start, end))]
        wanted = (
            pc.field(IN_FORCE) & (pc.field(TIME) >= start) & ~pc.field(BATCH).isin(pa.array(gone, pa.int64()))
        )
        for table in log.tables(files, [BATCH, ID, KEY, TIME, LABEL, IN_FORCE, *facts]):
            yield table.filter(wanted)
