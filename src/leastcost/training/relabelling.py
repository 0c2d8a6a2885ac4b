"""The MetaCost strategy: each row's label becomes its action of least risk."""

import numpy as np

from leastcost.costs.decisions import shift_priors
from leastcost.learners.metacost.resampling import Estimate, Tally, estimate, tally
from leastcost.learners.routing import for_any_labels
from leastcost.training.fitting import Guidance, blamed, learner_for
from leastcost.training.money import decide
from leastcost.training.plan import Plan
from leastcost.training.rows import Rows

ONE_LABEL = (
    "MetaCost gave every row the label {!r}, so the model is constant: under these costs no other action "
    "pays at any probability that the learner reached. Check the costs, or use a stronger learner."
)


def estimate_classes(rows: Rows, plan: Plan, keep_models: bool = False) -> Estimate:
    learner, view = learner_for(rows, plan)
    X = view.transform(rows.X)
    try:
        return estimate(for_any_labels(learner), X, rows.y, plan.resampling, plan.n_jobs or -1, keep_models)
    except (ValueError, TypeError) as error:
        raise blamed(plan, error) from None


def tally_block(rows: Rows, plan: Plan, block: range) -> Tally:
    learner, view = learner_for(rows, plan)
    return tally(for_any_labels(learner), view.transform(rows.X), rows.y, plan.resampling, block)


def true_shares(rows: Rows, shares: np.ndarray) -> np.ndarray:
    """An estimate's shares with a column for every class, at the classes' real frequencies."""
    aligned = np.zeros((len(shares), len(rows.classes)))
    aligned[:, rows.counts > 0] = shares
    return shift_priors(aligned, rows.ratio)


def relabel(rows: Rows, probabilities: np.ndarray) -> Guidance:
    return Guidance(labels=decide(rows, probabilities))
