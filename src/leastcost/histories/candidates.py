"""The aggregates that training tries. Each entity's windows suit how often it recurs."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from leastcost.columns.identity import NULL_KEY, entity_keys
from leastcost.columns.schema import kind_of
from leastcost.columns.times import read_times
from leastcost.config import Config
from leastcost.config.fields import span
from leastcost.errors import DataError
from leastcost.features.aggregates import Aggregate, Histories
from leastcost.io.source import Source

DAYS = (1 / 24, 1, 7, 30, 90, 365, 1095, 3650)
WINDOWS, MOST_CLASSES, MOST_AMOUNTS = 4, 3, 2
SAMPLED_ROWS = 200_000


def candidates(rows: Source, config: Config, counts: Mapping[str, int]) -> Histories | None:
    """`counts` are the rows of each class whose rates may be counted. None if no entity ever recurs."""
    data, time = config.data, str(config.data.time)
    first = next(rows.batches([time, *_numbers(rows, config)]))
    calendar, amounts = read_times(first[time], time)[1], _amounts(first.drop_columns(time), config)
    classes, aggregates = sorted(counts, key=lambda name: -counts[name])[1 : MOST_CLASSES + 1], []
    for entity in data.entities:
        if not (windows := _windows(*_sample(rows, entity, time), calendar)):
            continue
        each = [("rows", ""), *[("labelled", "")] * bool(classes), *(("rate", name) for name in classes)]
        each += [("relative", name) for name in amounts]
        once = [("since row", ""), *((m, name) for m in ("since class", "last class") for name in classes)]
        aggregates += [Aggregate(entity, m, w, calendar, subject) for m, subject in each for w in windows]
        aggregates += [Aggregate(entity, m, windows[-1], calendar, subject) for m, subject in once]
    if taken := [each.name for each in aggregates if each.name in rows.schema.names]:
        raise DataError(f"The column {taken[0]!r} has the name of a history. Rename it.")
    return Histories(tuple(aggregates), maturity_of(config, calendar)) if aggregates else None


def maturity_of(config: Config, calendar: bool) -> float:
    """Where nothing says when labels come, it is taken that a day's batch cannot know its own."""
    if config.data.maturity is None:
        return float(calendar and not config.data.outcome_time)
    return span(config.data.maturity, calendar, "data.maturity")


def _numbers(rows: Source, config: Config) -> list[str]:
    data = config.data
    others = {
        *config.roles,
        *data.entities,
        *data.exclude,
        *(k for k, v in data.types.items() if v != "number"),
    }
    # A direction has to hold for all that is made from a column.
    others |= {name for columns in (config.monotone or {}).values() for name in columns}
    names = rows.readable(name for name in rows.schema.names if name not in others)
    return [name for name in names if kind_of(rows.schema.field(name).type) == "number"]


def _amounts(numbers: pa.Table, config: Config) -> list[str]:
    """The numbers that the costs read, or else those with the most values."""
    values = {name: len(numbers[name].unique()) for name in numbers.column_names}
    names = [name for name in config.cost_table().columns if name in values] or list(values)
    return [name for name in sorted(names, key=lambda name: -values[name])[:MOST_AMOUNTS] if values[name] > 2]


def _sample(rows: Source, entity: str, time: str) -> tuple[np.ndarray, np.ndarray]:
    """The keys and times of all the rows of some entities."""
    keys, times, highest = np.zeros(0, np.uint64), np.zeros(0), np.uint64(2**64 - 1)
    for table in rows.batches([entity, time]):
        new, when = entity_keys(table[entity], entity), read_times(table[time], time)[0]
        kept = (new != NULL_KEY) & (new <= highest) & np.isfinite(when)
        keys, times = np.append(keys, new[kept]), np.append(times, when[kept])
        if len(keys) > 2 * SAMPLED_ROWS and (cut := np.partition(keys, SAMPLED_ROWS)[SAMPLED_ROWS]) < highest:
            keys, times, highest = keys[keys <= cut], times[keys <= cut], cut
    return keys, times


def _windows(keys: np.ndarray, times: np.ndarray, calendar: bool) -> list[float]:
    """From the longest that is shorter than the usual gap between an entity's rows, to the data's span."""
    order = np.lexsort((times, keys))
    gaps = np.diff(times[order])[keys[order][1:] == keys[order][:-1]]
    if not len(gaps := gaps[gaps > 0]):
        return []
    usual = float(np.median(gaps))
    ladder = np.array(
        DAYS if calendar else [float(f"{usual * 4.0**step:.1g}") for step in range(-1, WINDOWS)]
    )
    start = max(
        int(np.searchsorted(ladder, usual * (1 - 1e-9))) - 1,
        int(np.searchsorted(ladder, gaps.min() * (1 - 1e-9))),
    )
    end = min(start + WINDOWS, int(np.searchsorted(ladder, np.ptp(times))) + 1)
    return ladder[start:end].tolist()
