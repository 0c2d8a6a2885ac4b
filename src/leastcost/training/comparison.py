"""`auto`: each candidate decides the training rows out of fold, and the default stays unless beaten."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import TypeVar

import numpy as np

from leastcost.costs.decisions import savings
from leastcost.learners.folds import N_FOLDS
from leastcost.learners.weights import from_costs, mean_by_class, of_rows
from leastcost.training.evaluation import Candidate
from leastcost.training.fitting import Guidance, answer_by_fold
from leastcost.training.money import Capacity, cheapest_constant, gain, paid
from leastcost.training.plan import Plan
from leastcost.training.relabelling import relabel
from leastcost.training.rows import Rows
from leastcost.training.weighing import weigh

Trial = TypeVar("Trial")


@dataclass(frozen=True)
class Choice:
    position: int
    candidates: list[Candidate]


def guide(rows: Rows, plan: Plan) -> Guidance:
    if plan.strategy == "metacost":
        return Guidance(labels=relabel(rows, plan))
    return weigh(rows, plan) if plan.strategy == "weights" else Guidance()


def answers_out_of_fold(rows: Rows, plan: Plan) -> np.ndarray:
    """The actions of a plan without probabilities. MetaCost's resamples are shared among the folds."""
    resampling = replace(plan.resampling, n_estimators=-(-plan.resampling.n_estimators // N_FOLDS))
    return answer_by_fold(rows, plan, lambda kept: guide(kept, replace(plan, resampling=resampling)))


def try_in_turn(plans: Sequence[Plan], attempt: Callable[[Plan], Trial], budget: float | None) -> list[Trial]:
    """The trials of the default, and of each further plan that starts within `budget` seconds."""
    start, trials = monotonic(), [attempt(plans[0])]
    for plan in plans[1:]:
        if budget is not None and monotonic() - start >= budget:
            break
        trials.append(attempt(plan))
    return trials


def choose(
    rows: Rows,
    plans: Sequence[Plan],
    decided: Sequence[np.ndarray],
    allow_without_probabilities: bool = False,
    capacity: Capacity = None,
) -> Choice:
    """`decided` holds the out-of-fold actions of the first so many plans."""
    costs = [paid(rows, actions) for actions in decided]
    baseline = cheapest_constant(rows, capacity)[1].sum()
    gains = [gain(cost, costs[0], rows.groups, plans[0].seed) for cost in costs]
    # A bootstrap cannot show a rare, costly mistake that happened not to occur, so a win must also cover one.
    stakes = mean_by_class(of_rows(from_costs(rows.costs), rows.y) * rows.worth, rows.y, len(rows.classes))
    one_mistake = stakes.max() / max(len(rows.table.actions) - 1, 1)
    any_allowed = (allow_without_probabilities and not capacity) or not plans[0].has_probabilities
    winners = [position for position, found in enumerate(gains) if found.low > one_mistake]
    allowed = [position for position in winners if any_allowed or plans[position].has_probabilities]
    chosen = max(allowed, key=lambda position: gains[position].money, default=0)

    def note(position: int) -> str:
        if position == 0:
            return "the default"
        if position not in winners:
            return "not cheaper than the default beyond noise"
        return "cheaper beyond noise" + ("" if position in allowed else ", but it has no probabilities")

    tried = [
        Candidate(
            strategy=plan.strategy,
            learner=plan.learner_name,
            cost=cost.sum(),
            savings=savings(cost.sum(), baseline),
            gain=gains[position] if position else None,
            chosen=position == chosen,
            note=note(position),
        )
        for position, (plan, cost) in enumerate(zip(plans, costs, strict=False))
    ]
    skipped = [
        Candidate(
            strategy=plan.strategy, learner=plan.learner_name, note="skipped: the time budget was spent"
        )
        for plan in plans[len(tried) :]
    ]
    return Choice(chosen, tried + skipped)
