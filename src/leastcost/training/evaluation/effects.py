"""What each action does, and what treating more rows or spending more would gain, on the holdout."""

from dataclasses import replace

import numpy as np

from leastcost.metrics.segments import Interval
from leastcost.policy.decisions import least, risks
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import Decisions
from leastcost.training.evaluation.records import BudgetCurve, Effect, Effects
from leastcost.training.policy import decide

POINTS, MOST_CLASSES = 21, 4


def measure_effects(data: Dataset, decisions: Decisions, seed: int) -> Effects | None:
    """None unless actions change the outcome, and some rows had a chance of each."""
    data = data.with_forecast(decisions.probabilities)
    if data.taken is None or not (evidence := data.evidence).counted.any():
        return None
    base, rows, risk = data.baseline, evidence.counted.sum(), risks(evidence.probabilities, data.costs)

    def share(action: int, code: int) -> Interval:
        """A count of a class is a cost of 1 for it."""
        counts = np.broadcast_to(data.classes == code, data.costs[:1].shape) * 1.0
        found = replace(evidence, costs=counts).gain(base, action, data.groups, seed)
        return Interval(value=found.money / rows, low=found.low / rows, high=found.high / rows)

    effects = [
        Effect(
            action=name,
            shares={
                data.table.classes[c]: share(action, c) for c in np.argsort(-data.counts)[1:][:MOST_CLASSES]
            },
            gain=evidence.gain(action, base, data.groups, seed),
        )
        for action, name in enumerate(data.table.actions)
        if action != base
    ]
    best = least(np.where(np.arange(risk.shape[1]) == base, np.inf, risk))
    order, places = (
        np.argsort(risk[np.arange(len(data)), best] - risk[:, base], kind="stable"),
        np.empty(len(data)),
    )
    places[order] = np.cumsum(evidence.counted[order]) / rows
    curve = [
        (cut, evidence.gain(np.where(places < cut + 1e-9, best, base), base, data.groups, seed))
        for cut in np.linspace(0, 1, POINTS).tolist()
    ]
    return Effects(
        effects=effects, curve=curve, treated=evidence.counted @ (decisions.actions != base) / rows
    )


def measure_budgets(data: Dataset, decisions: Decisions, seed: int) -> BudgetCurve | None:
    """Up to twice the limit, with each period as one batch."""
    if data.spends is None or (p := decisions.probabilities) is None:
        return None
    evidence, base = (data := data.with_forecast(p)).evidence, data.baseline
    curve = [
        (money, evidence.gain(decide(replace(data, money=money), p), base, data.groups, seed))
        for money in np.unique(data.money * np.linspace(0, 2, POINTS // 2 + 1)).tolist()
    ]
    return BudgetCurve(limit=data.money, curve=curve)
