"""Evaluating a challenger, and storing and promoting it."""

from prefect import get_run_logger

from leastcost.config import Config
from leastcost.report import training
from leastcost.report.render import html
from leastcost.runs import new_version
from leastcost.runs.champion import compare_with_current, why_only_a_trial
from leastcost.runs.new_version import Measured, Splits
from leastcost.runs.registry import mirror
from leastcost.runs.results import REPORT, TrainResult, evaluation_of
from leastcost.runs.run import Run
from leastcost.tasks.alerts import alert
from leastcost.tasks.artifacts import publish, publish_status
from leastcost.tasks.events import REFUSAL_EVENT, emit
from leastcost.tasks.runtime import say, step
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.histories import measure_histories
from leastcost.training.evaluation.records import Evaluation, HistoryUse, Promotion
from leastcost.training.fit import Fit
from leastcost.training.plan import Plan
from leastcost.training.promotion import judge
from leastcost.training.workspace import Handle


@step("look for an earlier run", retry=True)
def find_unchanged(run: Run) -> str | None:
    version = new_version.already_trained(run)
    return version.name if version else None


@step("evaluate", retry=True)
def evaluate(
    run: Run, holdout: Handle[Dataset], challenger: Handle[Fit], blind: Handle[Fit], free: Handle[Fit] | None
) -> Measured:
    data = holdout.load()
    say("Measuring savings on a holdout of %s rows.", f"{len(data):,}")
    fits = challenger.load(), blind.load(), free.load() if free else None
    return new_version.measure_challenger(run, data, *fits)


@step("measure histories", retry=True)
def value_histories(run: Run, splits: Splits, plan: Plan) -> HistoryUse:
    return measure_histories(splits.training.load(), splits.holdout.load(), run.config.data.entities, plan)


@step("compare with the champion", retry=True)
def challenge(
    run: Run, data: Handle[Dataset], plan: Plan, challenger: Handle[Fit], measured: Measured
) -> Promotion:
    if run.overridden and (reason := why_only_a_trial(run, challenger.load().model)):
        return Promotion(promoted=False, reason=reason)
    if run.config.promote != "never" and (champion := run.store.current_name()):
        say("Comparing with the champion, %s.", champion)
        return judge(run.config.promote, measured.outcome, compare_with_current(run, data.load(), plan))
    return judge(run.config.promote, measured.outcome, None)


summarise = step("summarise", retry=True)(new_version.summarise)


@step("store version", retry=True)
def store_version(
    run: Run, splits: Splits, measured: Measured, evaluation: Evaluation, final: Handle[Fit]
) -> str:
    say("Storing the version and its report.")

    def report(version: str) -> bytes:
        return html.render(training.report(version, evaluation, splits.checks)).encode()

    return new_version.add_version(run, splits, measured, evaluation, final.load(), {REPORT: report}).name


@step("promote and report", retry=True)
def conclude(run: Run, written: Config, name: str, unchanged: bool = False) -> TrainResult:
    """`written` is the config with none of this run's overrides."""
    version = run.store.find(name)
    new_version.promote_if_due(run, version)
    result, evaluation = TrainResult.of(run.store, version, unchanged), evaluation_of(version)
    result = result.model_copy(update={"warnings": [*result.warnings, *mirror(written)]})
    publish(run.config, "training", training.of_run(result, run.store))
    publish_status(run.config)
    if evaluation.promotion.refusals and not unchanged:
        payload = result.model_dump(include={"version", "current", "reason"})
        emit(REFUSAL_EVENT, result.name, {**payload, "refusals": evaluation.promotion.refusals})
        alert(run.config.notify, f"{result.name}: {name} is not promoted", [result.reason])
    verdict = "is current" if result.promoted else "is not promoted"
    get_run_logger().info("%s %s %s. %s", result.name, name, verdict, result.reason)
    for warning in result.warnings:
        get_run_logger().warning("%s", warning)
    return result
