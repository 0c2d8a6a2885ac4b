"""The weights strategy: which weights a plan gives its rows."""

from functools import partial

import numpy as np

from leastcost.config import WeightColumn
from leastcost.learners import weights as kinds
from leastcost.learners.weight_search import search_weights
from leastcost.training.fitting import Guidance, answer_by_fold, fit
from leastcost.training.money import decide, paid
from leastcost.training.plan import Plan
from leastcost.training.rows import Rows


def weigh(rows: Rows, plan: Plan) -> Guidance:
    # Probabilities are corrected for sampling afterwards. A learner's own answer has to have it built in.
    restore = np.ones(len(rows.classes)) if plan.has_probabilities else rows.ratio / rows.worth.mean()
    if isinstance(plan.weights, WeightColumn):
        return Guidance(rows.given * restore[rows.y])
    if isinstance(plan.weights, dict):
        return _by_class(rows, kinds.given_by_class(plan.weights, rows.table.classes)[None] * restore)
    if plan.weights in kinds.BY_COUNTS:
        return _by_class(rows, kinds.BY_COUNTS[plan.weights](rows.counts)[None])
    stakes = kinds.from_costs(rows.costs) * restore
    if plan.weights == "tuned":
        return _by_class(rows, search_weights(stakes, rows.y, partial(_cost, rows, plan.cheaply("weights"))))
    return _by_class(rows, kinds.of_mean_one(stakes, rows.y))


def _by_class(rows: Rows, by_class: np.ndarray) -> Guidance:
    return Guidance(kinds.of_rows(by_class, rows.y), by_class)


def _cost(rows: Rows, plan: Plan, by_class: np.ndarray) -> float:
    """What the rows cost with these class weights, each decided by a model that had not seen it."""
    if plan.has_probabilities:
        held_out = fit(rows, plan, _by_class(rows, by_class)).held_out
        assert held_out is not None
        return float(paid(rows, decide(rows, held_out)).sum())
    return float(paid(rows, answer_by_fold(rows, plan, lambda kept: _by_class(kept, by_class))).sum())
