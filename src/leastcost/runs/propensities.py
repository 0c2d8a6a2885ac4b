"""Each training row's chance of a label: from `data.propensity`, or else from its decision."""

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.config import Config
from leastcost.costs.hidden import UNLABELLED, propensities
from leastcost.data.identity import row_keys
from leastcost.data.lookup import IdSlice, Lookup
from leastcost.data.source import Source
from leastcost.errors import DataError

COLUMN = "propensity"


def find_propensities(
    config: Config, frame: pd.DataFrame, y: np.ndarray
) -> tuple[np.ndarray | None, list[str]]:
    """None if decisions hide no labels. Also warnings."""
    if not config.reveals:
        return None, []
    name, id_column, warnings = config.data.propensity, config.data.id, []
    recorded = _checked(frame[name]) if name else np.full(len(frame), np.nan)
    if config.score and id_column and np.isnan(recorded).any():
        try:
            decided = _from_decisions(Source.open(config.score.output), id_column, frame, config.memory)
            recorded = np.where(np.isnan(recorded), decided, recorded)
        except DataError as error:
            warnings += [f"No propensity was read from `score.output`. {error}"] if config.explore else []
    if missing := np.sum((recorded == 1) & (y == UNLABELLED)):
        warnings.append(
            f"{missing:,} rows were sure to get a label but have none, so no figure speaks for them. "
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


def _from_decisions(decisions: Source, id_column: str, frame: pd.DataFrame, memory: int) -> np.ndarray:
    def chances(table: pa.Table) -> np.ndarray:
        return table[COLUMN].to_numpy()[:, np.newaxis]

    keys, found, names = row_keys(frame, id_column), np.full(len(frame), np.nan), decisions.schema.names
    theirs = f"input_{id_column}" if f"input_{id_column}" in names else id_column
    for ids in IdSlice.enough_for(2 * decisions.rows, memory // 4) if {COLUMN, theirs} <= set(names) else ():
        ours = ids.holds(keys)
        found[ours] = Lookup.read(decisions, theirs, [COLUMN], chances, ids).find(keys[ours])[0][:, 0]
    return found
