"""Each training row's chance of a label: from `data.propensity`, or else from its decision."""

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.identity import row_keys
from leastcost.config import Config
from leastcost.errors import DataError
from leastcost.io.files import NoFilesError
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.metrics.hidden import UNLABELLED, allow_for_overrides, is_contradicted, propensities
from leastcost.query.lookup import IdSlice, Lookup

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
    if config.score and id_column and np.isnan(recorded).any() and Location.of(config.score.output).exists():
        try:
            decided = _from_decisions(
                Source.open(config.score.output), id_column, frame, y, config.memory_budget
            )
            recorded = np.where(np.isnan(recorded), decided, recorded)
        except DataError as error:
            if not isinstance(error, NoFilesError):
                warnings.append(f"No propensity was read from `score.output`. {error}")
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


def _from_decisions(
    decisions: Source, id_column: str, frame: pd.DataFrame, y: np.ndarray, memory: int
) -> np.ndarray:
    def chances(table: pa.Table) -> np.ndarray:
        return np.column_stack([table[name].cast(pa.float64()).to_numpy() for name in COLUMNS])

    keys, found, names = row_keys(frame, id_column), np.full((len(frame), 2), np.nan), decisions.schema.names
    theirs = f"input_{id_column}" if f"input_{id_column}" in names else id_column
    for ids in (
        IdSlice.enough_for(3 * decisions.rows, memory // 4) if {*COLUMNS, theirs} <= set(names) else ()
    ):
        ours = ids.holds(keys)
        found[ours] = Lookup.read(decisions, theirs, COLUMNS, chances, ids, 2).find(keys[ours])[0]
    return allow_for_overrides(found[:, 0], found[:, 1] == 1, y != UNLABELLED)
