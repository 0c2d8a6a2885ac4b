"""Whether probabilities rank the true classes better than chance, whatever the costs and the priors."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

# A one-sided test at 1%.
SIGNIFICANT = 2.33


@dataclass(frozen=True)
class Skill:
    """The ROC AUC, pooled over the classes, and its standard `error` if the labels were shuffled.

    `expected` is the AUC that the probabilities would have if they were true.
    """

    auc: float
    expected: float
    error: float

    @property
    def is_shown(self) -> bool:
        return self.auc > 0.5 + SIGNIFICANT * self.error


def skill(p: np.ndarray, y: np.ndarray) -> Skill:
    rows, counts = len(y), np.bincount(y, minlength=p.shape[1])
    ranks, priors = (rankdata(p, axis=0) - (rows + 1) / 2) / rows, counts / rows
    pairs = counts @ (1 - priors)
    if not pairs:
        return Skill(0.5, 0.5, 0.0)
    variance = (ranks**2 @ priors - (ranks @ priors) ** 2).sum()
    return Skill(0.5 + ranks[np.arange(rows), y].sum() / pairs, expected_auc(p), np.sqrt(variance) / pairs)


def expected_auc(p: np.ndarray) -> float:
    """The AUC that the probabilities promise, which takes no labels."""
    rows, priors = len(p), p.mean(axis=0)
    ranks = (rankdata(p, axis=0) - (rows + 1) / 2) / rows
    return 0.5 + float((ranks * p).sum() / max(rows * priors @ (1 - priors), 1e-12))
