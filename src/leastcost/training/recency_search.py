"""`recency: auto`: quick models decide forward folds, and a default stays unless it is beaten.

The default is the trend feature where the rows change with time at all, and else nothing.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import kruskal

from leastcost.config.fields import span
from leastcost.config.training import HalfLife
from leastcost.learners.trees.target_statistics import FEW_CODES
from leastcost.metrics.evidence import bootstrap_gain
from leastcost.training.dataset import Dataset
from leastcost.training.forward import ForwardFolds
from leastcost.training.plan import Plan
from leastcost.training.recency import Recency

# The half-life that is tried spans this share of the rows.
NEWEST = 0.15
SIGNIFICANCE, MOST_CLASSES = 0.001, 8


def choose_recency(data: Dataset, plan: Plan, setting: str | HalfLife) -> tuple[Recency, str]:
    """The choice, and its words for the report."""
    if data.time is None:
        return Recency(), ""
    if isinstance(setting, HalfLife):
        chosen = Recency(half_life=span(setting.half_life, data.calendar, "recency.half_life"))
    else:
        chosen = Recency() if setting == "none" else replace(_search(data, plan), base_rate=True)
    forward, calibrates = ForwardFolds.of(data, plan), plan.has_probabilities and data.taken is None
    chosen = replace(chosen, ordered=_ordered_is_better(forward, chosen))
    chosen = replace(chosen, blocked=calibrates and _blocked_is_better(forward, chosen))
    how = "chosen on forward folds" if setting == "auto" else "as configured"
    follows = ". The base rate follows the newest labels" * (chosen.base_rate and calibrates)
    ordered = ". A category's target statistics come from earlier, mature rows" * chosen.ordered
    blocked = ". Calibration is judged on stretches of time" * chosen.blocked
    return chosen, f"{chosen.describe(data.calendar)} ({how}){follows}{ordered}{blocked}"


def _ordered_is_better(forward: ForwardFolds, recency: Recency) -> bool:
    """Cross-fitting on random folds uses more labels, but trusts what a row's own future says of it."""
    if max(forward.sample.features.cardinalities) <= FEW_CODES:
        return False
    ordered, at_random = (forward.log_losses(replace(recency, ordered=each)).sum() for each in (True, False))
    return bool(ordered <= at_random)


def _blocked_is_better(forward: ForwardFolds, recency: Recency) -> bool:
    """Where neighbours in time are alike, random folds reward a model for recalling them."""
    saved = []
    for fold in forward.folds:
        losses = (forward.calibrated_losses(replace(recency, blocked=each), *fold) for each in (False, True))
        saved.append(np.subtract(*losses))
        if sum(map(np.sum, saved)) <= 0:
            return False
    return (
        len(saved) > 1 and bootstrap_gain(-np.concatenate(saved), np.zeros(1), seed=forward.plan.seed).low > 0
    )


def _search(data: Dataset, plan: Plan) -> Recency:
    """Rows of one time are alike, which an interval overlooks, so a winner must also lead in every fold."""
    time = np.asarray(data.time)
    half_life = float(time.max() - np.quantile(time, 1 - NEWEST)) or None
    forward = ForwardFolds.of(data, plan)
    choices = [
        Recency(trend=_drifts(forward.sample)),
        Recency(trend=True),
        Recency(),
        Recency(True, half_life),
    ]
    default, *others = dict.fromkeys(choices)
    folds = forward.folds

    def brier_scores(recency: Recency, train: Dataset, test: Dataset) -> np.ndarray:
        return np.square(forward.scores(recency, train, test) - (test.y[:, None] == test.classes)).sum(axis=1)

    usual, best, lead = [brier_scores(default, *fold) for fold in folds], default, 0.0
    for recency in others:
        losses = []
        for fold, to_beat in zip(folds, usual, strict=True):
            if (loss := brier_scores(recency, *fold)).sum() >= to_beat.sum():
                break
            losses.append(loss)
        if len(losses) == len(folds) > 1:
            saved = bootstrap_gain(np.concatenate(losses), np.concatenate(usual), seed=plan.seed)
            best, lead = (recency, saved.low) if saved.low > lead else (best, lead)
    return best


def _drifts(data: Dataset) -> bool:
    """Whether the labels, or any feature within a class, differ between periods, by Kruskal-Wallis tests."""
    periods, X = np.asarray(Recency(trend=True).periods(data.time)), np.nan_to_num(data.X, nan=-np.inf)
    members = [data.y == code for code in np.argsort(-data.counts)[:MOST_CLASSES]]
    p_values: list[float] = []
    for values, when in [(data.y[:, None], periods), *((X[rows], periods[rows]) for rows in members)]:
        varying = values[:, (values != values[:1]).any(axis=0)]
        if varying.size and len(each := np.unique(when)) > 1:
            p_values.extend(kruskal(*(varying[when == period] for period in each), axis=0).pvalue)
    return any(p_value < SIGNIFICANCE / len(p_values) for p_value in p_values)
