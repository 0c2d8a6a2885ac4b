"""From a config and its checked Parquet to what the training core takes: plans and data sets."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leastcost.checks.duplicates import copies, near_copies
from leastcost.checks.leakage import leakage_warnings
from leastcost.checks.report import CheckReport
from leastcost.columns.schema import kind_of
from leastcost.columns.times import as_times, is_calendar, read_periods
from leastcost.config import Config, ScoreColumns
from leastcost.config.fields import span
from leastcost.costs.names import class_positions
from leastcost.costs.table import CostTable
from leastcost.errors import ConfigError, DataError, listed
from leastcost.labels.source import LabelledSource
from leastcost.learners.metacost.ensemble import Resampling
from leastcost.learners.weights import checked, given_by_class
from leastcost.metrics.hidden import UNLABELLED
from leastcost.policy.description import oddities
from leastcost.runs.actions import find_actions, read_actions, with_chances
from leastcost.runs.propensities import find_propensities, without_hidden_defaults
from leastcost.runs.sample import load_rows, rows_that_fit
from leastcost.training.dataset import Dataset
from leastcost.training.directions import check_directions
from leastcost.training.history_search import choose_histories
from leastcost.training.plan import Plan
from leastcost.training.selection import candidates, with_strategy
from leastcost.training.splits import group_codes
from leastcost.training.strategies import strategy


@dataclass(frozen=True)
class TrainingData:
    """The rows in memory, as they came and as learners take them, with features learned from the labelled."""

    frame: pd.DataFrame
    data: Dataset
    notes: list[str]
    warnings: list[str]


def plans_of(config: Config, name: str = "") -> list[Plan]:
    """The plans that the config's strategy, or the named one, asks for."""
    name, resampling = name or config.strategy, Resampling(**config.metacost.model_dump(), seed=config.seed)
    plan = Plan(name, config.learner, config.weights, config.decide, config.select, resampling, config.seed)
    plan = replace(plan, monotone=config.monotone)
    if config.data.action:
        if name == "metacost":
            raise ConfigError(
                "MetaCost takes each label as fixed, and `data.action` says that it is not. Remove one."
            )
        return [with_strategy(plan, "plain")]
    if name == "auto":
        return candidates(plan, config.auto.candidates)
    # Fifty blends take hours, so MetaCost gets them only when they are asked for by name.
    slow = strategy(name).relabels and "learner" not in config.model_fields_set
    return [with_strategy(plan.with_fast_learner() if slow else plan, name)]


def load_training_data(config: Config, source: LabelledSource, checks: CheckReport) -> TrainingData:
    counts, keys = checks.counts, config.data
    classes, totals = tuple(counts), np.array(list(counts.values()), dtype=np.float64)
    table = config.cost_table().resolve(classes, totals)
    budget = config.budget_for(table.actions)
    unread = set(keys.exclude) - {*config.roles, *table.columns, *(budget.columns if budget else ())}
    columns = [name for name in source.schema.names if name not in unread]
    given = [name for name in columns if not (source.histories and name in source.histories.columns)]
    flat = [name for name in given if kind_of(source.schema.field(name).type) != "nested"]
    costs_per_row = len(table.actions) * len(classes) * (bool(table.columns) + 4 * bool(keys.action))
    most_rows = rows_that_fit(source, columns, config.memory_budget, len(classes), costs_per_row)
    frame, positions = load_rows(source, columns, keys.label, checks, most_rows, config.seed)
    y = class_positions(frame[keys.label], classes)
    unlabelled, *loaded = np.bincount(y - UNLABELLED, minlength=len(classes) + 1)
    prior_ratio, notes = _prior_ratio(config, classes, totals, np.array(loaded))

    sampled = bool(sum(loaded) < totals.sum())
    # A sample holds both copies of a rare row but seldom of a common one, so dropping would move the priors.
    copied = copies(frame, flat, bool(keys.id)) & (not sampled)
    kept, warnings = _usable(config, table, frame, y != UNLABELLED, copied)
    taken, chances = find_actions(config, frame, table) if keys.action else (None, None)
    if taken is not None and (untold := kept & (taken < 0)).any():
        kept = kept & ~untold
        warnings.append(
            f"{untold.sum():,} rows are left out, since neither {keys.action!r} nor the log has their action."
        )
    if not kept.all():
        frame, positions, y = frame[kept].reset_index(drop=True), positions[kept], y[kept]
    stands_for = np.where(y == UNLABELLED, checks.skipped / (int(unlabelled) or 1), prior_ratio[y])
    y = without_hidden_defaults(config, frame, y, table)
    labelled, column = y != UNLABELLED, config.weight_column
    groups, repeats_found = _groups(config, frame, flat)
    propensity, unseen = find_propensities(config, frame, y)
    features = set(frame) - {*config.roles, *keys.exclude}
    if isinstance(config.learner, ScoreColumns):
        features = set(config.learner.columns)
    per = config.capacity_per
    period, phase = read_periods(frame[keys.time], per) if keys.time and per != "batch" else (None, None)
    data = Dataset.of(
        frame,
        y,
        table,
        set(frame) - features,
        dict.fromkeys(_numbered_folders(source), "number")
        | dict.fromkeys(keys.entities, "category")
        | keys.types,
        source.histories,
        # Only these batches are sure to have the time column.
        keys.time if keys.entities and is_calendar(frame[keys.time]) else None,
        prior_ratio=prior_ratio,
        capacity=config.limits,
        money=config.money,
        spends=budget.spends(frame) if budget else None,
        taken=None if taken is None else taken[kept],
        groups=groups,
        weight_column=checked(frame[column].where(labelled, 0), f"The column {column!r}") if column else None,
        positions=positions,
        time=as_times(frame[keys.time]) if keys.time else None,
        calendar=bool(keys.time) and is_calendar(frame[keys.time]),
        maturity=span(keys.maturity, is_calendar(frame[keys.time]), "data.maturity") if keys.maturity else 0,
        propensity=propensity,
        unlabelled_weight=None if labelled.all() else stands_for,
        incumbent=_incumbent(frame[keys.incumbent], table.actions) if keys.incumbent else None,
        per=per,
        period=period,
        phase=phase,
    )
    if chances is not None:
        data, told, doubted = with_chances(data, chances[kept], config.seed)
        notes, unseen = notes + told, unseen + doubted
    check_directions(data, plans_of(config)[0], features)
    if absent := [name for name in config.decisions.keep if name not in source.schema.names]:
        warnings.append(
            f"`decisions.keep` names {listed(absent)}, which this data lacks. Each batch must have it."
        )
    if lone := [
        name for name in keys.entities if name not in (source.histories.entities if source.histories else ())
    ]:
        warnings.append(
            f"No value of {listed(lone)} in `data.entities` comes again later, so it has no history."
        )
    if keys.entities and keys.maturity is None and not keys.outcome_time:
        warnings.append(
            f"The histories take each label as known {'a day' if data.calendar else 'right'} after its row. "
            "If labels take longer, these savings are not real: set `data.maturity`."
        )
    if checks.skipped and not config.reveals:
        warnings.append(f"{checks.skipped:,} of {checks.rows:,} rows have no usable label, and are left out.")
    warnings += [
        *source.warnings,
        *repeats_found,
        *unseen,
        *([] if keys.action else oddities(table, data.costs)),
    ]
    warnings += leakage_warnings(data.features, data.labelled.X, y[labelled])
    warnings += [
        f"Column {name!r} is missing from {len(files):,} of the files, and is read as null there."
        for name, files in source.gaps(columns).items()
    ]
    if keys.id and (repeats := int(frame.duplicated(list(filter(None, [keys.id, keys.time]))).sum())):
        warnings.append(
            f"The id {keys.id!r} repeats in {repeats:,} rows. Promotion and late labels need one id, "
            "or one id and `data.time`, for each row. If it names a customer or the like, "
            "make it `data.group`."
        )
    return TrainingData(frame, data, [*source.notes, *notes, *data.features.notes], warnings)


def with_chosen_histories(config: Config, data: Dataset) -> Dataset:
    return choose_histories(data, config.data.entities, plans_of(config)[0], config.holdout)


def _numbered_folders(source: LabelledSource) -> list[str]:
    """The partitions such as year=2026. Their writers had numbers, since text codes keep their zeros."""
    values = {pair for file in source.files for pair in file.partition if not file.declared}
    coded = {
        key for key, value in values if value is not None and not re.fullmatch(r"0|-?[1-9]\d*", str(value))
    }
    return [
        *{key for key, _ in values}
        - coded
        - {name for file in source.files[:1] for name in file.schema.names}
    ]


def _usable(
    config: Config, table: CostTable, frame: pd.DataFrame, labelled: np.ndarray, copied: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """The rows that have costs and are no copies. Training tolerates as many unpriced as scoring does."""
    priced = np.broadcast_to(~np.isnan(table.array(frame, strict=False)).any(axis=(1, 2)), len(frame))
    if 1 - priced[labelled].mean() > config.checks.undecided:
        table.array(frame[labelled])
    causes = {
        "are left out, because a cost formula is null for them.": ~priced,
        "are copies of earlier ones, and are left out. Write each row once.": copied,
    }
    timed = labelled | frame[config.data.time].notna().to_numpy() if config.data.time else True
    warnings = [f"{rows.sum():,} rows {cause}" for cause, rows in causes.items() if rows.any()]
    return priced & ~copied & timed, warnings


def _groups(config: Config, frame: pd.DataFrame, flat: list[str]) -> tuple[np.ndarray | None, list[str]]:
    keys = config.data
    if keys.group:
        return group_codes(frame[keys.group]), []
    if (groups := near_copies(frame, [name for name in flat if name not in (keys.id, keys.label)])) is None:
        return None, []
    return groups, [
        f"{len(groups) - len(np.unique(groups)):,} rows equal an earlier one, so each stays beside it in "
        "every split. If they were written twice, remove them."
    ]


def _incumbent(column: pd.Series, actions: tuple[str, ...]) -> np.ndarray:
    if column.isna().all():
        raise DataError(
            f"`data.incumbent` {column.name!r} is null in every row. Fill it in, or remove the key."
        )
    return read_actions(column, actions, "data.incumbent")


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
        limit = ""
        if config.memory_budget < config.memory:
            limit = f" (here {config.memory_budget / 1e9:.1f} GB, by the machine's or container's limit)"
        notes.append(
            f"The data exceeds the memory budget{limit}, so training kept {', '.join(thinned[:5])}. "
            "Probabilities and money are corrected for this. The checks covered every row."
        )
    if config.priors:
        priors = given_by_class(config.priors, classes, "priors")
        real = priors / priors.sum() * totals.sum()
        notes.append("Probabilities and money are corrected to the class shares in `priors`.")
    return real / np.maximum(loaded, 1), notes
