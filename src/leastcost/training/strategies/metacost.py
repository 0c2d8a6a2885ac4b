"""The MetaCost strategy: each row's label becomes its action of least risk."""

import numpy as np

from leastcost.learners.feature_selection import FeatureView
from leastcost.learners.metacost.ensemble import BaggedProbabilities, VoteTotals, combine, fastest_path
from leastcost.policy.decisions import cheapest_for, least, risks, shift_priors
from leastcost.training.dataset import Dataset
from leastcost.training.fit import Prepared, explain_fit_errors, learner_for
from leastcost.training.plan import Plan
from leastcost.training.strategies import Strategy

ONE_LABEL = (
    "MetaCost gave every row the label {!r}, so the model is constant: under these costs no other action "
    "pays at any probability that the learner reached. Check the costs, or use a stronger learner."
)
ALMOST_NONE = 0.002


def prepare(data: Dataset, plan: Plan) -> Prepared:
    totals, _ = tally_block(data, plan, range(plan.resampling.n_estimators))
    return relabel(data, plan, combine([totals]))


def tally_block(
    data: Dataset, plan: Plan, block: range, keep_models: bool = False
) -> tuple[VoteTotals, FeatureView]:
    learner, view, X = learner_for(data, plan)
    with explain_fit_errors(data, plan):
        path = fastest_path(learner, X, data.y, plan.resampling, data.groups)
        return path.tally(block, plan.n_jobs or -1, keep_models), view


def relabel(data: Dataset, plan: Plan, estimate: BaggedProbabilities) -> Prepared:
    """The estimate is of these rows, or of all the input that they were sampled from."""
    p = np.zeros((len(estimate.probabilities), len(data.classes)))
    p[:, data.counts > 0] = estimate.probabilities
    p = shift_priors(p, data.prior_ratio)
    labels = least(risks(p if len(p) == len(data) else p[data.positions], data.costs))
    warnings = _warnings(data, plan, labels, estimate.never_left_out)
    return Prepared(labels=labels, probabilities=p, from_costs=True, warnings=tuple(warnings))


def _warnings(data: Dataset, plan: Plan, labels: np.ndarray, never_left_out: int) -> list[str]:
    found = []
    changed = np.count_nonzero(labels != cheapest_for(data.y, data.costs))
    if (labels == labels[0]).all():
        found.append(ONE_LABEL.format(data.table.actions[labels[0]]))
    elif plan.resampling.q and changed <= ALMOST_NONE * len(data):
        found.append(
            f"MetaCost relabelled only {changed:,} of {len(data):,} rows. A learner that memorises its rows, "
            "such as a fully grown tree, does that. Try `metacost: {q: false}`."
        )
    if never_left_out:
        found.append(
            f"{never_left_out:,} rows were in every resample, so all models estimated them. "
            "Raise `metacost.n_estimators` or lower `metacost.n_samples`."
        )
    return found


STRATEGY = Strategy(prepare, task="relabel with MetaCost", relabels=True)
