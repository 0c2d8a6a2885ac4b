"""Tuned weights: a short search for the class weights of least cost."""

from collections.abc import Callable

import numpy as np

from leastcost.learners.weights import mean_by_class, of_mean_one, of_rows

POWERS = (1.0, 0.5, 1.5, 0.0, 0.75, 1.25)
MOST_CLASSES_MOVED_ALONE = 4


def search_weights(stakes: np.ndarray, y: np.ndarray, cost: Callable[[np.ndarray], float]) -> np.ndarray:
    """Tries powers of the classes' mean `stakes`, then halves and doubles the costliest classes in turn.

    `cost` cross-validates an array of [1, class] weights. The best one is returned.
    """
    means = np.maximum(mean_by_class(of_rows(of_mean_one(stakes, y), y), y, stakes.shape[1]), 1e-6)
    options = [of_mean_one(means[None] ** power, y) for power in POWERS]
    lowest, best = min(((cost(option), option) for option in options), key=lambda pair: pair[0])
    for code in np.argsort(-means)[: min(MOST_CLASSES_MOVED_ALONE, len(means) - 1)]:
        for factor in (0.5, 2.0):
            moved = of_mean_one(np.where(np.arange(len(means)) == code, best * factor, best), y)
            if (found := cost(moved)) < lowest:
                lowest, best = found, moved
                break
    return best
