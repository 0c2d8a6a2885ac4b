"""Fewer rows without losing a rare class: the largest classes are cut down to one common size."""

import numpy as np

FEWEST_CLASS_ROWS = 50


def common_size(sizes: np.ndarray, total: float) -> float:
    """The size to which the largest must be cut, for all to add up to `total`."""
    ascending = np.sort(sizes)
    smaller = np.cumsum(ascending) - ascending
    # Each entry is the common size if just those before it stay whole. Too few or too many lowers it.
    return np.max((total - smaller) / np.arange(len(sizes), 0, -1), initial=0)


def class_inclusion(counts: np.ndarray, rows: float) -> np.ndarray:
    """For each class, the probability that a row is kept, so that about `rows` rows are left."""
    return np.minimum(1, max(common_size(counts, rows), FEWEST_CLASS_ROWS) / np.maximum(counts, 1))


def draw(inclusion: np.ndarray, seed: int) -> np.ndarray:
    """The positions of the rows that are kept, each with its `inclusion` probability."""
    return np.flatnonzero(np.random.default_rng(seed).random(len(inclusion)) < inclusion)
