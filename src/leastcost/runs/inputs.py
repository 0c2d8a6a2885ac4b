"""From a config and its checked Parquet to what the training core takes: plans and data sets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from leastcost.config import Config, WeightColumn
from leastcost.costs.description import oddities
from leastcost.costs.names import encode_labels
from leastcost.costs.table import CostTable
from leastcost.data.check_report import CheckReport
from leastcost.data.duplicates import copies, twins
from leastcost.data.history import History
from leastcost.data.leakage import leakage_warnings
from leastcost.data.sample import load_rows
from leastcost.data.schema import kind_of
from leastcost.data.times import as_times, is_calendar
from leastcost.learners.metacost.ensemble import Resampling
from leastcost.learners.weights import checked, given_by_class
from leastcost.training.dataset import Dataset
from leastcost.training.plan import Plan
from leastcost.training.selection import candidates, with_strategy
from leastcost.training.splits import group_codes
from leastcost.training.strategies import strategy


@dataclass(frozen=True)
class TrainingData:
    """The rows in memory, as they came and as learners take them, with features learned from all of them."""

    frame: pd.DataFrame
    data: Dataset
    notes: list[str]
    warnings: list[str]


def plans_of(config: Config, name: str = "") -> list[Plan]:
    """The plans that the config's strategy, or the named one, asks for."""
    name, resampling = name or config.strategy, Resampling(**config.metacost.model_dump(), seed=config.seed)
    plan = Plan(name, config.learner, config.weights, config.decide, config.select, resampling, config.seed)
    if name == "auto":
        return candidates(plan, config.auto.candidates)
    # Fifty blends take hours, so MetaCost gets them only when they are asked for by name.
    slow = strategy(name).relabels and "learner" not in config.model_fields_set
    return [with_strategy(plan.with_fast_learner() if slow else plan, name)]


def load_training_data(config: Config, source: History, checks: CheckReport) -> TrainingData:
    counts, keys = checks.counts, config.data
    classes, totals = tuple(counts), np.array(list(counts.values()), dtype=np.float64)
    table = config.cost_table().resolve(classes, totals)
    unread = set(config.data.exclude) - {*_roles(config), *table.columns}
    columns = [name for name in source.schema.names if name not in unread]
    frame, positions = load_rows(source, columns, config.data.label, counts, config.memory, config.seed)
    y = encode_labels(frame[config.data.label], classes)
    prior_ratio, notes = _prior_ratio(config, classes, totals, np.bincount(y, minlength=len(classes)))
    priced, warnings = _priced(config, table, frame)
    if checks.skipped:
        warnings.append(f"{checks.skipped:,} of {checks.rows:,} rows have no usable label, and are left out.")
    flat = [
        field.name for field in source.schema if field.name in columns and kind_of(field.type) != "nested"
    ]
    # A sample holds both copies of a rare row but seldom of a common one, so dropping would move the priors.
    copied = copies(frame, flat, bool(keys.id)) & (len(frame) == totals.sum())
    if copied.any():
        warnings.append(
            f"{copied.sum():,} rows are copies of earlier ones, and are left out. Write each row once."
        )
    if not (kept := priced & ~copied).all():
        frame, positions, y = frame[kept].reset_index(drop=True), positions[kept], y[kept]
    groups = group_codes(frame[keys.group]) if keys.group else None
    if (
        groups is None
        and (groups := twins(frame, [c for c in flat if c not in (keys.id, keys.label)])) is not None
    ):
        warnings.append(
            f"{len(groups) - len(np.unique(groups)):,} rows equal an earlier one, so each stays beside it in "
            "every split. If they were written twice, remove them."
        )

    column = _weight_column(config)
    data = Dataset.of(
        frame,
        y,
        table,
        [*_roles(config), *keys.exclude],
        prior_ratio=prior_ratio,
        capacity=config.capacity or {},
        groups=groups,
        weight_column=checked(frame[column], f"The column {column!r}") if column else None,
        positions=positions,
        time=as_times(frame[keys.time]) if keys.time else None,
        calendar=bool(keys.time) and is_calendar(frame[keys.time]),
    )
    warnings += [*leakage_warnings(data.features, data.X, y), *oddities(table, data.costs)]
    warnings += [
        f"Column {name!r} is missing from {len(files):,} of the files, and is read as null there."
        for name, files in source.gaps(columns).items()
    ]
    if config.data.id and (repeats := int(frame[config.data.id].duplicated().sum())):
        warnings.append(
            f"The id {config.data.id!r} repeats in {repeats:,} rows. Promotion and late labels need one id "
            "for each row. If it names a customer or the like, make it `data.group`."
        )
    return TrainingData(frame, data, [*source.notes, *notes, *data.features.notes], warnings)


def _weight_column(config: Config) -> str | None:
    return config.weights.column if isinstance(config.weights, WeightColumn) else None


def _roles(config: Config) -> list[str]:
    data = config.data
    return [name for name in (data.label, data.id, data.time, data.group, _weight_column(config)) if name]


def _prior_ratio(
    config: Config, classes: tuple[str, ...], totals: np.ndarray, loaded: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """How many real rows each loaded row of a class stands for, and notes that say why."""
    notes, real = [], totals
    if loaded.sum() < totals.sum():
        thinned = [
            f"{kept:,} of {total:,.0f} rows of {name!r}"
            for name, kept, total in zip(classes, loaded, totals, strict=True)
            if kept < total
        ]
        notes.append(
            f"The data exceeds the memory budget, so training kept {', '.join(thinned[:5])}. "
            "Probabilities and money are corrected for this. The checks covered every row."
        )
    if config.priors:
        priors = given_by_class(config.priors, classes, "priors")
        real = priors / priors.sum() * totals.sum()
        notes.append("Probabilities and money are corrected to the class shares in `priors`.")
    return real / np.maximum(loaded, 1), notes


def _priced(config: Config, table: CostTable, frame: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Which rows have all their costs. Training tolerates as many without as scoring does."""
    known = np.broadcast_to(~np.isnan(table.array(frame, strict=False)).any(axis=(1, 2)), len(frame))
    if 1 - known.mean() > config.checks.undecided:
        table.array(frame)
    left_out = f"{np.count_nonzero(~known):,} rows are left out, because a cost formula is null for them."
    return known, [] if known.all() else [left_out]
