"""The holdout: the newest if there is a time, whole groups, and else a share of each class."""

import numpy as np
import pandas as pd

from leastcost.data.features import Features
from leastcost.errors import DataError
from leastcost.learners.folds import N_FOLDS, make_folds
from leastcost.training.dataset import Dataset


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


def split(
    data: Dataset, frame: pd.DataFrame, share: float, time: pd.Series | None = None, seed: int = 0
) -> tuple[Dataset, Dataset, str]:
    """The training rows and the holdout, under features learned from the former, and how they were split."""
    y, groups = data.y, data.groups
    whole = "" if groups is None else ", in whole groups"
    if time is None:
        turn = make_folds(y, groups, n_folds=len(y), seed=seed)
        held = np.floor((turn + 1) * share) > np.floor(turn * share)
        how = f"drawn at random from each class{whole}"
    else:
        held = _newest(time, share, groups, data.sample_weight)
        how = f"the newest by {time.name}{whole}"
    if not held.any() or len(np.unique(y[~held])) < 2:
        raise DataError(
            f"Holding out {share:.0%} of {len(y):,} rows ({how}) leaves nothing to measure on, or only "
            "one class to learn from. Add rows, or change `holdout`, `data.time` or `data.group`."
        )
    features = Features.fit(frame.loc[~held, list(data.features.columns)])
    training, holdout = (data.take(side).encoded(features, frame[side]) for side in (~held, held))
    return training, holdout, f"{held.sum():,} of {len(y):,} rows, {how}"


def _newest(
    time: pd.Series, share: float, groups: np.ndarray | None, sample_weight: np.ndarray
) -> np.ndarray:
    """A group counts by its latest row, so no training row is newer than the cut. Ties stay together."""
    if nulls := int(time.isna().sum()):
        raise DataError(
            f"The time column {time.name!r} is null in {nulls:,} rows. Fill it in, or remove `data.time`."
        )
    rank = _ordered(time).rank(method="dense")
    if groups is not None:
        rank = rank.groupby(groups).transform("max")
    cut = np.quantile(rank, 1 - share, method="inverted_cdf", weights=sample_weight)
    return (rank > cut if cut < rank.max() else rank >= cut).to_numpy()


def _ordered(time: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(time) or pd.api.types.is_datetime64_any_dtype(time):
        return time
    text = time.astype(str)
    if (numbers := pd.to_numeric(text, errors="coerce")).notna().all():
        return numbers
    stamps = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if stamps.isna().any():
        raise DataError(
            f"The time column {time.name!r} holds {text[stamps.isna()].iloc[0][:80]!r}, whose place in time "
            "is unclear. Store it as a timestamp, a number, or text such as 2026-01-31."
        )
    return stamps
