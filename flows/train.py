"""Labelled Parquet in, a stored and perhaps promoted version out."""

from prefect import flow

from leastcost.config import load_config
from leastcost.flows.parameters import (
    ConfigPath,
    Constants,
    DataPath,
    LearnerChoice,
    PromoteChoice,
    StrategyChoice,
    overrides,
)
from leastcost.tasks.data import check_data, load_rows
from leastcost.tasks.learning import build, compare, fit, try_candidates
from leastcost.tasks.versions import (
    conclude,
    evaluate,
    find_unchanged,
    meet_current,
    store_version,
    summarise,
)
from leastcost.training.job import ALL, TRAINING, running
from leastcost.training.plan import Plan
from leastcost.training.results import TrainResult


@flow(name="leastcost-train", persist_result=False)
def train(
    config: ConfigPath,
    data: DataPath = "",
    strategy: StrategyChoice = "as configured",
    learner: LearnerChoice = "as configured",
    constants: Constants = {},  # noqa: B006
    promote: PromoteChoice = "as configured",
) -> TrainResult:
    """Check the data, train, measure the savings, store a version, and promote it if it earns that."""
    changes = overrides(data, strategy=strategy, learner=learner, constants=constants, promote=promote)
    with running(load_config(config, changes)) as job:
        if earlier := find_unchanged(job):
            return conclude(job, earlier, unchanged=True)
        checks = check_data(job)
        loaded = load_rows(job, checks)

        plans = Plan.of(job.config).candidates(job.config.auto.candidates)
        trials = try_candidates(job, plans)
        choice = compare(job, plans, trials)
        winner = trials[choice.position]

        challenger = winner if winner.has_predictor else build(job, winner.plan, TRAINING)
        blind = fit(job, winner.plan.cost_blind(), TRAINING)
        measured = evaluate(job, challenger, blind)
        promotion = meet_current(job, measured)

        final = build(job, winner.plan, ALL)
        evaluation = summarise(job, checks, loaded, choice.candidates, measured, promotion, final)
        return conclude(job, store_version(job, checks, evaluation, final))
