"""What a predictor's decisions cost on the holdout, beside a cost-blind model and a constant action."""

from dataclasses import dataclass

import numpy as np
from scipy.stats.contingency import chi2_contingency, crosstab

from leastcost.costs.decisions import cheapest_for, savings
from leastcost.learners.predictor import Predictor
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.records import Outcome
from leastcost.training.evaluation.savings import baseline, decide, gain, realised_costs, within_capacity
from leastcost.training.evaluation.skill import skill

CHANCE = 0.01


@dataclass(frozen=True)
class Decisions:
    actions: np.ndarray
    probabilities: np.ndarray | None


def decisions_of(predictor: Predictor, data: Dataset) -> Decisions:
    if predictor.gives != "probabilities":
        return Decisions(predictor.actions(data.X, data.costs), None)
    probabilities = predictor.probabilities(data.X, data.costs)
    return Decisions(decide(data, probabilities), probabilities)


def measure(data: Dataset, decisions: Decisions, blind: Predictor | None, seed: int) -> Outcome:
    """With no `blind` model, the baseline stands in for it."""
    (action, constant), ours = baseline(data), realised_costs(data, decisions.actions)
    theirs = constant if blind is None else realised_costs(data, _blind_actions(blind, data))
    return Outcome(
        rows=len(data),
        cost=ours.sum(),
        constant_action=action,
        constant_cost=constant.sum(),
        blind_cost=theirs.sum(),
        savings=savings(ours.sum(), constant.sum()),
        blind_savings=savings(theirs.sum(), constant.sum()),
        over_constant=gain(ours, constant, data.groups, seed),
        over_blind=gain(ours, theirs, data.groups, seed),
        guessing=is_guessing(data, decisions),
    )


def is_guessing(data: Dataset, decisions: Decisions) -> bool:
    """Money is no test of that: reading each row's costs beats the baseline, and real skill may not."""
    if decisions.probabilities is not None:
        return not skill(decisions.probabilities, data.y).is_shown
    table = crosstab(decisions.actions, data.y).count
    return bool(chi2_contingency(table, lambda_="log-likelihood").pvalue > CHANCE)


def _blind_actions(blind: Predictor, data: Dataset) -> np.ndarray:
    """Under a capacity, the slots go to the rows that it is surest of."""
    if not data.capacity:
        return blind.actions(data.X, data.costs)
    doubt, every = np.ones((len(data), len(data.table.actions))), np.arange(len(data))
    for code, share in enumerate(blind.scores(data.X).T):
        doubt[every, cheapest_for(np.full(len(data), code), data.costs)] -= share
    return within_capacity(data, doubt)
