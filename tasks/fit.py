"""The steps of `training.selection`, each as a task: preparing rows, fitting, and comparing."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from leastcost.runs.inputs import plans_of
from leastcost.runs.run import Run
from leastcost.tasks.metacost import run_metacost
from leastcost.tasks.runtime import say, step
from leastcost.training import fit as core
from leastcost.training import selection
from leastcost.training.dataset import Dataset
from leastcost.training.fit import Fit, Prepared, Trial
from leastcost.training.plan import Plan
from leastcost.training.selection import Selection
from leastcost.training.strategies import strategy
from leastcost.training.workspace import Handle


def select(run: Run, data: Handle[Dataset]) -> tuple[Handle[Fit], Selection]:
    auto, plans, recency = run.config.auto, plans_of(run.config), ""
    if run.config.data.time:
        plans, recency = choose_recency(data, plans, run.config.recency)
    steps = partial(build, run), try_on_folds, compare
    fitted, chosen = selection.select(data, plans, auto.time_budget, auto.allow_without_probabilities, steps)
    return fitted, replace(chosen, recency=recency)


@step("choose recency", retry=True)
def choose_recency(data: Handle[Dataset], plans: list[Plan], setting: Any) -> tuple[list[Plan], str]:
    say("Choosing how to follow drift.")
    return selection.with_recency(data.load(), plans, setting)


def build(run: Run, data: Handle[Dataset], plan: Plan) -> Handle[Fit]:
    """The strategy's own task, if it has one, and then the fit. MetaCost's is cached and shared out."""
    if plan.strategy == "metacost":
        return fit(data, plan, run_metacost(run, data, plan))
    name = strategy(plan.strategy).task
    return fit(data, plan, step(name + " ({data.name})", retry=True)(prepare)(data, plan) if name else None)


def prepare(data: Handle[Dataset], plan: Plan) -> Handle[Prepared]:
    return Handle(data.workspace, strategy(plan.strategy).prepare(data.load(), plan))


@step("fit ({plan.title}, {data.name})", retry=True)
def fit(data: Handle[Dataset], plan: Plan, prepared: Handle[Prepared] | None = None) -> Handle[Fit]:
    say("Fitting %s on %s.", plan.title, data.name)
    return Handle(data.workspace, core.fit(data.load(), plan, prepared.load() if prepared else Prepared()))


@step("try on folds ({plan.title})", retry=True)
def try_on_folds(data: Handle[Dataset], plan: Plan, allow: bool) -> Handle[Trial]:
    say("Trying %s on five folds.", plan.title)
    return Handle(data.workspace, selection.try_on_folds(data.load(), plan, allow))


@step("compare strategies", retry=True)
def compare(data: Handle[Dataset], plans: Sequence[Plan], trials: Sequence[Handle], allow: bool) -> Selection:
    return selection.choose(data.load(), plans, [Trial(trial.load().out_of_fold) for trial in trials], allow)
