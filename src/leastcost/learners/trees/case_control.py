"""Local case-control sampling: most rows of a very large class are easy, and a few can stand for them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from leastcost.learners.trees.xgboost_trees import BoosterTrainer
from leastcost.thinning import draw

PILOT = {"eta": 0.3, "max_depth": 4}
PILOT_ROUNDS = 20


def row_inclusion(
    matrix: Callable[[], np.ndarray],
    y: np.ndarray,
    trainer: BoosterTrainer,
    per_rare_row: int = 10,
    least: int = 10_000,
) -> np.ndarray:
    """Each row's probability of being kept. Weighed by its inverse, the kept rows bias no sum.

    The largest class gets about `per_rare_row` places for each other row, and at least `least`. Half of
    them go evenly, and half by how much a small booster doubts a row. The `matrix` is built only then.
    """
    sizes = np.bincount(y)
    share = max(per_rare_row * int(sizes.sum() - sizes.max()), least) / sizes.max()
    if share > 0.5:
        return np.ones(len(y))
    X, common = matrix(), y == sizes.argmax()
    even = np.where(common, share, 1)
    rows, pilot = draw(even, trainer.seed + 1), replace(trainer, params=PILOT)
    trees = pilot.grow(pilot.bin(X[rows], y[rows], 1 / even[rows]), PILOT_ROUNDS)
    doubt = 1 + 1e-9 - trees.probabilities(X)[:, sizes.argmax()]
    return np.where(common, np.minimum(1, share * (1 + doubt / doubt[common].mean()) / 2), 1)
