"""What a predictor's decisions cost on held-out rows, beside a cost-blind model and a constant action."""

from dataclasses import dataclass

import numpy as np
from scipy.stats.contingency import chi2_contingency, crosstab

from leastcost.costs.decisions import cheapest_for, savings
from leastcost.learners.predictor import Predictor
from leastcost.training.evaluation import Outcome
from leastcost.training.money import Capacity, cheapest_constant, decide, gain, paid, within
from leastcost.training.rows import Rows

CHANCE = 0.01


@dataclass(frozen=True)
class Decided:
    actions: np.ndarray
    probabilities: np.ndarray | None


def decided_by(predictor: Predictor, rows: Rows, capacity: Capacity = None) -> Decided:
    if predictor.gives != "probabilities":
        return Decided(predictor.actions(rows.X, rows.costs), None)
    probabilities = predictor.probabilities(rows.X, rows.costs)
    return Decided(decide(rows, probabilities, capacity), probabilities)


def measure(rows: Rows, actions: np.ndarray, blind: Predictor, capacity: Capacity, seed: int) -> Outcome:
    ours, theirs = paid(rows, actions), paid(rows, _blind_actions(blind, rows, capacity))
    code, constant = cheapest_constant(rows, capacity)
    return Outcome(
        rows=len(rows),
        cost=ours.sum(),
        constant_action=rows.table.actions[code],
        constant_cost=constant.sum(),
        blind_cost=theirs.sum(),
        savings=savings(ours.sum(), constant.sum()),
        blind_savings=savings(theirs.sum(), constant.sum()),
        over_constant=gain(ours, constant, rows.groups, seed),
        over_blind=gain(ours, theirs, rows.groups, seed),
        guessing=is_guessing(rows, actions),
    )


def is_guessing(rows: Rows, actions: np.ndarray) -> bool:
    """A model that has learned nothing still beats a constant action, by reading each row's costs."""
    if len(rows.costs) == 1:
        return False
    return bool(chi2_contingency(crosstab(actions, rows.y).count, lambda_="log-likelihood").pvalue > CHANCE)


def _blind_actions(blind: Predictor, rows: Rows, capacity: Capacity) -> np.ndarray:
    """Under a capacity, the slots go to the rows that it is surest of."""
    if not capacity:
        return blind.actions(rows.X, rows.costs)
    doubt, every = np.ones((len(rows), len(rows.table.actions))), np.arange(len(rows))
    for code, share in enumerate(blind.scores(rows.X).T):
        doubt[every, cheapest_for(np.full(len(rows), code), rows.costs)] -= share
    return within(rows, doubt, capacity)
