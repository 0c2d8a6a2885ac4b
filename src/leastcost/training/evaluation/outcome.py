"""What a predictor's decisions cost on the holdout, beside a cost-blind model and a constant action."""

from dataclasses import dataclass

import numpy as np
from scipy.stats.contingency import chi2_contingency, crosstab

from leastcost.costs.decisions import cheapest_for, savings
from leastcost.learners.predictor import Predictor
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.records import Outcome
from leastcost.training.evaluation.savings import baseline, decide, gain, realised_costs, within_capacity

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


def measure(data: Dataset, actions: np.ndarray, blind: Predictor, seed: int) -> Outcome:
    ours, theirs = realised_costs(data, actions), realised_costs(data, _blind_actions(blind, data))
    action, constant = baseline(data)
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
        guessing=is_guessing(data, actions),
    )


def is_guessing(data: Dataset, actions: np.ndarray) -> bool:
    """A model that has learned nothing still beats a constant action, by reading each row's costs."""
    if len(data.costs) == 1:
        return False
    return bool(chi2_contingency(crosstab(actions, data.y).count, lambda_="log-likelihood").pvalue > CHANCE)


def _blind_actions(blind: Predictor, data: Dataset) -> np.ndarray:
    """Under a capacity, the slots go to the rows that it is surest of."""
    if not data.capacity:
        return blind.actions(data.X, data.costs)
    doubt, every = np.ones((len(data), len(data.table.actions))), np.arange(len(data))
    for code, share in enumerate(blind.scores(data.X).T):
        doubt[every, cheapest_for(np.full(len(data), code), data.costs)] -= share
    return within_capacity(data, doubt)
