"""The slots of each day, week or month that the decisions in force have taken."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.times import periods_of
from leastcost.decision_log.files import LogFile, LogFiles, overlap
from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.schema import DECISION, IN_FORCE, LOCAL_TIME, action_codes, matrix, numbers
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


def usage_of(
    risks: np.ndarray, actions: np.ndarray, periods: np.ndarray, phases: np.ndarray, limited: list[int]
) -> Usages:
    rows = pd.Series(periods).groupby(periods).indices
    return {
        start: Usage().after(risks[at], actions[at], phases[at].max(), limited) for start, at in rows.items()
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
    return room


def _of_file(
    files: LogFiles,
    file: LogFile,
    per: str,
    names: tuple[str, ...],
    limited: tuple[int, ...],
    flips: np.ndarray | bool = False,
) -> Usages:
    table = files.read(file, [DECISION, IN_FORCE, LOCAL_TIME, *(f"cost_{name}" for name in names)])
    risks, actions = matrix(table, "cost_{}", names), action_codes(table, names)
    (periods, phases), in_force = periods_of(numbers(table, LOCAL_TIME), per), table[IN_FORCE].to_numpy()
    stay, go = (
        usage_of(risks[at], actions[at], periods[at], phases[at], [*limited])
        for at in (in_force ^ flips, in_force & flips)
    )
    return total([stay, {start: Usage(held=each.taken) for start, each in go.items()}])


_of_unchanged_file = lru_cache(maxsize=1024)(_of_file)
