"""Folds that spread every class evenly and keep each group together."""

from collections.abc import Callable

import numpy as np

N_FOLDS = 5


def make_folds(
    y: np.ndarray, groups: np.ndarray | None = None, n_folds: int = N_FOLDS, seed: int = 0
) -> np.ndarray:
    """A fold number for each row. A class may have fewer rows than there are folds.

    Groups are dealt out in turn, ordered by their rarest class and then by size.
    """
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    rarity = counts.argsort(kind="stable").argsort()[codes]
    member = np.arange(len(codes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(member)
    rarest = np.full(len(sizes), len(counts))
    np.minimum.at(rarest, member, rarity)
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, rarest))
    return (order.argsort() % n_folds)[member]


def first_folds(folds: np.ndarray, share: float = 1) -> list[np.ndarray]:
    """Masks of as few folds as hold about that share of the rows."""
    numbers = np.unique(folds)
    return [folds == fold for fold in numbers[: int(np.ceil(share * len(numbers)))]]


def cross_predict(folds: np.ndarray, predict: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """Each row's out-of-fold prediction. `predict` gets the positions to train on, and those to predict."""
    masks = (folds == fold for fold in np.unique(folds))
    parts = [predict(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks]
    return np.concatenate(parts)[folds.argsort(kind="stable").argsort()]
