"""Faults in new rows, which a comparison in money would reward the challenger for learning."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import logit
from scipy.stats import binom

from leastcost.features.matrix import Features
from leastcost.policy.decisions import shift_priors
from leastcost.training.evaluation.skill import SIGNIFICANT, Skill, skill

# Real drift moves a class's odds by a few times, and leaves a model more than this share of its skill.
ODDS_CHANGE, SKILL_KEPT = 10, 1 / 3
SIGNIFICANCE = 0.001
# How far a column's share of nulls, or the size of its numbers, may go beyond any earlier stretch of rows.
NULL_CHANGE, SCALE_CHANGE = 0.5, 3
MOST_STRETCHES = 100


def flipped_labels(p: np.ndarray, y: np.ndarray) -> str:
    """The forecast `p` ranks the classes backwards, and their shares are nearer its opposite too.

    A real reversal of what predicts a class would leave the class as common as it was.
    """
    found, expected, observed = _skill(p, y), p.mean(axis=0), np.bincount(y, minlength=p.shape[1]) / len(y)
    backwards = found.auc < 0.5 - 2 * SIGNIFICANT * found.error
    rare = expected.argmin()
    if not backwards or observed[rare] < (expected[rare] + 1 / len(expected)) / 2 - 0.05:
        return ""
    return f"the labels look flipped (ROC AUC {found.auc:.2f}, where {found.expected:.2f} was expected)"


def share_anomaly(p: np.ndarray, y: np.ndarray, classes: Sequence[str]) -> str:
    """How the class shares depart from the forecast `p`, by more than drift would and beyond noise."""
    rows, counts = len(y), np.bincount(y, minlength=len(classes))
    for name, count, expected in zip(classes, counts, p.mean(axis=0).clip(1e-9, 1 - 1e-9), strict=True):
        p_value = min(binom.cdf(count, rows, expected), binom.sf(count - 1, rows, expected))
        is_far = abs(logit(count / rows) - logit(expected)) > np.log(ODDS_CHANGE)
        if p_value < SIGNIFICANCE / len(classes) and is_far:
            return f"{count / rows:.1%} are of class {name!r}, where {expected:.1%} was expected"
    return ""


def lost_skill(p: np.ndarray, y: np.ndarray) -> str:
    """As from shuffled labels, or from a real change in what predicts them."""
    found = _skill(p, y)
    lost = found.expected - found.auc
    if lost > max((1 - SKILL_KEPT) * (found.expected - 0.5), SIGNIFICANT * found.error):
        return (
            f"the labels no longer follow the features as they did (ROC AUC {found.auc:.2f}, "
            f"where {found.expected:.2f} was expected)"
        )
    return ""


def column_anomaly(features: Features, old: np.ndarray, new: np.ndarray, watched: Collection[str]) -> str:
    """A column that went null or changed its unit. The `old` matrix is in order of time, if there is one.

    Seasons and outages recur, so the new rows are held against every stretch of as many old ones.
    """
    stretches = np.array_split(old, np.clip(len(old) // len(new), 1, MOST_STRETCHES))
    for j, name in enumerate(features.sources):
        if name not in watched or features.kinds[name] == "date":
            continue
        nulls = [np.isnan(rows[:, j]).mean() for rows in (new, *stretches)]
        if nulls[0] > max(nulls[1:]) + NULL_CHANGE:
            return f"{name!r} is null or unknown in {nulls[0]:.0%}, against {np.mean(nulls[1:]):.0%} before"
        size, sizes = _size(new[:, j]), [each for rows in stretches if (each := _size(rows[:, j])) >= 0]
        is_number = features.kinds[name] != "category" and size >= 0 and sizes and max(sizes) > 0
        if is_number and not min(sizes) / SCALE_CHANGE <= size <= max(sizes) * SCALE_CHANGE:
            return f"{name!r} is about {size / np.mean(sizes):.3g} times its earlier size, as in another unit"
    return ""


def _size(values: np.ndarray) -> float:
    """The typical size of the numbers that are not zero. It is 0 if all are, and NaN if all are null."""
    sizes = np.abs(values[~np.isnan(values)])
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0 if len(sizes) else np.nan


def _skill(p: np.ndarray, y: np.ndarray) -> Skill:
    """A change in the priors is no loss of skill, so the forecast is moved to the new ones first."""
    ratio = (np.bincount(y, minlength=p.shape[1]) + 0.5) / (p.sum(axis=0) + 0.5)
    return skill(shift_priors(p, ratio), y)
