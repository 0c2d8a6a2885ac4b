"""Checking and loading labelled data."""

from leastcost.data.checks import CheckReport, run_checks
from leastcost.report import markdown
from leastcost.tasks.artifacts import publish
from leastcost.tasks.runtime import say, step, warn
from leastcost.training.job import ALL, HELD_OUT, TRAINING, Job
from leastcost.training.loading import halve, load_labelled
from leastcost.training.results import Loaded, reference_checks


@step("check data", retry=True)
def check_data(job: Job) -> CheckReport:
    say("Checking %s rows.", f"{job.source.rows:,}")
    checks = run_checks(job.source, job.config, reference_checks(job.store))
    publish(job.config.name, "labels", markdown.labels(checks))
    checks.raise_if_failed()
    for warning in checks.warnings:
        warn(str(warning))
    return checks


@step("load rows", retry=True)
def load_rows(job: Job, checks: CheckReport, hold_out: bool = True) -> Loaded:
    labelled = load_labelled(job.config, job.source, checks.counts)
    rows, split = labelled.rows, ""
    say("Loaded %s rows with %d features.", f"{len(rows):,}", len(rows.features.columns))
    job.save_rows(ALL, rows)
    if hold_out:
        halves = halve(job.config, labelled)
        job.save_rows(TRAINING, halves.training)
        job.save_rows(HELD_OUT, halves.held_out)
        job.save("seen", keys=labelled.keys(job.config))
        split = halves.split.description
    return Loaded(split, labelled.notes, labelled.warnings)
