"""How well a predictor ranks each class, and how the cost moves with the threshold."""

import numpy as np
from scipy.special import expit, logit
from sklearn import metrics

from leastcost.learners.predictor import Predictor
from leastcost.learners.weights import from_costs
from leastcost.policy.decisions import cheapest_for, shift_priors, under
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import Decisions
from leastcost.training.evaluation.records import Ranking, Sweep
from leastcost.training.policy import decide

MOST_RANKED = 6
CURVE_POINTS = 200
CALIBRATION_EDGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95)
SHIFTS = np.linspace(-6, 6, 49)


def curves(data: Dataset, predictor: Predictor, decisions: Decisions) -> tuple[list[Ranking], Sweep | None]:
    """Rankings for the classes that are costliest to get wrong, and a sweep for the first of them."""
    costs = data.mean_costs
    fitting = cheapest_for(data.classes, costs[None])
    by_stake = np.lexsort((data.counts, -from_costs(costs[None])[0]))
    present = [code for code in by_stake if 0 < data.counts[code] < data.counts.sum()]
    if not present:
        return [], None
    scores = predictor.scores(data.X) if decisions.probabilities is None else decisions.probabilities
    if data.taken is not None:
        return _under_taken(data, under(scores, data.taken), present), None
    column = fitting if predictor.gives == "action" else data.classes
    focus = present[0]
    other = max(present[1:], key=lambda code: data.counts[code] * data.prior_ratio[code])
    # With two classes, a row that goes to an extra action, such as a review, has been flagged too.
    flagged = {code: decisions.actions == fitting[code] for code in present[:MOST_RANKED]}
    if len(present) == 2:
        flagged = {focus: decisions.actions != fitting[other]}
    known, labelled, evidence = data.has_label, data.labelled, data.evidence
    calibrated = predictor.gives == "probabilities"
    rankings = [
        _ranking(labelled, code, scores[known, column[code]], flagged[code][known], calibrated)
        for code in flagged
    ]

    def cost(shift: float) -> float:
        prior_ratio = np.where(np.arange(scores.shape[1]) == column[focus], np.exp(-shift), 1)
        shifted = shift_priors(scores, prior_ratio)
        if calibrated:
            actions = decide(data, shifted)
        elif not shift:
            actions = decisions.actions
        else:
            answers = shifted.argmax(axis=1)
            actions = answers if predictor.gives == "action" else cheapest_for(answers, data.costs)
        return float(evidence.cost(actions).sum())

    typical = np.median(data.costs, axis=0)
    threshold = 0.5 if decisions.probabilities is None else _break_even(typical, focus, other, fitting)
    if threshold is None:
        return rankings, None
    one_threshold = len(data.costs) == 1 or decisions.probabilities is None
    exact = costs.shape == (2, 2) and not data.capacity and one_threshold
    points = [(expit(logit(threshold) + shift), cost(shift)) for shift in SHIFTS]
    return rankings, Sweep(name=data.table.classes[focus], threshold=threshold, exact=exact, points=points)


def _under_taken(data: Dataset, p: np.ndarray, present: list[int]) -> list[Ranking]:
    """No decision flags a class here, so a row counts as flagged for its likeliest."""
    rare = sorted(present, key=lambda code: data.counts[code])[: min(len(present) - 1, MOST_RANKED)]
    known = data.has_label
    return [
        _ranking(data.labelled, code, p[known, code], p[known].argmax(axis=1) == code, True) for code in rare
    ]


def _break_even(costs: np.ndarray, focus: int, other: int, fitting: np.ndarray) -> float | None:
    """The probability of `focus`, against `other`, at which the action that fits `other` stops paying."""
    alarm = costs[:, other] - costs[fitting[other], other]
    miss = costs[fitting[other], focus] - costs[:, focus]
    pays = (miss > 0) & (alarm > 0)
    return float((alarm[pays] / (alarm + miss)[pays]).min()) if pays.any() else None


def _ranking(data: Dataset, code: int, score: np.ndarray, flagged: np.ndarray, calibrated: bool) -> Ranking:
    true, weights = data.y == code, data.sample_weight
    alarms, hits, _ = metrics.roc_curve(true, score, sample_weight=weights)
    precision, recall, _ = metrics.precision_recall_curve(
        true, score, sample_weight=weights, drop_intermediate=True
    )
    bins = np.digitize(score, CALIBRATION_EDGES)
    calibration = [
        (np.average(score[at], weights=weights[at]), np.average(true[at], weights=weights[at]), int(at.sum()))
        for at in (bins == number for number in np.unique(bins))
    ]
    return Ranking(
        name=data.table.classes[code],
        roc_auc=metrics.auc(alarms, hits),
        average_precision=metrics.average_precision_score(true, score, sample_weight=weights),
        roc=_thinned(alarms, hits),
        precision_recall=_thinned(recall[::-1], precision[::-1]),
        operating=(np.average(flagged, weights=weights * ~true), np.average(flagged, weights=weights * true)),
        calibration=calibration if calibrated else [],
    )


def _thinned(x: np.ndarray, y: np.ndarray) -> list[tuple[float, float]]:
    """Points at even distances along the curve."""
    along = np.concatenate([[0], np.cumsum(np.hypot(np.diff(x), np.diff(y)))])
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], CURVE_POINTS)).clip(max=len(x) - 1))
    return list(zip(x[kept].tolist(), y[kept].tolist(), strict=True))
