"""`recency: auto`: quick models decide forward folds, and a default stays unless it is beaten.

The default is the trend feature where the rows change with time at all, and else nothing.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import kruskal

from leastcost.config.fields import span
from leastcost.config.training import HalfLife
from leastcost.metrics.evidence import bootstrap_gain
from leastcost.training.dataset import Dataset
from leastcost.training.fit import Prepared, fit
from leastcost.training.plan import Plan
from leastcost.training.recency import Recency
from leastcost.training.splits import forward_folds

MOST_ROWS = 20_000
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
    how = "chosen on forward folds" if setting == "auto" else "as configured"
    follows = ". The base rate follows the newest labels" * (chosen.base_rate and plan.has_probabilities)
    return chosen, f"{chosen.describe(data.calendar)} ({how}){follows}"


def _search(data: Dataset, plan: Plan) -> Recency:
    """Rows of one time are alike, which an interval overlooks, so a winner must also lead in every fold."""
    time = np.asarray(data.time)
    half_life = float(time.max() - np.quantile(time, 1 - NEWEST)) or None
    sample = data.thinned(np.arange(len(data)), MOST_ROWS, plan.seed)
    sample = replace(sample, prior_ratio=np.ones(len(data.classes)))
    choices = [Recency(trend=_drifts(sample)), Recency(trend=True), Recency(), Recency(True, half_life)]
    default, *others = dict.fromkeys(choices)
    folds = [(sample.take(train), sample.take(test)) for train, test in forward_folds(sample)]
    folds = [(train, test) for train, test in folds if train.counts.min() >= min(data.counts.min(), 10)]

    def brier_scores(recency: Recency, train: Dataset, test: Dataset) -> np.ndarray:
        quick = replace(plan.cost_blind(), select=None, recency=recency)
        predictor = fit(train, quick, Prepared()).model.predictor
        return np.square(predictor.scores(test.X) - (test.y[:, None] == test.classes)).sum(axis=1)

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
