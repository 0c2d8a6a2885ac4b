"""Labelled Parquet in, a stored and perhaps promoted version out."""

from dataclasses import replace

from leastcost.config import load_config
from leastcost.flows import parameters as form
from leastcost.flows.definition import leastcost_flow
from leastcost.runs.results import TrainResult
from leastcost.runs.run import running
from leastcost.tasks.assets import record_version
from leastcost.tasks.data import check_data, load_and_split
from leastcost.tasks.fit import build, fit, select
from leastcost.tasks.runtime import entered
from leastcost.tasks.versions import (
    challenge,
    conclude,
    evaluate,
    find_unchanged,
    store_version,
    summarise,
    value_histories,
)


@leastcost_flow("leastcost-train")
def train(
    config: form.ConfigPath,
    data: form.DataPath = "",
    strategy: form.StrategyChoice = "as configured",
    learner: form.LearnerChoice = "as configured",
    constants: form.Constants = {},  # noqa: B006
    promote: form.PromoteChoice = "as configured",
    force: form.Force = False,
) -> TrainResult:
    """Check the data, train, measure the savings, store a version, and promote it if it earns that."""
    changes = form.overrides(strategy=strategy, learner=learner, constants=constants, promote=promote)
    with (
        form.data_override(config, data) as rows,
        entered(lambda: running(load_config(config, changes | rows), load_config(config, rows))) as run,
    ):
        own = load_config(config) if rows and run.config.mlflow else run.written
        if not force and (earlier := find_unchanged(run)):
            return conclude(run, own, earlier, unchanged=True)
        splits = load_and_split(run, check_data(run))

        challenger, selection = select(run, splits.training)
        blind = fit(splits.training, selection.plan.cost_blind())
        free = fit(splits.training, replace(selection.plan, monotone=None)) if run.config.monotone else None
        measured = evaluate(run, splits.holdout, challenger, blind, free)
        promotion = challenge(run, splits.population, selection.plan, challenger, measured)

        final = build(run, splits.all, selection.plan)
        histories = value_histories(run, splits, selection.plan) if run.config.data.entities else None
        evaluation = summarise(run, splits, selection, measured, promotion, final, histories)
        result = conclude(run, own, store_version(run, splits, measured, evaluation, final))
        record_version(run, result, from_frame=not isinstance(data, str))
        return result
