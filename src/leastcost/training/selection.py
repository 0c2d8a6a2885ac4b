"""`auto`: each candidate decides the training rows out of fold, and the default stays unless beaten."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np

from leastcost.config import STRATEGIES, ScoreColumns
from leastcost.config.training import HalfLife
from leastcost.learners.folds import N_FOLDS
from leastcost.learners.weights import from_costs, mean_by_class, of_rows
from leastcost.metrics.evidence import bootstrap_gain
from leastcost.policy.decisions import savings
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.records import Candidate
from leastcost.training.fit import Fit, Trial, cross_validate, fit
from leastcost.training.plan import Plan
from leastcost.training.recency_search import choose_recency
from leastcost.training.strategies import strategy

# What each fold gives a candidate that cannot be chosen.
SAMPLE_CELLS, FEWEST_SAMPLED_ROWS, ROUGH_RESAMPLES = 400_000, 2000, 4


@dataclass(frozen=True)
class Selection:
    plan: Plan
    candidates: list[Candidate]
    recency: str = ""


def candidates(plan: Plan, strategies: Iterable[str]) -> list[Plan]:
    """The plans to compare, the default first. Only the plain one is given the time for a blend."""
    names, plan = sorted(set(strategies), key=STRATEGIES.index), replace(plan, compared=True)
    if isinstance(plan.learner, ScoreColumns):
        names = ["plain"]
    elif plan.monotone:
        names = [name for name in names if name == "plain" or strategy(name).relabels]
    return [with_strategy(plan if name == "plain" else plan.with_fast_learner(), name) for name in names]


def with_recency(data: Dataset, plans: Sequence[Plan], setting: str | HalfLife) -> tuple[list[Plan], str]:
    recency, description = choose_recency(data, plans[0], setting)
    return [replace(plan, recency=recency) for plan in plans], description


def with_strategy(plan: Plan, name: str) -> Plan:
    return replace(plan, strategy=name, decide="predict" if strategy(name).relabels else plan.decide)


def build(data: Dataset, plan: Plan) -> Fit:
    return fit(data, plan, strategy(plan.strategy).prepare(data, plan))


def try_on_folds(data: Dataset, plan: Plan, allow_without_probabilities: bool = True) -> Trial:
    """Any resamples are shared out among the folds."""
    each = -(-plan.resampling.n_estimators // N_FOLDS)
    rough = not _can_be_chosen(data, plan, allow_without_probabilities)
    resampling = replace(plan.resampling, n_estimators=min(each, ROUGH_RESAMPLES) if rough else each)
    plan, most_rows = replace(plan, resampling=resampling, rough=rough), _sample_size(data) if rough else None
    return cross_validate(data, plan, lambda rows: strategy(plan.strategy).prepare(rows, plan), most_rows)


def _can_be_chosen(data: Dataset, plan: Plan, allow_without_probabilities: bool) -> bool:
    return plan.has_probabilities or (allow_without_probabilities and not data.capacity)


def _sample_size(data: Dataset) -> int | None:
    """The rows that each fold gives a candidate that cannot be chosen. None for all."""
    rows = max(SAMPLE_CELLS // (data.X.shape[1] + 10), FEWEST_SAMPLED_ROWS)
    return rows if rows < len(data) * (1 - 1 / N_FOLDS) else None


def choose(
    data: Dataset, plans: Sequence[Plan], trials: Sequence[Trial], allow_without_probabilities: bool = False
) -> Selection:
    """`trials` are those of the first so many plans."""
    if trials[0].out_of_fold is None or (trials[0].out_of_fold < 0).any():
        return Selection(plans[0], [])
    costs = [data.evidence.cost(np.asarray(trial.out_of_fold)) for trial in trials]
    constant = data.evidence.cost(data.baseline).sum()
    gains = [bootstrap_gain(cost, costs[0], data.groups, plans[0].seed) for cost in costs]
    # A bootstrap cannot show a rare, costly mistake that happened not to occur, so a win must also cover one.
    stakes = of_rows(from_costs(data.costs), data.y) * data.sample_weight
    one_mistake = mean_by_class(stakes, data.y, len(data.classes)).max() / max(len(data.table.actions) - 1, 1)
    eligible = [_can_be_chosen(data, plan, allow_without_probabilities) for plan in plans]
    winners = [position for position, found in enumerate(gains) if found.low > one_mistake]
    allowed = [position for position in winners if eligible[position]]
    chosen = max(allowed, key=lambda position: gains[position].money, default=0)

    def note(position: int) -> str:
        if position == 0:
            return "the default"
        if not eligible[position] and (rows := _sample_size(data)):
            return f"it has no probabilities, and so was tried on samples of only about {rows:,} rows"
        if position not in winners:
            return "not cheaper than the default beyond noise"
        return "cheaper beyond noise" + ("" if position in allowed else ", but it has no probabilities")

    tried = [
        Candidate(
            strategy=plan.strategy,
            learner=plan.learner_name,
            cost=cost.sum(),
            savings=savings(cost.sum(), constant),
            gain=gains[position] if position else None,
            chosen=position == chosen,
            note=note(position),
        )
        for position, (plan, cost) in enumerate(zip(plans, costs, strict=False))
    ]
    late = "skipped: the time budget was spent"
    skipped = [Candidate(strategy=p.strategy, learner=p.learner_name, note=late) for p in plans[len(tried) :]]
    return Selection(plans[chosen], tried + skipped)


def select(
    data: Any,
    plans: Sequence[Plan],
    time_budget: float | None = None,
    allow_without_probabilities: bool = False,
    steps: tuple[Callable, Callable, Callable] = (build, try_on_folds, choose),
) -> tuple[Any, Selection]:
    """The chosen plan's `Fit`. A plan after the first is tried only if it starts within `time_budget`.

    The flow passes its tasks as the `steps`, which take and give handles to the data set and the fits.
    """
    build, try_on_folds, choose = steps
    allow = allow_without_probabilities or not plans[0].has_probabilities
    start, trials, fits = monotonic(), list[Any](), {}
    for plan in plans:
        if trials and time_budget is not None and monotonic() - start >= time_budget:
            break
        if len(plans) == 1 or (plan.has_probabilities and not strategy(plan.strategy).tunes(plan)):
            fits[plan.strategy] = build(data, plan)
        trials.append(fits.get(plan.strategy) or try_on_folds(data, plan, allow))
    selection = choose(data, plans, trials, allow)
    return fits.get(selection.plan.strategy) or build(data, selection.plan), selection
