"""Adds the histories to a source's rows. DuckDB sorts events by entity, and results back into place."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from leastcost.columns.identity import NULL_KEY
from leastcost.config import Config
from leastcost.features.aggregates import Aggregate, Histories
from leastcost.histories.events import AMOUNT, ASKED, Decided, Events
from leastcost.histories.windows import Windows, ticks
from leastcost.io.arrays import read_arrays, write_arrays
from leastcost.io.joined import Rows, joined
from leastcost.io.location import Location
from leastcost.io.parquet import BATCH_ROWS
from leastcost.io.source import Source
from leastcost.labels.feed import Classes
from leastcost.query.database import database

# A shard ends at the first change of entity after so many events.
SHARD_EVENTS = 200_000


@dataclass(frozen=True, repr=False)
class Shard:
    """All the events of some entities: the unit of work for a worker."""

    file: Location
    aggregates: tuple[Aggregate, ...]
    maturity: float
    classes: tuple[str, ...]

    def work(self) -> None:
        events = read_arrays(self.file)
        windows = Windows(events, self.maturity, self.classes)
        values = {str(at): windows.of(each) for at, each in enumerate(self.aggregates)}
        write_arrays(self.result, {"place": events["place"][events["asked"]], **values})

    @property
    def result(self) -> Location:
        return self.file.parent / f"result-{self.file.name}"


Share = Callable[[Sequence[Shard]], object]


def one_by_one(shards: Sequence[Shard]) -> None:
    for shard in shards:
        shard.work()


@contextmanager
def past_of(
    rows: Source, histories: Histories, config: Config, scratch: Location, decided: Decided = lambda *_: ()
) -> Iterator[Events]:
    with database(config) as db:
        events = Events(db, config, histories, Classes(config.data, histories.subjects("labels")))
        events.gather(rows.unfiltered(), decided, scratch)
        yield events


def with_histories(rows: Rows, events: Events, scratch: Location, share: Share = one_by_one) -> Rows:
    """`events` are the `past_of` the rows. A row with no entity or no time gets nulls."""
    histories, db, total = events.histories, events.db, sum(file.rows for file in rows.files)
    sizes = np.diff([*range(0, total, BATCH_ROWS), total]).tolist()
    for entity, column in zip(histories.entities, events.entities, strict=True):
        aggregates = tuple(each for each in histories.aggregates if each.entity == entity)
        folder, maturity = scratch / uuid.uuid4().hex, float(ticks(histories.maturity, histories.calendar))
        shards = []
        for number, arrays in enumerate(_by_entity(events, column)):
            shards.append(Shard(folder / f"{number}.npz", aggregates, maturity, tuple(events.classes.names)))
            write_arrays(shards[-1].file, arrays)
        share(shards)
        names = [f"v{at}" for at in range(len(aggregates))]
        results = ([*read_arrays(shard.result).values()] for shard in shards)
        db.load(f"results(place bigint, {' float, '.join(names)} float)", results)
        unknown = f"{column} = {NULL_KEY} or isfinite(time) is not true"
        db.run(f"insert into results(place) select n from rows where {ASKED} and ({unknown})")
        folder.delete()
        pieces = db.pieces(f"select {', '.join(names)} from results order by place", sizes)
        tables = (piece.rename_columns([each.name for each in aggregates]) for piece in pieces)
        rows = joined(rows, tables, scratch / f"{folder.name}.parquet")
        db.run("drop table results")
    return rows


def _by_entity(events: Events, column: str) -> Iterator[dict[str, np.ndarray]]:
    """Of the entities that are asked about, as `Windows` takes them."""
    histories, held = events.histories, list[list[np.ndarray]]()
    names = ["entity", "time", "known", "until", "place", "counted", "code"]
    names += map(AMOUNT.format, histories.subjects("amounts"))
    columns = ", ".join([column, "time, known, until, coalesce(place, -1), counted, code", *events.amounts])
    query = f"""select {columns} from events where {column} != {NULL_KEY}
        and {column} in (select {column} from events where place >= 0) order by {column}, time"""

    def shard() -> dict[str, np.ndarray]:
        arrays = dict(zip(names, map(np.concatenate, zip(*held, strict=True)), strict=True))
        times = {name: ticks(arrays[name], histories.calendar) for name in ("time", "known", "until")}
        return arrays | times | {"asked": arrays["place"] >= 0}

    for piece in events.db.rows(query):
        cut = int(np.searchsorted(piece[0], piece[0][-1]))
        if cut and sum(len(each[0]) for each in held) + cut >= SHARD_EVENTS:
            held.append([each[:cut] for each in piece])
            yield shard()
            held, piece = [], [each[cut:] for each in piece]
        held.append(piece)
    if held:
        yield shard()
