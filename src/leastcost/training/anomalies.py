"""Faults in new rows, which a comparison in money would reward the challenger for learning."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
from scipy.special import logit
from scipy.stats import binom

from leastcost.features.category import Category
from leastcost.features.matrix import Features
from leastcost.features.number import Number
from leastcost.policy.decisions import shift_priors
from leastcost.training.base_rate import OFFSETS, likelihoods, log_odds
from leastcost.training.evaluation.skill import SIGNIFICANT, Skill, skill

# Real drift moves a class's odds by a few times, and leaves a model more than this share of its skill.
ODDS_CHANGE, SKILL_KEPT = 10, 1 / 3
# Labels that were joined to the wrong rows keep their shares, so a change this large is none of those.
REAL_MOVE = 2
SIGNIFICANCE = 0.001
# How far a column's share of nulls, or the size of its numbers, may go beyond any earlier stretch of rows.
NULL_CHANGE, SCALE_CHANGE = 0.5, 3
MOST_STRETCHES = 100
FEW_NUMBERS, MOST_SEGMENTS, FEWEST_SEGMENT_ROWS, VANISHED_ROWS = 32, 64, 20, 25
# Leads in log likelihood: of flipped labels over the forecast, and over every other account of them.
FLIP_EVIDENCE, FLIP_LEAD = 15, 3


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


def segments(features: Features, X: np.ndarray, names: Collection[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Words and a mask for each common value of each of these columns that has few."""
    for name, encoder in ((name, each) for name, each in features.encoders.items() if name in names):
        values, counts = np.unique(x := X[:, features.sources.index(name)], return_counts=True)
        if isinstance(encoder, Category) or (isinstance(encoder, Number) and len(values) <= FEW_NUMBERS):
            for value in values[(counts >= FEWEST_SEGMENT_ROWS) & (counts < len(X)) & ~np.isnan(values)][
                :MOST_SEGMENTS
            ]:
                yield f"where {name!r} is {encoder.describe(value)}", x == value


def flipped_in_part(p: np.ndarray, y: np.ndarray, parts: Iterable[tuple[str, np.ndarray]]) -> str:
    """In one part, the forecast's opposite fits the two largest classes better than any shift of it."""
    other, code = np.argsort(-p.sum(axis=0))[:2]
    odds, worst, most = log_odds(p, code, other), "", 0.0
    for words, rows in parts:
        rows = rows & np.isin(y, [code, other])
        ways = np.concatenate([odds[rows], -odds[rows], np.zeros(rows.sum())])
        kept, flipped, blind = likelihoods(
            ways, np.tile(y[rows] == code, 3), np.repeat([0, 1, 2], rows.sum()), 3
        )
        near = np.abs(OFFSETS) <= 1
        lead = flipped[near].max() - kept[near].max()
        if lead > max(FLIP_EVIDENCE, most) and flipped[near].max() > max(kept.max(), blind.max()) + FLIP_LEAD:
            worst, most = f"the labels look flipped {words}", lead
    return worst


def vanished_in_part(
    p: np.ndarray, y: np.ndarray, classes: Sequence[str], parts: Iterable[tuple[str, np.ndarray]]
) -> str:
    """A rare class that a part should have many rows of, at the class shares of all rows, and has none."""
    p = _at_new_priors(p, y)
    for words, rows in parts:
        expected = p[rows].sum(axis=0) * (np.bincount(y[rows], minlength=len(classes)) == 0)
        expected[p.sum(axis=0).argmax()] = 0
        if expected.max() > VANISHED_ROWS:
            name = classes[expected.argmax()]
            return f"none is of class {name!r} {words}, though {expected.max():,.0f} were expected"
    return ""


def share_anomaly(p: np.ndarray, y: np.ndarray, classes: Sequence[str], times: float = ODDS_CHANGE) -> str:
    """How a class's odds depart from the forecast `p`, by so many `times` and beyond noise."""
    rows, counts = len(y), np.bincount(y, minlength=len(classes))
    for name, count, expected in zip(classes, counts, p.mean(axis=0).clip(1e-9, 1 - 1e-9), strict=True):
        p_value = min(binom.cdf(count, rows, expected), binom.sf(count - 1, rows, expected))
        is_far = abs(logit(count / rows) - logit(expected)) > np.log(times)
        if p_value < SIGNIFICANCE / len(classes) and is_far:
            return f"{count / rows:.1%} are of class {name!r}, where {expected:.1%} was expected"
    return ""


def lost_skill(p: np.ndarray, y: np.ndarray, errors: float = SIGNIFICANT) -> str:
    """As from shuffled labels, or from a real change in what predicts them. By so many standard `errors`."""
    found = _skill(p, y)
    lost = found.expected - found.auc
    if lost > max((1 - SKILL_KEPT) * (found.expected - 0.5), errors * found.error):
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
        is_number = (
            features.kinds[name] not in ("category", "text") and size >= 0 and sizes and max(sizes) > 0
        )
        if is_number and not min(sizes) / SCALE_CHANGE <= size <= max(sizes) * SCALE_CHANGE:
            return f"{name!r} is about {size / np.mean(sizes):.3g} times its earlier size, as in another unit"
    return ""


def _size(values: np.ndarray) -> float:
    """The typical size of the numbers that are not zero. It is 0 if all are, and NaN if all are null."""
    sizes = np.abs(values[~np.isnan(values)])
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0 if len(sizes) else np.nan


def _skill(p: np.ndarray, y: np.ndarray) -> Skill:
    """A change in the priors is no loss of skill."""
    return skill(_at_new_priors(p, y), y)


def _at_new_priors(p: np.ndarray, y: np.ndarray) -> np.ndarray:
    return shift_priors(p, (np.bincount(y, minlength=p.shape[1]) + 0.5) / (p.sum(axis=0) + 0.5))
