"""Each training row's chance of a label: from `data.propensity`, or else from its decision."""

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.values import select
from leastcost.config import Config
from leastcost.costs.table import CostTable
from leastcost.decision_log.access import find_batches, read_log
from leastcost.decision_log.schema import ID, IN_FORCE, KEY, Facts, matrix
from leastcost.errors import DataError
from leastcost.io.location import Location
from leastcost.metrics.hidden import UNLABELLED, allow_for_overrides, is_contradicted, propensities
from leastcost.query.lookup import look_up

COLUMNS = ["propensity", "explored"]


def find_propensities(
    config: Config, frame: pd.DataFrame, y: np.ndarray
) -> tuple[np.ndarray | None, list[str]]:
    """None if decisions hide no labels. Also warnings."""
    if not config.reveals:
        return None, []
    name, id_column, warnings = config.data.propensity, config.data.id, []
    recorded = _checked(frame[name]) if name else np.full(len(frame), np.nan)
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


def _checked(column: pd.Series) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := column.notna().to_numpy() & ~((values >= 0) & (values <= 1))).any():
        raise DataError(
            f"`data.propensity` names {column.name!r}, but {wrong.sum():,} of its values, such as "
            f"{str(column[wrong].iloc[0])[:80]!r}, are no chance from 0 to 1. Mend them, or make them null."
        )
    return values


def _from_decisions(config: Config, frame: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """By the row's key where it has a time, or else by its id, if all that id's decisions agree."""
    data, score = config.data, config.score
    log = find_batches(config, Location.of(score.output)).log if score else read_log(config)
    if not log.head.files:
        return np.full(len(frame), np.nan)
    names = [name for name in (data.id, data.time) if name and name in frame]
    keys = Facts(data, CostTable((), (), ()), ()).of(pa.table(select(frame, names)))

    def look_up_by(key: str) -> np.ndarray:
        tables = (
            each.filter(each[IN_FORCE]) for each in log.tables(log.head.files, [key, IN_FORCE, *COLUMNS])
        )
        recorded = (
            [each[key], *matrix(each, "{}", COLUMNS).T] for each in tables if COLUMNS[0] in each.column_names
        )
        (found,) = look_up(config, [keys[key].to_numpy()], recorded, len(COLUMNS))
        return found.values

    found = look_up_by(ID)
    if data.time in names:
        timed = look_up_by(KEY)
        found = np.where(np.isnan(timed), found, timed)
    return allow_for_overrides(found[:, 0], found[:, 1] == 1, y != UNLABELLED)
