"""Numbers by id, from a table of any size."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from leastcost.columns.identity import NULL_KEY
from leastcost.config import Config
from leastcost.query.database import Columns, database, numbered


class Found(NamedTuple):
    """`values` [key, column] are NaN where a key has none, or several that disagree.

    `rows` counts each key's values in the first column.
    """

    values: np.ndarray
    rows: np.ndarray


def look_up(
    config: Config, keys: Iterable[np.ndarray], table: Iterable[Columns], width: int = 1
) -> Iterator[Found]:
    """One answer for each piece of `keys`. A piece of `table` has keys, and then `width` columns."""
    names = [f"v{at}" for at in range(width)]
    agreed = ", ".join(f"case when min({name}) = max({name}) then min({name}) end {name}" for name in names)
    with database(config) as db:
        sizes = db.load("wanted(place bigint, key ubigint)", numbered([piece] for piece in keys))
        db.load(f"given(key ubigint, {' double, '.join(names)} double)", table)
        db.make(
            "agreed", f"select key, count(v0) n, {agreed} from given where key != {NULL_KEY} group by key"
        )
        db.make("found", "from wanted left join agreed using (key)")
        for piece in db.pieces(f"select coalesce(n, 0), {', '.join(names)} from found order by place", sizes):
            rows, *values = (column.to_numpy() for column in piece.columns)
            yield Found(np.column_stack(values), rows)
