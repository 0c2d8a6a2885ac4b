"""The past of some rows, gathered in DuckDB: `data.path`, its labels, decided rows, and these rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from leastcost.columns.identity import NULL_KEY, entity_keys
from leastcost.columns.times import read_times
from leastcost.columns.values import as_numbers, plain
from leastcost.config import Config
from leastcost.errors import DataError
from leastcost.features.aggregates import Histories
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.labels.feed import Classes, Feed
from leastcost.labels.known import OutcomeLookup, identities
from leastcost.labels.source import open_outcomes
from leastcost.query.database import Columns, Database, numbered
from leastcost.query.row_groups import between
from leastcost.query.side_tables import SideJoin, join_tables

ENTITY, AMOUNT = "entity {}", "amount {}"
# Each row has a number, `n`. Those that are asked about count from 0, and the lowest speaks for its copies.
FIRST_STORED, FIRST_DECIDED = -(1 << 60), 1 << 60
ASKED = f"(n >= 0 and n < {FIRST_DECIDED})"
STORED, BATCH = -1, -2

Decided = Callable[[float, float], Iterable[pa.Table]]
"""The rows that were decided between two times, as the log has them."""


def event_facts(rows: pa.Table, entities: Iterable[str], amounts: Iterable[str]) -> dict[str, np.ndarray]:
    """What later rows need to know of these."""
    facts = {ENTITY.format(name): entity_keys(rows[name], name) for name in entities}
    for name in amounts:
        try:
            facts[AMOUNT.format(name)] = as_numbers(plain(rows[name])).astype(np.float64)
        except pa.ArrowException as error:
            raise DataError(
                f"Column {name!r} holds no numbers, as it did in training. Convert it."
            ) from error
    return facts


@dataclass
class Events:
    """After `gather`, the table `events` has what `Windows` takes, with entities `e0`… and amounts `a0`….

    The rows that are asked about lie from `first` to `last`, and `data.path` has rows `beyond` the first.
    """

    db: Database
    config: Config
    histories: Histories
    classes: Classes
    first: float = 0.0
    last: float = 0.0
    beyond: bool = False

    def gather(self, rows: Source, decided: Decided, scratch: Location) -> None:
        data, db, stored = self.config.data, self.db, self._stored()
        ours = {file.location for file in rows.files}
        origin = STORED if ours <= {file.location for file in stored.files} else BATCH
        columns = [
            *(f"{each} ubigint" for each in self.entities),
            *(f"{each} double" for each in self.amounts),
        ]
        db.load(
            f"rows(n bigint, origin int, id ubigint, key ubigint, time double, own double, "
            f"{', '.join(columns)})",
            numbered(self._read(rows, origin)),
        )
        self.first, self.last = db.value("select [min(time), max(time)] from rows where isfinite(time)")
        if self.first is None:
            self.first = self.last = self.histories.begins
        # A day more, since times are rounded.
        start = self.first - self.histories.reach - self.histories.calendar
        others = replace(
            stored, files=tuple(f for f in stored.files if origin == BATCH or f.location not in ours)
        )
        past = between(others, str(data.time), start, self.last)
        if {*self.histories.inputs} - {*past.schema.names}:
            past = join_tables(past, SideJoin.open_all(data), scratch)
        db.add("rows", numbered(self._read(past, STORED, start), FIRST_STORED))
        db.add("rows", numbered(filter(None, map(self._logged, decided(start, self.last))), FIRST_DECIDED))
        self.beyond = bool(
            db.value(f"select bool_or(origin = {STORED} and time >= {self.first!r}) from rows")
        )
        self._count_once()
        self._label(stored, start)

    @property
    def entities(self) -> list[str]:
        return [f"e{at}" for at in range(len(self.histories.entities))]

    @property
    def amounts(self) -> list[str]:
        return [f"a{at}" for at in range(len(self.histories.subjects("amounts")))]

    def _stored(self) -> Source:
        try:
            return Source.open(self.config.data.path).read_as(self.config.data.declared)
        except DataError as error:
            raise DataError(f"`data.entities` needs the past, which is in `data.path`. {error}") from error

    def _read(self, source: Source, origin: int, start: float | None = None) -> Iterator[Columns]:
        """A batch's own label is a placeholder, which counts only as it does beside `data.outcomes`."""
        data, time, histories = self.config.data, str(self.config.data.time), self.histories
        labels = (
            [data.label] if (origin == STORED or data.outcomes) and data.label in source.schema.names else []
        )
        names = [*filter(None, [data.id]), time, *histories.inputs, *labels]
        for table in source.batches(source.select(names, "read by `data.entities`").names):
            times, calendar = read_times(table[time], time)
            if calendar != histories.calendar and not np.isnan(times).all():
                raise DataError(
                    f"{time!r} holds {'dates' if calendar else 'numbers'} in {source.location}, unlike in "
                    "training, so its rows have no place in the past. Store it as it was then."
                )
            if start is not None:
                table, times = table.filter(near := (times >= start) & (times <= self.last)), times[near]
            if len(table):
                none = np.full(len(table), NULL_KEY, np.uint64)
                yield [
                    np.full(len(table), origin),
                    *(identities(table, data)[:2] if data.id else (none, none)),
                    times,
                    self.classes.codes(table[data.label]) if labels else np.full(len(table), np.nan),
                    *event_facts(table, histories.entities, histories.subjects("amounts")).values(),
                ]

    def _logged(self, table: pa.Table) -> Columns:
        """Nothing, of rows that were decided before their entities were named."""
        known, none = table.column_names, np.full(len(table), np.nan)
        entities = list(map(ENTITY.format, self.histories.entities))
        if not (len(table) and {*entities} & {*known}):
            return []
        labelled = self.config.data.outcomes and "label" in known
        return [
            *table.select(["batch", "id", "key", "time"]).columns,
            self.classes.codes(table["label"]) if labelled else none,
            *(table[name] if name in known else none for name in entities),
            *(
                table[name] if name in known else none
                for name in map(AMOUNT.format, self.histories.subjects("amounts"))
            ),
        ]

    def _count_once(self) -> None:
        """A row with no id is taken for the one that another source has at that time, with those entities."""
        alike = ", ".join(["time", *self.entities])
        self.db.run(
            f"""update rows set key = keyed.key from (
                select n, hash({alike}, row_number() over (partition by origin, {alike} order by n)) as key
                from rows where key = {NULL_KEY}) keyed where rows.n = keyed.n"""
        )
        self.db.make(
            "copied",
            f"""select key, arg_min(n, n + {2 * FIRST_DECIDED} * (own is null)::bigint) as first
            from rows group by key having count(*) > 1""",
        )

    def _label(self, stored: Source, start: float) -> None:
        data, db = self.config.data, self.db
        if data.outcomes and self.histories.subjects("labels"):
            feed = Feed(open_outcomes(data.outcomes, stored, self.config), data, self.histories.calendar)
            if time := feed.carried or data.outcome_time:
                feed = Feed(between(feed.source, time, start), data, feed.calendar)
            OutcomeLookup(self.config, feed, self.classes).timeline(db, "(select id, key, time from rows)")
        else:
            db.load("timeline(key ubigint, code double, known double, until double)", [])
        default = (
            f"case when id != {NULL_KEY} then {self.classes.default} end" if data.default_label else "null"
        )
        values = ", ".join(["time", *self.entities, *self.amounts])
        db.run(
            """create view once as select rows.*, coalesce(first = n, true) counted
            from rows left join copied using (key) where isfinite(time)"""
        )
        db.make(
            "events",
            f"""select case when {ASKED} then n end as place, counted, {values},
                case when counted then coalesce(own, {default}) end as code,
                '-inf'::double as known, coalesce(told, 'inf') as until
            from once left join (select key, min(known) told from timeline group by key) using (key)
            where counted or {ASKED}""",
        )
        db.run(
            f"""insert into events select null, false, {values}, code, known, until
            from once join timeline using (key) where counted and code is not null"""
        )
