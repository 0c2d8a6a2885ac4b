"""Evaluating a challenger, and storing and promoting it."""

from prefect import get_run_logger

from leastcost.data.check_report import CheckReport
from leastcost.report import markdown
from leastcost.report.page import render
from leastcost.tasks.artifacts import publish
from leastcost.tasks.runtime import say, step
from leastcost.training import versioning
from leastcost.training.diagnostics import diagnose
from leastcost.training.evaluation import Evaluation, Promotion
from leastcost.training.job import HELD_OUT, Job
from leastcost.training.outcome import decided_by, measure
from leastcost.training.promotion import judge, meet
from leastcost.training.results import REPORT, Fitted, Measured, TrainResult, evaluation_of


@step("look for an earlier run", retry=True)
def find_unchanged(job: Job) -> str | None:
    version = versioning.already_trained(job)
    return version.name if version else None


@step("evaluate", retry=True)
def evaluate(job: Job, challenger: Fitted, blind: Fitted) -> Measured:
    rows, predictor = job.rows(HELD_OUT), job.predictor(challenger.name)
    capacity, seed = job.config.capacity, job.config.seed
    say("Measuring savings on %s held-out rows.", f"{len(rows):,}")
    decided = decided_by(predictor, rows, capacity)
    job.save("decided", **vars(decided))
    outcome = measure(rows, decided.actions, job.predictor(blind.name), capacity, seed)
    return Measured(outcome, diagnose(rows, predictor, decided, capacity, seed))


@step("meet the current version", retry=True)
def meet_current(job: Job, measured: Measured) -> Promotion:
    meeting = meet(job, job.rows(HELD_OUT), job.load("decided")["actions"])
    return judge(job.config.promote, measured.outcome, meeting)


summarise = step("summarise", retry=True)(versioning.summarise)


@step("store version", retry=True)
def store_version(job: Job, checks: CheckReport, evaluation: Evaluation, final: Fitted) -> str:
    say("Storing the version and its report.")

    def report(version: str) -> bytes:
        return render(version, evaluation, checks).encode()

    return versioning.add_version(job, checks, evaluation, final, {REPORT: report}).name


@step("promote and report", retry=True)
def conclude(job: Job, name: str, unchanged: bool = False) -> TrainResult:
    version = job.store.find(name)
    versioning.promote_if_due(job, version)
    files = {file: str(version.location / file) for file in version.manifest.files}
    publish(job.config.name, "training", markdown.training(name, evaluation_of(version), files))
    result = TrainResult.of(job.store, version, unchanged)
    verdict = "is current" if result.promoted else "is not promoted"
    get_run_logger().info("%s %s %s. %s", result.name, name, verdict, result.reason)
    for warning in result.warnings:
        get_run_logger().warning("%s", warning)
    return result
