"""The chance that each row had of its action, where nothing recorded it."""

import numpy as np
from scipy.stats import rankdata

from leastcost.learners.base import aligned
from leastcost.learners.blend.learner import Blend
from leastcost.learners.folds import make_folds
from leastcost.training.dataset import Dataset

MEMBERS = ("shallow boosting", "rank linear", "sparse linear")
# The gain in log likelihood, out of fold, that shows the actions to depend on the rows.
BEYOND_CHANCE = 6
# An estimate cannot tell a smaller chance from none. Of an action that few rows got, a share of its own.
LEAST_CHANCE, OF_ITS_SHARE = 0.02, 0.2


def estimate_propensities(data: Dataset, seed: int) -> tuple[np.ndarray, bool]:
    """0 unless every action had a chance. Also whether the actions look as if they were drawn at random."""
    taken, actions, each = np.asarray(data.taken), np.arange(len(data.table.actions)), np.arange(len(data))
    weights = data.sample_weight / data.sample_weight.mean()
    shares = np.bincount(taken, weights, len(actions)) / len(data)
    if not shares.all():
        return np.zeros(len(data)), False
    # A text's score has learned from the labels, which the actions changed.
    rows = data.without([name for name, kind in data.features.kinds.items() if kind == "text"])
    X = np.column_stack([rows.X, np.zeros(len(data)) if data.time is None else rankdata(data.time)])
    blend, X = Blend((*rows.features.cardinalities, 0), seed), X.astype(np.float32)
    answer = blend.cross_fit(X, taken, weights, make_folds(taken, data.groups, seed=seed), only=MEMBERS)
    chances = aligned(answer(X, slice(None)), blend, actions)
    if weights @ np.log(chances[each, taken] / shares[taken]) < BEYOND_CHANCE:
        return shares[taken], True
    return chances[each, taken] * (chances >= np.minimum(LEAST_CHANCE, OF_ITS_SHARE * shares)).all(
        axis=1
    ), False
