"""The MetaCost strategy: each row's label becomes its action of least risk."""

import numpy as np

from leastcost.costs.decisions import cheapest_for, shift_priors
from leastcost.learners.feature_selection import View
from leastcost.learners.metacost.ensemble import VoteTotals, combine, tally
from leastcost.learners.weighted_fit import for_any_labels
from leastcost.training.fitting import explain_fit_errors, learner_for
from leastcost.training.money import decide
from leastcost.training.plan import Plan
from leastcost.training.rows import Rows

ONE_LABEL = (
    "MetaCost gave every row the label {!r}, so the model is constant: under these costs no other action "
    "pays at any probability that the learner reached. Check the costs, or use a stronger learner."
)
ALMOST_NONE = 0.002


def relabel(rows: Rows, plan: Plan) -> np.ndarray:
    """The rows' new labels, as action codes."""
    whole, _ = tally_block(rows, plan, range(plan.resampling.n_estimators))
    return decide(rows, true_shares(rows, combine([whole]).probabilities))


def tally_block(rows: Rows, plan: Plan, block: range, keep_models: bool = False) -> tuple[VoteTotals, View]:
    learner, view = learner_for(rows, plan)
    learner, X = for_any_labels(learner), view.transform(rows.X)
    with explain_fit_errors(rows, plan):
        return tally(learner, X, rows.y, plan.resampling, block, plan.n_jobs or -1, keep_models), view


def true_shares(rows: Rows, shares: np.ndarray) -> np.ndarray:
    """An estimate's shares with a column for every class, at the classes' real frequencies."""
    aligned = np.zeros((len(shares), len(rows.classes)))
    aligned[:, rows.counts > 0] = shares
    return shift_priors(aligned, rows.ratio)


def cautions(rows: Rows, plan: Plan, labels: np.ndarray, never_left_out: int) -> list[str]:
    found = []
    changed = np.count_nonzero(labels != cheapest_for(rows.y, rows.costs))
    if (labels == labels[0]).all():
        found.append(ONE_LABEL.format(rows.table.actions[labels[0]]))
    elif plan.resampling.q and changed <= ALMOST_NONE * len(rows):
        found.append(
            f"MetaCost relabelled only {changed:,} of {len(rows):,} rows. A learner that memorises its rows, "
            "such as a fully grown tree, does that. Try `metacost: {q: false}`."
        )
    if never_left_out:
        found.append(
            f"{never_left_out:,} rows were in every resample, so all models estimated them. "
            "Raise `metacost.n_estimators` or lower `metacost.n_samples`."
        )
    return found
