"""The weights strategy: the learner gets a sample weight for each row."""

from dataclasses import replace

import numpy as np

from leastcost.config import WeightColumn
from leastcost.learners.weights import class_weights, from_costs, of_rows
from leastcost.training.dataset import Dataset
from leastcost.training.fit import Prepared, Trial, cross_validate, fit
from leastcost.training.plan import Plan
from leastcost.training.strategies import Strategy


def prepare(data: Dataset, plan: Plan) -> Prepared:
    # Probabilities are corrected for sampling afterwards. A learner's own answer has to have it built in.
    built_in = data.prior_ratio / data.sample_weight.mean()
    prior = np.ones(len(data.classes)) if plan.has_probabilities else built_in
    if isinstance(plan.weights, WeightColumn):
        return Prepared(data.weight_column * prior[data.y])

    def weighted(rows: Dataset, by_class: np.ndarray) -> Prepared:
        return Prepared(of_rows(by_class, rows.y), by_class, from_costs=plan.weights in ("costs", "tuned"))

    def cost(by_class: np.ndarray) -> float:
        fast, unlimited = replace(plan.with_fast_learner(), compared=True), replace(data, capacity={})
        if plan.has_probabilities:
            trial: Trial = fit(unlimited, fast, weighted(data, by_class))
        else:
            trial = cross_validate(unlimited, fast, lambda rows: weighted(rows, by_class))
        return data.evidence.cost(np.asarray(trial.out_of_fold)).sum()

    stakes = from_costs(data.costs)
    return weighted(data, class_weights(plan.weights, data.y, data.table.classes, stakes, cost, prior))


STRATEGY = Strategy(prepare, task="compute weights", tunes=lambda plan: plan.weights == "tuned")
