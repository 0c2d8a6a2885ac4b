"""How well a predictor ranks each class, and how the cost moves with the threshold."""

import numpy as np
from scipy.special import expit, logit
from sklearn import metrics

from leastcost.costs.decisions import cheapest_for, shift_priors
from leastcost.learners.predictor import Predictor
from leastcost.learners.weights import from_costs
from leastcost.training.evaluation import Ranking, Sweep
from leastcost.training.money import Capacity, decide, paid
from leastcost.training.outcome import Decided
from leastcost.training.rows import Rows

MOST_RANKED = 6
CURVE_POINTS = 200
CALIBRATION_EDGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95)
SHIFTS = np.linspace(-6, 6, 49)


def curves(
    rows: Rows, predictor: Predictor, decided: Decided, capacity: Capacity
) -> tuple[list[Ranking], Sweep | None]:
    """Rankings for the classes that are costliest to get wrong, and a sweep for the first of them."""
    costs = rows.mean_costs
    fitting = cheapest_for(rows.classes, costs[None])
    by_stake = np.lexsort((rows.counts, -from_costs(costs[None])[0]))
    present = [code for code in by_stake if 0 < rows.counts[code] < len(rows)]
    if not present:
        return [], None
    shares = predictor.scores(rows.X) if decided.probabilities is None else decided.probabilities
    column = fitting if predictor.gives == "action" else rows.classes
    focus = present[0]
    other = max(present[1:], key=lambda code: rows.counts[code] * rows.ratio[code])
    # With two classes, a row that goes to an extra action, such as a review, has been flagged too.
    flagged = {code: decided.actions == fitting[code] for code in present[:MOST_RANKED]}
    if len(present) == 2:
        flagged = {focus: decided.actions != fitting[other]}
    rankings = [_ranking(rows, code, shares[:, column[code]], flagged[code], predictor) for code in flagged]

    def cost(shift: float) -> float:
        ratio = np.where(np.arange(shares.shape[1]) == column[focus], np.exp(-shift), 1)
        shifted = shift_priors(shares, ratio)
        if not shift:
            actions = decided.actions
        elif predictor.gives == "probabilities":
            actions = decide(rows, shifted, capacity)
        else:
            answers = shifted.argmax(axis=1)
            actions = answers if predictor.gives == "action" else cheapest_for(answers, rows.costs)
        return float(paid(rows, actions).sum())

    threshold = 0.5 if decided.probabilities is None else _break_even(costs, focus, other, fitting)
    if threshold is None:
        return rankings, None
    exact = costs.shape == (2, 2) and not capacity and (len(rows.costs) == 1 or decided.probabilities is None)
    points = [(expit(logit(threshold) + shift), cost(shift)) for shift in SHIFTS]
    return rankings, Sweep(name=rows.table.classes[focus], threshold=threshold, exact=exact, points=points)


def _break_even(costs: np.ndarray, focus: int, other: int, fitting: np.ndarray) -> float | None:
    """The probability of `focus`, against `other`, at which the action that fits `other` stops paying."""
    alarm = costs[:, other] - costs[fitting[other], other]
    miss = costs[fitting[other], focus] - costs[:, focus]
    pays = (miss > 0) & (alarm > 0)
    return float((alarm[pays] / (alarm + miss)[pays]).min()) if pays.any() else None


def _ranking(rows: Rows, code: int, score: np.ndarray, flagged: np.ndarray, predictor: Predictor) -> Ranking:
    true, worth = rows.y == code, rows.worth
    alarms, hits, _ = metrics.roc_curve(true, score, sample_weight=worth)
    precision, recall, _ = metrics.precision_recall_curve(
        true, score, sample_weight=worth, drop_intermediate=True
    )
    bins = np.digitize(score, CALIBRATION_EDGES)
    calibration = [
        (np.average(score[at], weights=worth[at]), np.average(true[at], weights=worth[at]), int(at.sum()))
        for at in (bins == number for number in np.unique(bins))
    ]
    return Ranking(
        name=rows.table.classes[code],
        roc_auc=metrics.auc(alarms, hits),
        average_precision=metrics.average_precision_score(true, score, sample_weight=worth),
        roc=_thinned(alarms, hits),
        precision_recall=_thinned(recall[::-1], precision[::-1]),
        operating=(np.average(flagged, weights=worth * ~true), np.average(flagged, weights=worth * true)),
        calibration=calibration if predictor.gives == "probabilities" else [],
    )


def _thinned(x: np.ndarray, y: np.ndarray) -> list[tuple[float, float]]:
    """Points at even distances along the curve."""
    along = np.concatenate([[0], np.cumsum(np.hypot(np.diff(x), np.diff(y)))])
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], CURVE_POINTS)).clip(max=len(x) - 1))
    return list(zip(x[kept].tolist(), y[kept].tolist(), strict=True))
