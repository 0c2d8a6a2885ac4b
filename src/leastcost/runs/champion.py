"""The current version, read from the store and held against a challenger."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.identity import NULL_KEY, is_among, row_keys, timed_keys
from leastcost.columns.times import read_times
from leastcost.costs.names import class_positions
from leastcost.costs.table import CostTable
from leastcost.decision_log.sample import SAMPLE_ID, SAMPLE_KEY, columns_of_batch
from leastcost.decision_log.schema import ID, KEY, Facts
from leastcost.errors import ConfigError, LeastcostError, listed
from leastcost.model import Model
from leastcost.query.side_tables import SideJoin
from leastcost.runs.actions import logged_step
from leastcost.runs.results import TRAINED_KEYS, evaluation_of
from leastcost.runs.run import Run
from leastcost.scoring.decider import Decider
from leastcost.store import upgrade
from leastcost.store.versions import Version
from leastcost.training.champion import Champion, compare_with_champion
from leastcost.training.dataset import Dataset
from leastcost.training.leaks import AsScored
from leastcost.training.plan import Plan
from leastcost.training.promotion import Comparison

# Sorting holds a key several times.
BYTES_PER_KEY = 40
SAMPLED_BATCHES = 12


def why_only_a_trial(run: Run, model: Model) -> str:
    """Why a model that was trained under overrides cannot serve the config as it is written, or nothing."""
    if not model.embeds_costs or run.written.cost_table().constants == run.config.cost_table().constants:
        return ""
    return (
        f"`strategy: {model.strategy}` built this run's constants into the model, so it cannot decide under "
        "the config's. To use them, write them into the config and train again."
    )


def compare_with_current(run: Run, data: Dataset, plan: Plan) -> Comparison:
    name, since = (latest := run.store.history()[-1]).version, latest.at
    refusals = sum(version.manifest.created > since for version in run.store.versions())
    try:
        current = run.store.find()
        if (label := current.manifest.config["data"]["label"]) != run.config.data.label:
            conflict = (
                f"{name} predicts {label!r}, not {run.config.data.label!r}, so this looks like another "
                "model under the same `name` and `store`. Give it a name of its own"
            )
            return Comparison(name, refusals, conflict=conflict)
        champion, id_column = _champion(run, current, data, refusals), current.manifest.id_column
        if {*champion.model.inputs} <= {*run.source.schema.names}:
            run.add_histories_of(champion.model)
        read = {
            *champion.model.columns,
            *champion.model.inputs,
            *data.features.reads,
            id_column,
            run.config.data.id,
            run.config.data.time,
            current.manifest.config["data"]["time"],
        }
        frame = run.frame(data, [column for column in run.source.schema.names if column in read])
        keyed, new = [id_column] if id_column else champion.model.features.given, None
        # Beside the keys of a sample, the other rows of its common classes would look new.
        if current.manifest.seen_all and set(keyed) <= set(frame):
            trained = np.load(io.BytesIO(current.read(TRAINED_KEYS)))
            stored = upgrade.trained_keys(frame, id_column, keyed)
            if id_column and (time := current.manifest.config["data"]["time"]) in frame:
                stored.append(timed_keys(stored[0], *read_times(frame[time])))
            new = ~np.any([is_among(_marked(each, data.has_label), trained) for each in stored], axis=0)
        champion.model.features.transform(frame.head(1000).reindex(columns=champion.model.features.reads))
    except LeastcostError as error:
        if isinstance(error.__cause__, OSError):
            raise
        # The remedy is this very training.
        return Comparison(name, refusals, unusable=error.cause)
    if step := logged_step(run.config, data, frame):
        return Comparison(
            name, refusals, conflict=f"{step.sentence}. Without that, a new version learns the effect away"
        )
    found = compare_with_champion(champion, data, frame, new, plan, _as_scored(run, data))
    found = replace(found, lacking=_lacking(run, data, champion.model))
    return replace(found, age=f"{found.age} It was trained on {current.manifest.created:%Y-%m-%d}.".strip())


def trained_keys(run: Run, data: Dataset, rows: int) -> tuple[np.ndarray, bool]:
    """The keys of the rows that a version learned from or sampled from, and whether all of them fit."""
    keys, fit = run.config.data, rows * BYTES_PER_KEY <= max(run.config.memory_budget, 10**8)
    columns, found = [keys.id] if keys.id else list(data.features.given), []
    time = keys.time if keys.id else None
    read = [*columns, keys.label, *filter(None, [time])]
    for table in run.source.batches(read) if fit else run.batches(data, read):
        labelled = class_positions(table[keys.label], data.table.classes) >= 0
        known = row_keys(table, keys.id, columns)
        found.append(_marked(timed_keys(known, *read_times(table[time])) if time else known, labelled))
    return np.unique(np.concatenate(found)), fit


def _lacking(run: Run, data: Dataset, champion: Model) -> tuple[str, ...]:
    """The columns that only the challenger needs, and that the newest batch did not have."""
    batches = [batch for batch in run.log.head.batches.values() if not batch.transient]
    if not (batches and (had := columns_of_batch(run.log.sample(batches[-1])))):
        return ()
    needed = [*data.features.given, *(data.features.histories.inputs if data.features.histories else ())]
    joined = [name for join in SideJoin.open_all(run.config.data) for name in join.columns]
    return tuple(name for name in dict.fromkeys(needed) if name not in {*had, *joined, *champion.inputs})


def _as_scored(run: Run, data: Dataset) -> AsScored:
    """The samples of the newest batches, and of older ones, whose labels have had time to come."""
    log, keys = run.log, run.config.data
    batches = [batch for batch in log.head.batches.values() if not batch.transient]
    older, newest = batches[:-SAMPLED_BATCHES], batches[-SAMPLED_BATCHES:]
    chosen = [*older[:: -1 - len(older) // SAMPLED_BATCHES][::-1], *newest]
    if not (samples := [sample for batch in chosen if (sample := log.sample(batch))]):
        return AsScored()
    ours = pa.concat_tables(run.batches(data, list(filter(None, [keys.id, keys.time, keys.label]))))
    facts = Facts(keys, CostTable((), (), ()), ()).of(ours)

    def places(sample: pa.Table) -> np.ndarray:
        """By the id and the time. With no time, only an id that stands for one row tells which."""
        own, theirs = (KEY, SAMPLE_KEY) if keys.time in sample.column_names else (ID, SAMPLE_ID)
        return single(own).reindex(sample[theirs].to_numpy(), fill_value=-1).to_numpy()

    @cache
    def single(key: str) -> pd.Series:
        rows = pd.Series(np.arange(len(data)), facts[key].to_numpy())
        return rows[~rows.index.duplicated(keep=False) & (rows.index != NULL_KEY)]

    return AsScored(tuple(samples), tuple(map(places, samples)))


def _marked(keys: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """An unlabelled row has another key, so that it is new again once its label comes."""
    return np.where(labelled, keys, ~keys)


def _champion(run: Run, version: Version, data: Dataset, refusals: int) -> Champion:
    """Raises where `score` could not use the version either."""
    model, evaluation = Decider.of(run.config, version).model, evaluation_of(version)
    then, now = version.manifest.config, run.config.model_dump(mode="json")
    if now["monotone"] and then["monotone"] != now["monotone"]:
        raise ConfigError("it was not trained under the config's `monotone`.")
    if model.by_action != bool(run.config.data.action):
        raise ConfigError(f"it was trained {'with' if model.by_action else 'without'} `data.action`.")
    if barred := sorted({*run.config.data.segments} & {*run.config.data.exclude} & {*model.features.given}):
        raise ConfigError(f"it learned from the segment {listed(barred)}, which is now excluded.")
    same_table = model.costs == data.table or then["costs"] == now["costs"] == "balanced"
    repriced = not same_table or any(
        then[key] != now[key] for key in ("capacity", "budget", "capacity_per", "priors")
    )
    importance = evaluation.diagnostics.importance
    return Champion(version.name, model, evaluation.outcome, importance, refusals, repriced)
