"""What was known of a row's class at a time. Training, the backtest and monitoring all ask here.

An outcome belongs to the row whose time it carries, or else to its id's newest row before it became known.
Of a row's outcomes the latest counts. A row with none has its own label, or else `data.default_label`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa

from leastcost.columns.identity import NULL_KEY, id_keys, paired_keys, timed_keys, value_sums
from leastcost.columns.times import read_times
from leastcost.config import Config
from leastcost.config.schema import DataConfig
from leastcost.errors import DataError
from leastcost.labels.feed import Classes, Feed
from leastcost.query.database import Columns, Database, database, numbered

# Rows that cannot be labelled are left out, unless they are this many and this share of a class.
MANY_DOUBTED, MOST_DOUBTED = 5, 0.05


def identities(rows: pa.Table, data: DataConfig) -> list[np.ndarray]:
    """The ids, keys and times of rows. With no time, a row is known by its id and its values."""
    ids = id_keys(rows[data.id], str(data.id))
    if not data.time:
        return [ids, paired_keys(ids, value_sums(rows)), np.full(len(ids), np.nan)]
    times, calendar = read_times(rows[data.time], data.time)
    return [ids, timed_keys(ids, times, calendar), times]


@dataclass(frozen=True)
class Known:
    """For each row, the number of its `outcomes`, and the `low`est and `high`est code that they allow.

    A row is `shared` if its id has other rows too, and nothing tells whose the outcomes are.
    `values` [row, column] are what else the outcomes agree on. NaN is for none.
    """

    outcomes: np.ndarray
    low: np.ndarray
    high: np.ndarray
    shared: np.ndarray
    has_id: np.ndarray
    values: np.ndarray

    def take(self, rows: np.ndarray) -> "Known":
        return Known(*(each[rows] for each in vars(self).values()))

    @property
    def doubted(self) -> np.ndarray:
        return self.shared | (self.low < self.high)

    def codes(self, own: np.ndarray, default: float, visible: np.ndarray | bool = True) -> np.ndarray:
        """Each row's class, or NaN. Silence says nothing of a row whose action left it not `visible`."""
        assumed = np.where(np.isnan(own) & self.has_id, default, own)
        return np.select([self.doubted, self.outcomes > 0, visible], [np.nan, self.low, assumed], np.nan)


@dataclass
class Doubts:
    """Rows by their class's code: those that are `settled`, and those `doubted` that may be of it."""

    settled: Counter[int] = field(default_factory=Counter)
    doubted: Counter[int] = field(default_factory=Counter)
    shared: int = 0
    rows: int = 0

    def add(self, known: Known, codes: np.ndarray) -> None:
        doubted = known.doubted
        self.settled += _tally(codes)
        self.doubted += _tally(known.low[doubted]) + _tally(known.high[known.low < known.high])
        self.shared, self.rows = self.shared + known.shared.sum(), self.rows + doubted.sum()

    def refuse_many(self, names: Sequence[str], id_column: str) -> None:
        """Leaving them out would move a class's share."""
        for code, rows in self.doubted.items():
            if rows < MANY_DOUBTED or rows <= MOST_DOUBTED * (rows + self.settled[code]):
                continue
            cause = (
                f"{self.shared:,} rows share their {id_column!r} with another row, and nothing tells which "
                "row each outcome is for. Give each row an id of its own, or set `data.time` and give the "
                "outcomes that column or a `data.outcome_time`."
                if 2 * self.shared > self.rows
                else f"The outcomes of {self.rows:,} rows disagree, and nothing tells which came last. "
                "Name the column that dates them as `data.outcome_time`, or keep one outcome for each row."
            )
            raise DataError(f"{cause} Without those rows, the share of {names[code]!r} would be wrong.")


@dataclass
class OutcomeLookup:
    """`values` gives `width` more numbers for each outcome, from the columns `read`.

    After a lookup, `counts` has the outcomes that were `given`, `matched` by id and `owned` by a row.
    Where no id recurs, it also has the `ids` with outcomes, and the rows `with any`.
    """

    config: Config
    feed: Feed
    classes: Classes
    read: Sequence[str] = ()
    values: Callable[[pa.Table], Sequence[np.ndarray]] = lambda table: ()
    width: int = 0
    counts: dict[str, int] = field(default_factory=dict)

    def known(
        self, wanted: Iterable[Columns], others: Iterable[Columns], before: float | None = None
    ) -> Iterator[Known]:
        """One answer for each piece that is `wanted`, by the outcomes that were known `before` a time.

        A piece has the ids, keys and times of rows. An outcome may belong to one of the `others` instead.
        """
        names = [f"v{at}" for at in range(self.width)]
        with database(self.config) as db:
            sizes = db.load("wanted(place bigint, id ubigint, key ubigint, time double)", numbered(wanted))
            db.load("others(id ubigint, key ubigint, time double)", others)
            self._assign(db, "(select id, key, time from wanted union all from others)", before, names)
            agreed = "".join(
                f", case when min({each}) = max({each}) then min({each}) end {each}" for each in names
            )
            db.make(
                "latest", "select key, count(*) n, max(rank) as rank from owned where code >= 0 group by key"
            )
            db.make(
                "last",
                "from owned left join latest using (key) where code is null or owned.rank = latest.rank",
            )
            db.make(
                "agreed",
                f"select key, max(n) n, min(code) low, max(code) high {agreed} from last group by key",
            )
            db.make("found", "from (select place, id, key from wanted) left join agreed using (key)")
            columns = chain(
                [
                    "coalesce(n, unclear.outcomes, 0)",
                    "coalesce(found.low, unclear.low)",
                    "coalesce(found.high, unclear.high)",
                ],
                ["n is null and unclear.outcomes is not null", f"id != {NULL_KEY}", *names],
            )
            query = f"select {', '.join(columns)} from found left join unclear using (id) order by place"
            for piece in db.pieces(query, sizes):
                n, low, high, shared, has_id, *values = (column.to_numpy() for column in piece.columns)
                yield Known(n, low, high, shared, has_id, np.reshape(values, (self.width, len(piece))).T)

    def timeline(self, db: Database, rows: str) -> None:
        """Makes `timeline(key, code, known, until)`: each class that one of the `rows` was known to have.

        An outcome that has only a date counts from the end of that day. A code is null where they disagree.
        """
        self._assign(db, rows, None, [])
        known = "known + (known = floor(known))::int" if self.feed.calendar else "known"
        db.make(
            "changes",
            f"""select key, coalesce({known}, '-inf') as known, arg_min(code, (-rank, code)) low,
            arg_max(code, (rank, code)) high from owned where code >= 0 group by all""",
        )
        db.make(
            "timeline",
            """select key, case when low = high then low end code, known,
            lead(known, 1, 'inf'::double) over (partition by key order by known) as until from changes""",
        )

    def _assign(self, db: Database, rows: str, before: float | None, names: list[str]) -> None:
        """Makes `owned`, the outcomes by their row's key, and `unclear`, those known only by their id."""
        feed, told = self.feed, ", ".join(["known", "rank", "code", *names])
        tables = feed.source.batches([*feed.columns, *self.read]) if feed.source.rows else ()
        given = (
            [*feed.facts(each), self.classes.codes(each[feed.data.label]), *self.values(each)]
            for each in tables
        )
        db.load(
            f"given(id ubigint, carried ubigint, ends double, {told.replace(',', ' double,')} double)", given
        )
        db.make(
            "ids",
            f"""select id, coalesce(arg_min(key, time), min(key)) as key, min(key) != max(key) several,
            min(time) as first, count(time) = count(*) timed
            from {rows} where id != {NULL_KEY} group by id""",
        )
        exact = f"carried in (select key from {rows})" if self.feed.carried else "false"
        db.make("matched", f"select *, ends is not null and {exact} as exact from given join ids using (id)")
        # Where few outcomes have a row's very time, that column says when they came, or has lost precision.
        by_id = "select bool_or(exact)::int hit from matched where timed and ends >= first group by id"
        strict = db.value(f"select coalesce(avg(hit), 1) > 0.5 from ({by_id})")
        on_time = "true" if before is None else f"coalesce(known < {float(before)!r}::double, true)"
        dated = f"""(select *, coalesce(case when timed then ends end, known) as moment from matched
            where {on_time} and not exact and not ({strict} and timed and ends is not null))"""
        # A date is midnight, which is before most of that day's rows. A date that was only guessed to be
        # an outcome's takes no label from its id's one row.
        after_first = "moment > first - 1" if self.feed.calendar else "moment >= first"
        guessed = f"{not self.feed.data.outcome_time} and ends is null"
        db.make("recurring", f"select distinct * from {rows} semi join (from ids where several) using (id)")
        db.make(
            "owned",
            f"""select carried as key, {told} from matched where exact and {on_time}
            union all select key, {told} from {dated}
                where not several and ({guessed} or ({after_first}) is not false)
            union all select coalesce(recurring.key, each.key), {told}
                from (from {dated} where several and timed and {after_first}) as each
                asof left join recurring on each.id = recurring.id and moment > recurring.time""",
        )
        db.make(
            "unclear",
            f"""select id, count(*) outcomes, min(code) low, max(code) high from {dated}
            where several and code >= 0 and (moment is null or not timed) group by id""",
        )
        counts = {name: f"select count(code) from {name}" for name in ("given", "matched", "owned")}
        if self.feed.dated_by and not db.value("select count(*) from recurring"):
            counts["ids"] = "select count(distinct id) from matched where code >= 0"
            counts["with any"] = "select count(distinct key) from owned where code >= 0"
        self.counts = {name: int(db.value(query)) for name, query in counts.items()}


def _tally(codes: np.ndarray) -> Counter[int]:
    return +Counter(dict(enumerate(np.bincount(codes[~np.isnan(codes)].astype(np.intp)).tolist())))
