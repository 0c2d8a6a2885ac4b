"""Measuring money where decisions hid some labels. A row's *propensity* is its chance of having had one."""

import numpy as np
from scipy.ndimage import uniform_filter1d

UNLABELLED = -1
NEIGHBOURS = 101
MOST_UNSEEN = 0.1


def propensities(y: np.ndarray, recorded: np.ndarray | None = None) -> np.ndarray:
    """What was `recorded`, where that lies between 0 and 1. Elsewhere, 1 for a labelled row and else 0."""
    labelled = (y != UNLABELLED).astype(float)
    return labelled if recorded is None else np.where((recorded > 0) & (recorded < 1), recorded, labelled)


def least_chances(propensity: np.ndarray, actions: int) -> np.ndarray:
    """The chance of each row's least likely action, from its own, if the others were equally likely."""
    return np.minimum(propensity, (1 - propensity) / (actions - 1))


def allow_for_overrides(propensity: np.ndarray, explored: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """A label after a hiding action came another way, as by an override, and stands for no other row.

    An explored row stands for as many fewer as its neighbours have such labels.
    """
    hiding = np.flatnonzero((propensity < 1) & ~explored)
    if not labelled[hiding].any():
        return propensity
    nearby = uniform_filter1d(labelled[hiding].astype(float), NEIGHBOURS).round(6)
    share = np.interp(np.arange(len(propensity)), hiding, nearby)
    stands_for = share + (1 - share) * _inverse(propensity)
    return np.where(explored, _inverse(stands_for), np.where(labelled, 1, propensity))


def is_contradicted(y: np.ndarray, recorded: np.ndarray) -> bool:
    """Whether the rows with an uncertain label have far more labels than their propensities add up to."""
    unsure = (recorded > 0) & (recorded < 1)
    expected, labelled = recorded[unsure].sum(), np.sum(y[unsure] != UNLABELLED)
    # Data that lists only its labelled rows is in order: each of them stands for others.
    return bool(1.25 * expected + 5 * np.sqrt(expected) + 5 < labelled and (y == UNLABELLED).any())


def speaks_for_all(hidden: float, no_chance: float) -> bool:
    """Whether so few of the `hidden` rows had `no_chance` of a label that an estimate holds for all rows."""
    return round(no_chance) <= MOST_UNSEEN * hidden


def doubly_robust(y: np.ndarray, forecast: np.ndarray, propensity: np.ndarray) -> np.ndarray:
    """[row, class], whose expectation is each row's true class as a one-hot row, whatever the `forecast`.

    A row that had no chance of a label is all zeros, so it adds nothing to any total.
    """
    surprise = (y[:, np.newaxis] == np.arange(forecast.shape[1])) - forecast
    estimate = forecast + _inverse(propensity * (y != UNLABELLED))[:, np.newaxis] * surprise
    return np.where(propensity[:, np.newaxis] > 0, estimate, 0)


def expected_variance(amounts: np.ndarray, forecast: np.ndarray, propensity: np.ndarray) -> np.ndarray:
    """Of each row's estimate of `amounts`, which is [row, class].

    The labels that were seen understate it, since those of the least likely rows are mostly missing.
    """
    mean = (forecast * amounts).sum(axis=1, keepdims=True)
    return (forecast * (amounts - mean) ** 2).sum(axis=1) * _inverse(propensity)


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 0)
