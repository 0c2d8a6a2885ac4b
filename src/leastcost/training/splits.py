"""The holdout: the newest rows if there is a time, whole groups, and else a share of each class.

Forward folds are here too. The other folds are in `learners.folds`, since learners need them.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from scipy.stats.contingency import crosstab

from leastcost.errors import DataError
from leastcost.learners.folds import N_FOLDS, make_folds
from leastcost.training.dataset import Dataset

# A holdout that is this many times too large or too small is far from what was asked.
FAR = 1.5
FORWARD_FOLDS, FORWARD_SHARE = 3, 0.1
BLOCKS = 16
# More than the trend has periods, so that a fold does not take all of one with it.
STRETCHES = 40


@dataclass(frozen=True)
class Split:
    """Both sides are under features that were learned from the training rows alone.

    Those all have labels. The holdout has its share of the labelled rows, and unlabelled ones too.
    """

    training: Dataset
    holdout: Dataset
    description: str
    warnings: list[str]


def group_codes(column: pd.Series) -> np.ndarray:
    """A number for each group. A row with no group stands alone."""
    codes, names = pd.factorize(column)
    groups = np.where(codes < 0, len(names) + np.arange(len(codes)), codes)
    if (count := len(np.unique(groups))) < N_FOLDS:
        raise DataError(
            f"The group column {column.name!r} has {count} groups, and splitting needs at least {N_FOLDS}. "
            "Name a finer column, or remove `data.group`."
        )
    return groups


def split(data: Dataset, frame: pd.DataFrame, share: float, seed: int = 0) -> Split:
    held = holdout_mask(data, share, seed)
    how = "drawn at random from each class" if data.time is None else "the newest"
    how += "" if data.groups is None else ", in whole groups"
    learned = ~held & data.has_label
    if not (held & data.has_label).any() or len(np.unique(data.y[learned])) < 2:
        raise DataError(
            f"Holding out {share:.0%} of {len(data):,} rows ({how}) leaves nothing to measure on, or only "
            "one class to learn from. Add rows, or change `holdout`, `data.time` or `data.group`."
        )
    found = np.average(held, weights=_label_weights(data))
    far = (
        f"The holdout has {found:.0%} of the rows, where `holdout` asks for {share:.0%}, since rows of one "
        "time or group stay together. Give `data.time` or `data.group` a finer column."
    )
    features = data.features.refit(frame[learned], data.y[learned])
    training = data.take(~held).labelled.encoded(features, frame[learned])
    holdout = data.held_out(held).encoded(features, frame[held])
    if past := holdout.past:
        sample = past.sample.encoded(features, frame.iloc[past.rows])
        holdout = replace(holdout, past=replace(past, sample=sample))
    description = f"{held.sum():,} of {len(data):,} rows, {how}"
    return Split(training, holdout, description, [far] if _is_far(found, share) else [])


def holdout_mask(data: Dataset, share: float, seed: int) -> np.ndarray:
    if data.time is None:
        turn = make_folds(data.y, data.groups, n_folds=len(data), seed=seed)
        return np.floor((turn + 1) * share) > np.floor(turn * share)
    if data.groups is None:
        return newest(data.time, share, _label_weights(data))
    # A group counts by its latest row, so no training row is newer than the cut.
    latest = rankdata(_latest(data), "dense")
    held = newest(latest, share, _label_weights(data))
    if not _is_far(np.average(held, weights=_label_weights(data)), share):
        return held
    # Most groups end at the same time, so chance chooses among them.
    lots = np.random.default_rng(seed).random(data.groups.max() + 1)
    return newest(latest + lots[data.groups], share, _label_weights(data))


def blocked_folds(data: Dataset) -> np.ndarray | None:
    """Folds made of stretches of time, or None if one would take most of a class with it."""
    stretches = np.floor(STRETCHES * (1 - rankdata(_latest(data), "max") / len(data))).astype(np.intp)
    counts = crosstab(stretches % N_FOLDS, data.y).count
    is_spread = len(counts) == N_FOLDS and (counts.max(axis=0) <= np.ceil(0.6 * counts.sum(axis=0))).all()
    return stretches % N_FOLDS if is_spread else None


def forward_folds(data: Dataset) -> list[tuple[np.ndarray, np.ndarray]]:
    """Masks to train on and to test, the newest first. A test row is newer than its training rows by the
    time that their labels took, unless that would leave fewer than half of them.
    """
    time, shares = np.asarray(data.time), 1 - FORWARD_SHARE * np.arange(FORWARD_FOLDS + 1)
    ends = np.unique(np.quantile(time, shares, method="inverted_cdf"))
    known = np.maximum(ends - data.maturity, [np.median(time[time <= end]) for end in ends])
    tests = [(start < time) & (time <= end) for start, end in pairwise(ends)]
    return [(time <= last, test) for last, test in zip(known, tests, strict=False)][::-1]


def blocks(data: Dataset) -> np.ndarray | None:
    """What a bootstrap draws. Rows of one season succeed or fail together, as those of one group do."""
    if data.time is None:
        return data.groups
    periods = np.ceil(BLOCKS * rankdata(_latest(data), "max") / len(data))
    return periods if len(np.unique(periods)) >= BLOCKS / 2 else data.groups


def _latest(data: Dataset) -> np.ndarray:
    """The time of the last row of each row's group."""
    time = pd.Series(data.time)
    return (time if data.groups is None else time.groupby(data.groups).transform("max")).to_numpy()


def newest(time: np.ndarray, share: float, weights: np.ndarray | None = None) -> np.ndarray:
    """A mask of about that share of the rows. Rows of one time stay together."""
    cut = np.quantile(time, 1 - share, method="inverted_cdf", weights=weights)
    return time > cut if cut < (time if weights is None else time[weights > 0]).max() else time >= cut


def _label_weights(data: Dataset) -> np.ndarray:
    return data.sample_weight * data.has_label


def _is_far(found: float, share: float) -> bool:
    return not share / FAR <= found <= share * FAR
