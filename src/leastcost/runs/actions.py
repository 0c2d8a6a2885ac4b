"""The action that each training row got, and its chance: from the data, or else from the decision log."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.config import Config
from leastcost.costs.names import class_name, class_positions, label_counts, near_misses
from leastcost.costs.table import CostTable
from leastcost.decision_log.schema import DECISION, PRICE, LoggedRows, action_codes, matrix, numbers
from leastcost.errors import DataError, listed, nearest
from leastcost.metrics.steps import MOST_NAMES, Step, Steps
from leastcost.runs.propensities import checked_chances, logged_values
from leastcost.training.assignment import estimate_propensities
from leastcost.training.dataset import Dataset

NO_HIDDEN_CAUSE = (
    "The figures assume that nothing outside the data's columns swayed both an action and its outcome."
)


def read_actions(column: pd.Series, actions: tuple[str, ...], key: str) -> np.ndarray:
    """Codes, and -1 for a null. `key` is the config's for this column."""
    names = [class_name(action) for action in actions]
    if strangers := [name for name in label_counts(column) if name and name not in names]:
        raise DataError(
            f"`{key}` {column.name!r} holds {listed(strangers)}, but the actions are "
            f"{listed(actions)}.{near_misses(strangers, names)} Spell them as the costs do, or use null."
        )
    return class_positions(column, names)


def find_actions(config: Config, frame: pd.DataFrame, table: CostTable) -> tuple[np.ndarray, np.ndarray]:
    """-1 for an action that is unknown, and NaN for such a chance. A decision that was not drawn has 1."""
    data, unknown = config.data, np.full(len(frame), np.nan)
    taken = (
        read_actions(frame[data.action], table.actions, "data.action") if data.action in frame else unknown
    )
    chances = checked_chances(frame[data.propensity]) if data.propensity in frame else unknown
    if data.id:

        def decided(rows: pa.Table) -> list[np.ndarray]:
            return [
                action_codes(rows, table.actions) * 1.0,
                np.nan_to_num(numbers(rows, "propensity"), nan=1),
            ]

        decisions, theirs = logged_values(config, frame, [DECISION, "propensity"], decided).T
        taken = np.where(taken >= 0, taken, decisions)
        # Whoever overrode a decision had reasons that are not on record.
        chances = np.where(
            np.isnan(chances) & (decisions >= 0), np.where(taken == decisions, theirs, 1), chances
        )
    taken = np.nan_to_num(taken, nan=-1).astype(np.intp)
    if absent := [name for code, name in enumerate(table.actions) if code not in taken]:
        if data.action not in frame:
            raise DataError(
                f"The data has no column {data.action!r} (`data.action`), and in the decision log no row got "
                f"{listed(absent)}.{nearest(data.action or '', frame.columns) or ' Add that column.'}"
            )
        raise DataError(
            f"No past row got {listed(absent)} in {data.action!r} or in the decision log, so its effect "
            "cannot be learned. Add rows that got it, or take it out of `costs`."
        )
    return taken, chances


def with_chances(data: Dataset, recorded: np.ndarray, seed: int) -> tuple[Dataset, list[str], list[str]]:
    """Those that were not `recorded` are estimated. Also notes and warnings."""
    chances, unknown, notes, warnings = np.where(recorded < 1, recorded, 0), np.isnan(recorded), [], []
    if unknown.any():
        chances[unknown], at_random = estimate_propensities(data.take(unknown), seed)
        rows = f"For {unknown.sum():,} rows, no chance of their action is on record."
        if at_random:
            notes.append(
                f"{rows} No column tells who got which, so they count as drawn at random. {NO_HIDDEN_CAUSE}"
            )
        elif chances[unknown].any():
            warnings.append(f"{rows} Theirs were not drawn at random, so it is estimated. {NO_HIDDEN_CAUSE}")
    if not chances.any():
        warnings.append(
            "No row had a chance of every action, so the effects rest on the model alone, and no money can "
            "be measured. Set `explore`, which keeps a control group."
        )
    return replace(data, chance=chances), notes, warnings


def logged_step(config: Config, data: Dataset, frame: pd.DataFrame) -> Step | None:
    """What the decisions for these rows show of an effect that the config does not name."""
    table = data.table
    if config.data.action or config.reveals or not config.data.id or max(data.costs.shape[1:]) > MOST_NAMES:
        return None

    def decided(rows: pa.Table) -> list[np.ndarray]:
        logged = LoggedRows.of(rows, table)
        return [
            logged.actions * 1.0,
            *(logged.risks + logged.prices).T,
            *matrix(rows, "p_{}", table.classes).T,
        ]

    columns = [DECISION, *(each.format(name) for each in ("cost_{}", PRICE) for name in table.actions)]
    columns += map("p_{}".format, table.classes)
    found = logged_values(config, frame, columns, decided, 1 + len(table.actions) + len(table.classes))
    known = np.isfinite(found).all(axis=1) & data.has_label & (found[:, 0] >= 0)
    actions, risks, p = np.hsplit(found[known], [1, 1 + len(table.actions)])
    rows = data.take(known)
    return Steps.of(
        table, actions[:, 0].astype(np.intp), risks, p, rows.costs, rows.y, data.prior_ratio
    ).find()
