"""Checking and loading labelled data."""

from collections.abc import Mapping
from dataclasses import replace

from leastcost.checks.training_data import CheckReport, run_checks
from leastcost.errors import listed
from leastcost.report.checks import report
from leastcost.report.words import count
from leastcost.runs.inputs import TrainingData, load_training_data, with_chosen_histories
from leastcost.runs.new_version import Splits
from leastcost.runs.results import reference_checks
from leastcost.runs.run import Run
from leastcost.tasks.artifacts import publish
from leastcost.tasks.histories import share_shards
from leastcost.tasks.runtime import say, step, warn
from leastcost.training.dataset import Dataset
from leastcost.training.splits import split
from leastcost.training.workspace import Handle


@step("check data", retry=True)
def check_data(run: Run) -> CheckReport:
    say("Checking %s rows.", f"{run.source.rows:,}")
    checks = run_checks(run.source, run.config, reference_checks(run.store))
    publish(run.config, "labels", report(checks))
    checks.raise_if_failed()
    for warning in checks.warnings:
        warn(str(warning))
    return checks


@step("make histories", retry=True)
def make_histories(run: Run, counts: Mapping[str, int]) -> None:
    say("Working out the past of %s.", listed(run.config.data.entities))
    run.add_histories(counts, share_shards(run.config))


@step("load rows", retry=True)
def load_rows(run: Run, checks: CheckReport) -> tuple[Handle[Dataset], list[str]]:
    loaded = _load(run, checks)
    return Handle(run.workspace, loaded.data.labelled, "all rows"), [*loaded.notes, *loaded.warnings]


@step("load rows", retry=True)
def load_and_split(run: Run, checks: CheckReport) -> Splits:
    loaded = _load(run, checks)
    sides = split(loaded.data, loaded.frame, run.config.holdout, run.config.seed)
    parts = {"all rows": loaded.data.labelled, "training rows": sides.training, "the holdout": sides.holdout}
    whole, first, second = (Handle(run.workspace, data, name) for name, data in parts.items())
    population = (
        Handle(run.workspace, loaded.data) if checks.skipped or not loaded.data.has_label.all() else whole
    )
    warnings = loaded.warnings + sides.warnings
    return Splits(population, whole, first, second, sides.description, checks, loaded.notes, warnings)


def _load(run: Run, checks: CheckReport) -> TrainingData:
    if run.config.data.entities and not run.source.histories:
        make_histories(run, checks.counts)
    loaded = load_training_data(run.config, run.source, checks)
    loaded = replace(loaded, data=with_chosen_histories(run.config, loaded.data))
    features = count(len(loaded.data.features.columns), "feature")
    say("Loaded %s rows with %s.", f"{loaded.data.counts.sum():,}", features)
    return loaded
