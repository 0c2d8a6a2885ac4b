"""The slots of each day, week or month that the decisions in force have taken."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.times import periods_of
from leastcost.decision_log.files import LogFile, LogFiles, overlap
from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.schema import DECISION, IN_FORCE, LOCAL_TIME, SPEND, action_codes, matrix, numbers
from leastcost.policy.chunks import Chunk
from leastcost.policy.quota import LAST_PERIODS, Quota, Usage

MOST_DAYS = {"day": 1, "week": 7, "month": 31}
# Earlier periods only show what risks are usual, for which so many rows are enough.
EARLIER_ROWS = 50_000

Usages = dict[float, Usage]


def read_usage(log: DecisionLog, quota: Quota, periods: np.ndarray, flips: np.ndarray) -> Usages:
    """Of these periods and a few before, once the decisions at `flips` have given way or come into force.

    The slots of those that give way are `held`.
    """
    if np.isnan(periods).all():
        return {}
    # Files have their times in UTC, which is less than a day from any zone.
    days, first = MOST_DAYS[quota.volumes.per], np.nanmin(periods) - 1
    files = [file for file in log.head.files if overlap(file.times, (first, np.nanmax(periods) + days + 1))]
    earlier = [f for f in log.head.files if f.times and first - LAST_PERIODS * days <= f.times[1] < first]
    earlier.sort(key=lambda file: file.times or (), reverse=True)
    files += earlier[: np.searchsorted(np.cumsum([file.rows for file in earlier]), EARLIER_ROWS) + 1]
    terms = quota.volumes.per, quota.actions, tuple(quota.limited)
    return total(
        _of_file(log.files, file, *terms, own)
        if (own := flips[log.places[file]]).any()
        else _of_unchanged_file(log.files, file, *terms)
        for file in files
    )


def usage_of(rows: Chunk, actions: np.ndarray, limited: list[int]) -> Usages:
    periods = pd.Series(rows.periods).groupby(rows.periods).indices
    return {
        s: Usage().after(rows.take(at), actions[at], rows.phases[at].max(), limited)
        for s, at in periods.items()
    }


def total(parts: Iterable[Mapping[float, Usage]]) -> Usages:
    usage: Usages = {}
    for start, more in (item for part in parts for item in part.items()):
        had = usage.get(start, Usage())
        usage[start] = Usage(
            had.rows + more.rows,
            max(had.phase, more.phase),
            had.taken + more.taken,
            had.risks + more.risks,
            had.held + more.held,
            had.spent + more.spent,
            had.held_money + more.held_money,
        )
    return usage


def have_room(log: DecisionLog, quota: Quota, flips: np.ndarray, rows: pa.Table) -> np.ndarray:
    """Which of these logged decisions can come into force within the limits. The first go first."""
    periods, actions = (
        periods_of(numbers(rows, LOCAL_TIME), quota.volumes.per)[0],
        action_codes(rows, quota.actions),
    )
    usage, room = read_usage(log, quota, periods, flips), np.ones(len(rows), bool)
    for start, at in pd.Series(periods).groupby(periods).indices.items():
        used = usage.get(start, Usage())
        for action, free in quota.left(used, used.rows).items():
            room[at[actions[at] == action][free:]] = False
        spent = np.nan_to_num(matrix(rows, SPEND, quota.actions))[at, actions[at]] * room[at]
        room[at] &= (spent == 0) | (np.cumsum(spent) <= quota.money_left(used))
    return room


def _of_file(
    files: LogFiles,
    file: LogFile,
    per: str,
    names: tuple[str, ...],
    limited: tuple[int, ...],
    flips: np.ndarray | bool = False,
) -> Usages:
    by_action = [pattern.format(name) for pattern in ("cost_{}", SPEND) for name in names]
    table = files.read(file, [DECISION, IN_FORCE, LOCAL_TIME, *by_action])
    (periods, phases), in_force = periods_of(numbers(table, LOCAL_TIME), per), table[IN_FORCE].to_numpy()
    spends, actions = np.nan_to_num(matrix(table, SPEND, names)), action_codes(table, names)
    rows = Chunk.of(matrix(table, "cost_{}", names), spends=spends, periods=periods, phases=phases)
    stay, go = (
        usage_of(rows.take(at), actions[at], [*limited]) for at in (in_force ^ flips, in_force & flips)
    )
    return total([stay, {start: Usage(held=each.taken, held_money=each.spent) for start, each in go.items()}])


_of_unchanged_file = lru_cache(maxsize=1024)(_of_file)
