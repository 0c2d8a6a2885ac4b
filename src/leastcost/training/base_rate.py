"""A base rate that moves. One number can be learned from few labels, long before a model's trees would.

The log odds of a class are taken to be the model's plus an offset, which walks at random through time.
A filter on a grid of offsets follows it through the out-of-fold forecasts, to just past the newest row.
"""

import numpy as np
from scipy.special import expit, log_expit, softmax
from scipy.stats import rankdata

from leastcost.training.dataset import Dataset

OFFSETS, LOG_ODDS = np.linspace(-5, 5, 101), np.linspace(-14, 14, 281)
BLOCKS, BLOCKS_AHEAD = 64, 2
# How far the offset may walk over the whole history, and how far one block may stray from it by luck.
# Each pair counts by how well it explains the labels, so a steady rate is left alone.
WALKS, STRAYS = np.array([0.125, 0.25, 0.5, 1, 2, 4]), (0.05, 0.15, 0.4)
MOST_HASTE = 16


def newest_ratio(data: Dataset, p: np.ndarray) -> np.ndarray:
    """How many times as common each class now is as `p`, the rows' out-of-fold probabilities, says."""
    place = rankdata(data.time, "max") / len(data) if data.place is None else data.place
    blocks = (np.ceil(BLOCKS * place).astype(int) - 1).clip(0, BLOCKS - 1)
    # With few of the newest labels seen, a change takes long to show, so it is sooner believed.
    walks = np.minimum(WALKS * min(1 / data.newest_labelled, MOST_HASTE), WALKS[-1])
    largest, ratio = int(data.counts.argmax()), np.ones(len(data.classes))
    for code in np.delete(data.classes, largest):
        rows = np.isin(data.y, [code, largest]) & ~np.isnan(p).any(axis=1)
        if (is_own := data.y[rows] == code).any():
            odds = log_odds(p[rows], code, largest)
            belief = _filtered(likelihoods(odds, is_own, blocks[rows], BLOCKS), walks)
            ratio[code] = np.exp(_mean_offset(belief, odds[np.argsort(place[rows])][-len(odds) // 8 :]))
    return ratio


def log_odds(p: np.ndarray, code: int, other: int) -> np.ndarray:
    return np.subtract(*np.log(np.maximum(p[:, [code, other]], 1e-12)).T)


def likelihoods(odds: np.ndarray, y: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """[group, offset]: the log likelihood of the flags `y`, if their log `odds` were off by so much."""
    cells = groups * len(LOG_ODDS) + np.rint(np.interp(odds, LOG_ODDS, range(len(LOG_ODDS)))).astype(int)
    yes, no = (np.bincount(cells, each, n_groups * len(LOG_ODDS)).reshape(n_groups, -1) for each in (y, ~y))
    moved = LOG_ODDS[:, None] + OFFSETS
    return yes @ log_expit(moved) + no @ log_expit(-moved)


def _filtered(by_block: np.ndarray, walks: np.ndarray) -> np.ndarray:
    """The probability of each offset for the rows to come."""
    beliefs, evidence, by_block = [], [], softmax(by_block, axis=1)
    for stray in STRAYS:
        blurred = by_block @ _steps(stray).T
        for walk in walks:
            step, belief, log_total = _steps(walk / np.sqrt(BLOCKS)), _steps(0.3)[len(OFFSETS) // 2], 0.0
            for likelihood in blurred:
                belief = belief @ step * likelihood
                belief, log_total = belief / belief.sum(), log_total + np.log(belief.sum())
            beliefs.append(belief @ np.linalg.matrix_power(step, BLOCKS_AHEAD))
            evidence.append(log_total)
    return softmax(evidence) @ np.array(beliefs)


def _steps(scale: float) -> np.ndarray:
    """[from, to]: Student's t with three degrees of freedom, whose tails allow for a sudden change."""
    density = (1 + ((OFFSETS[:, None] - OFFSETS) / scale) ** 2 / 3) ** -2
    return density / density.sum(axis=1, keepdims=True)


def _mean_offset(belief: np.ndarray, odds: np.ndarray) -> float:
    """The one offset that gives these rows the mean probability that they have under the `belief`."""
    rates = expit(np.quantile(odds, np.linspace(0.0025, 0.9975, 200))[:, None] + OFFSETS).mean(axis=0)
    return float(np.interp(belief @ rates, rates, OFFSETS))
