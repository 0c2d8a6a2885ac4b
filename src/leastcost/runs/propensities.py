"""Each training row's chance of a label: from `data.propensity`, or else from its decision."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.values import select
from leastcost.config import Config
from leastcost.costs.table import CostTable
from leastcost.decision_log.access import find_batches, read_log
from leastcost.decision_log.schema import DECISION, ID, IN_FORCE, KEY, TIME, Facts, action_codes, matrix
from leastcost.errors import DataError
from leastcost.io.location import Location
from leastcost.metrics.hidden import UNLABELLED, allow_for_overrides, is_contradicted, propensities
from leastcost.query.lookup import look_up


def find_propensities(
    config: Config, frame: pd.DataFrame, y: np.ndarray
) -> tuple[np.ndarray | None, list[str]]:
    """None if decisions hide no labels. Also warnings."""
    if not config.reveals:
        return None, []
    name, id_column, warnings = config.data.propensity, config.data.id, []
    recorded = checked_chances(frame[name]) if name else np.full(len(frame), np.nan)
    if is_contradicted(y, recorded):
        recorded, warnings = (
            np.full(len(y), np.nan),
            [
                f"Far more rows have a label than the chances in {name!r} allow, so those are not used. "
                "`data.propensity` must be each row's chance of getting a label."
            ],
        )
    if id_column and np.isnan(recorded).any():
        recorded = np.where(np.isnan(recorded), _from_decisions(config, frame, y), recorded)
    if missing := np.sum((recorded == 1) & (y == UNLABELLED)):
        warnings.append(
            f"{missing:,} rows should have a label but have none, and count as having had no chance. "
            "If labels take time, set `data.maturity`."
        )
    return propensities(y, recorded), warnings


def checked_chances(column: pd.Series) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := column.notna().to_numpy() & ~((values >= 0) & (values <= 1))).any():
        raise DataError(
            f"`data.propensity` names {column.name!r}, but {wrong.sum():,} of its values, such as "
            f"{str(column[wrong].iloc[0])[:80]!r}, are no chance from 0 to 1. Mend them, or make them null."
        )
    return values


def without_hidden_defaults(
    config: Config, frame: pd.DataFrame, y: np.ndarray, table: CostTable
) -> np.ndarray:
    """That no outcome came says nothing of a row whose action hid its label."""
    data, exploration = config.data, config.exploration(table.actions)
    if not (exploration and data.outcomes and data.default_label in table.classes):
        return y
    (revealed,) = logged_values(
        config,
        frame,
        [DECISION],
        lambda rows: [np.isin(action_codes(rows, table.actions), exploration.reveals) * 1.0],
    ).T
    given = checked_chances(frame[data.propensity]) if data.propensity else np.full(len(y), np.nan)
    if unclear := np.sum(np.isnan(revealed) & (given > 0) & (given < 1)):
        raise DataError(
            f"{unclear:,} rows may have had their label hidden, and the log has no decision for them, so "
            "`data.default_label` cannot be applied. List every label that was seen in `data.outcomes`."
        )
    hidden = (revealed == 0) | (np.isnan(revealed) & (given == 0))
    return np.where(hidden & (y == table.classes.index(data.default_label)), UNLABELLED, y)


def _from_decisions(config: Config, frame: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    columns = ["propensity", "explored"]
    propensity, explored = logged_values(config, frame, columns, lambda rows: matrix(rows, "{}", columns).T).T
    return allow_for_overrides(propensity, explored == 1, y != UNLABELLED)


def logged_values(
    config: Config,
    frame: pd.DataFrame,
    columns: list[str],
    numbers: Callable[[pa.Table], Iterable[np.ndarray]],
    width: int = 0,
) -> np.ndarray:
    """[row, column]: by the row's key where it has a time, or else by its id, if its decisions agree.

    `numbers` makes `width` columns of the log's, or else as many as there are of those.
    """
    data, score, width = config.data, config.score, width or len(columns)
    log = find_batches(config, Location.of(score.output)).log if score else read_log(config)
    if not log.head.files:
        return np.full((len(frame), width), np.nan)
    names = [name for name in (data.id, data.time) if name and name in frame]
    keys = Facts(data, CostTable((), (), ()), ()).of(pa.table(select(frame, names)))

    def look_up_by(key: str, untimed: bool = False) -> np.ndarray:
        tables = (
            each.filter(each[IN_FORCE].to_numpy() & (each[TIME].is_null().to_numpy() | (not untimed)))
            for each in log.tables(log.head.files, [key, IN_FORCE, TIME, *columns])
        )
        recorded = ([each[key], *numbers(each)] for each in tables if columns[0] in each.column_names)
        (found,) = look_up(config, [keys[key].to_numpy()], recorded, width)
        return found.values

    if data.time not in names:
        return look_up_by(ID)
    # A decision that has a time is not that of its id's row at another.
    timed = look_up_by(KEY)
    return np.where(np.isnan(timed), look_up_by(ID, untimed=not config.reveals), timed)
