"""Weighing, fitting and comparing."""

from leastcost.learners.weights import mean_by_class
from leastcost.tasks.metacost import run_metacost
from leastcost.tasks.runtime import say, step
from leastcost.training import comparison, fitting
from leastcost.training.comparison import Choice
from leastcost.training.estimates import Order
from leastcost.training.fitting import Guidance
from leastcost.training.job import TRAINING, Job
from leastcost.training.money import decide
from leastcost.training.plan import Plan
from leastcost.training.results import Fitted, Guide
from leastcost.training.weighing import weigh


def build(job: Job, plan: Plan, part: str) -> Fitted:
    """The strategy's own task, if it has one, and then the fit."""
    guide = None
    if plan.strategy == "weights":
        guide = compute_weights(job, plan, part)
    elif plan.strategy == "metacost":
        guide = run_metacost(job, Order(plan, part))
    return fit(job, plan, part, guide)


def try_candidates(job: Job, plans: list[Plan]) -> list[Fitted]:
    """A fit that has probabilities is its own trial, because it is cross-fitted."""

    def attempt(plan: Plan) -> Fitted:
        alone = len(plans) == 1
        return build(job, plan, TRAINING) if plan.has_probabilities or alone else try_on_folds(job, plan)

    return comparison.try_in_turn(plans, attempt, job.config.auto.time_budget)


@step("compute weights ({part})", retry=True)
def compute_weights(job: Job, plan: Plan, part: str) -> Guide:
    rows = job.rows(part)
    guidance = weigh(rows, plan)
    assert guidance.weights is not None
    means = mean_by_class(guidance.weights, rows.y, len(rows.classes)).tolist()
    name = job.save(f"weights of {part}", **vars(guidance))
    return Guide(name, class_weights=dict(zip(rows.table.classes, means, strict=True)))


@step("fit ({plan.title}, {part})", retry=True)
def fit(job: Job, plan: Plan, part: str, guide: Guide | None = None) -> Fitted:
    say("Fitting %s on %s.", plan.title, part)
    rows, name, arrays = job.rows(part), f"{plan.title} on {part}", job.load(guide.name) if guide else {}
    guidance = Guidance(arrays.get("weights"), arrays.get("by_class"), arrays.get("labels"))
    fitted = fitting.fit(rows, plan, guidance)
    job.save_predictor(name, fitted.predictor)
    if fitted.held_out is not None:
        job.save(name, actions=decide(rows, fitted.held_out, job.config.capacity))
    return Fitted(name, plan, guide)


@step("try on folds ({plan.title})", retry=True)
def try_on_folds(job: Job, plan: Plan) -> Fitted:
    say("Trying %s on five folds.", plan.title)
    actions = comparison.answers_out_of_fold(job.rows(TRAINING), plan)
    return Fitted(job.save(f"{plan.title} on folds", actions=actions), plan, has_predictor=False)


@step("compare strategies", retry=True)
def compare(job: Job, plans: list[Plan], trials: list[Fitted]) -> Choice:
    if len(plans) == 1:
        return Choice(0, [])
    decided, config = [job.load(trial.name)["actions"] for trial in trials], job.config
    allowed = config.auto.allow_without_probabilities
    return comparison.choose(job.rows(TRAINING), plans, decided, allowed, config.capacity)
