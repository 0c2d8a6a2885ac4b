"""How much the training data moved between its own periods. A live change is judged against that."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from leastcost.metrics.hidden import UNLABELLED
from leastcost.metrics.means import Mean, effective_rows
from leastcost.reference.bins import Histogram, values_of
from leastcost.reference.profile import Reference, answers
from leastcost.reference.shifts import Shift

if TYPE_CHECKING:
    from leastcost.model import Model

PERIODS, MOST_ROWS, FEWEST_ROWS = 8, 24_000, 50
# A gap between periods that is no rarer than this is noise, which the tests of a batch allow for already.
NOISE = 0.01


def measure(
    reference: Reference,
    model: "Model",
    frame: pd.DataFrame,
    y: np.ndarray,
    weights: np.ndarray,
    costs: np.ndarray,
    time: np.ndarray,
) -> dict[str, float]:
    """`Reference.movement`, from rows of the whole history."""
    number = np.searchsorted(np.quantile(time, np.arange(1, PERIODS) / PERIODS, method="lower"), time)
    periods = [rows for each in range(PERIODS) if (rows := number == each).sum() >= FEWEST_ROWS]
    if len(periods) < 2:
        return {}
    matrix, found = model.features.transform(frame), dict[str, float]()
    for histogram, values in zip(reference.features, values_of(model.features, frame, matrix), strict=True):
        found |= _of_feature(histogram, values, weights, periods)
    p, risks, taken = answers(model, matrix, costs)
    means = {f"action_share {name}": taken[:, code] for code, name in enumerate(model.costs.actions)}
    means |= {} if risks is None else {"expected_cost ": risks.min(axis=1)}
    for name, share in reference.classes.items():
        means |= (
            {f"estimated_share {name}": (taken if p is None else p) @ share.reading} if share.reading else {}
        )
    found |= {key: _widest_gap(values, weights, periods) for key, values in means.items()}
    for code, name in enumerate(reference.classes):
        found[f"true_share {name}"] = _widest_gap((y == code) * 1.0, weights * (y != UNLABELLED), periods)
    return {key: gap for key, gap in found.items() if gap}


def _of_feature(
    histogram: Histogram, values: np.ndarray, weights: np.ndarray, periods: list[np.ndarray]
) -> dict[str, float]:
    bins, null = histogram.bins(values), np.isnan(values)
    shares = [histogram.count(bins[rows], weights[rows]) / weights[rows].sum() for rows in periods]
    sizes = [effective_rows(weights[rows]) for rows in periods]
    shifts = (Shift(shares[-1], shares[at], (sizes[-1], sizes[at])) for at in range(len(periods) - 1))
    found = {
        "drift": max((shift.moved() for shift in shifts if shift.p_value() < NOISE), default=0),
        "nulls": _widest_gap(null * 1.0, weights, periods),
    }
    if histogram.category:
        earlier = np.any(periods[: len(periods) // 2], axis=0)
        new = ~null & ~np.isin(values, values[earlier])
        found["unseen"] = np.average(new[periods[-1]], weights=weights[periods[-1]])
    elif histogram.edges:
        found["mean"] = _widest_gap(np.nan_to_num(values), weights * ~null, periods)
    return {f"{measure} {histogram.name}": float(gap) for measure, gap in found.items()}


def _widest_gap(values: np.ndarray, weights: np.ndarray, periods: list[np.ndarray]) -> float:
    """Between the means of two periods."""
    means = [mean for rows in periods if (mean := Mean.of(values[rows], weights[rows])).rows]
    if not means:
        return 0.0
    low, high = min(means, key=lambda each: each.value), max(means, key=lambda each: each.value)
    return high.value - low.value if low.p_value_of_gap(high) < NOISE / len(periods) else 0.0
