"""What a predictor's decisions cost on the holdout, beside a cost-blind model and a constant action."""

from dataclasses import dataclass

import numpy as np
from scipy.stats.contingency import chi2_contingency, crosstab

from leastcost.learners.predictor import Predictor
from leastcost.policy.decisions import cheapest_for, savings, under
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.incumbent import against_incumbent
from leastcost.training.evaluation.records import Coverage, HoldoutResult
from leastcost.training.evaluation.skill import expected_auc, skill
from leastcost.training.policy import decide, within_capacity

SIGNIFICANCE = 0.01
# Calibration flattens the probabilities of a model of noise, so they promise less than this.
LEAST_AUC = 0.6


@dataclass(frozen=True)
class Decisions:
    actions: np.ndarray
    probabilities: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Decisions":
        return Decisions(self.actions[rows], None if self.probabilities is None else self.probabilities[rows])


def decisions_of(predictor: Predictor, data: Dataset) -> Decisions:
    if predictor.gives != "probabilities":
        return Decisions(predictor.actions(data.X, data.costs), None)
    probabilities = predictor.probabilities(data.X, data.costs)
    earlier = predictor.probabilities(data.past.sample.X, data.past.sample.costs) if data.past else None
    return Decisions(decide(data, probabilities, earlier), probabilities)


def measure(data: Dataset, decisions: Decisions, blind: Predictor | None, seed: int) -> HoldoutResult:
    """With no `blind` model, the baseline stands in for it."""
    data = data.with_forecast(decisions.probabilities)
    evidence, code, hidden = data.evidence, data.baseline, coverage(data)
    theirs = code if blind is None else _blind_actions(blind, data)
    cost, blind_cost, constant = (evidence.cost(each).sum() for each in (decisions.actions, theirs, code))
    return HoldoutResult(
        rows=hidden.rows - hidden.no_chance if hidden else data.has_label.sum(),
        cost=cost,
        constant_action=data.table.actions[code],
        constant_cost=constant,
        blind_cost=blind_cost,
        savings=savings(cost, constant),
        blind_savings=savings(blind_cost, constant),
        over_constant=evidence.gain(decisions.actions, code, data.groups, seed),
        over_blind=evidence.gain(decisions.actions, theirs, data.groups, seed),
        guessing=is_guessing(data, decisions),
        coverage=hidden,
        incumbent=against_incumbent(data, decisions.actions, data.groups, seed),
    )


def coverage(data: Dataset) -> Coverage | None:
    if data.chance is not None:
        no_chance = np.sum(data.evidence.propensity == 0)
        return Coverage(rows=len(data), labelled=data.has_label.sum(), no_chance=no_chance, of_actions=True)
    if data.propensity is None or data.has_label.all():
        return None
    return Coverage(rows=len(data), labelled=data.has_label.sum(), no_chance=np.sum(data.propensity == 0))


def is_guessing(data: Dataset, decisions: Decisions) -> bool:
    """Money is no test of that: reading each row's costs beats the baseline, and real skill may not.

    Rows that an earlier model let through are alike, so there a model may instead tell the others apart.
    """
    p, known = decisions.probabilities, data.has_label
    if p is not None:
        is_shown = skill(under(p, data.taken)[known], data.y[known]).is_shown
        return not (is_shown or (data.taken is None and coverage(data) and expected_auc(p) > LEAST_AUC))
    if coverage(data) and len(np.unique(decisions.actions)) > 1:
        return False
    table = crosstab(decisions.actions[known], data.y[known]).count
    return bool(chi2_contingency(table, lambda_="log-likelihood").pvalue > SIGNIFICANCE)


def _blind_actions(blind: Predictor, data: Dataset) -> np.ndarray:
    """Under a capacity, the slots go to the rows that it is surest of."""
    if not data.capacity:
        return blind.actions(data.X, data.costs)
    return within_capacity(data, _doubt(blind, data), _doubt(blind, data.past.sample) if data.past else None)


def _doubt(blind: Predictor, data: Dataset) -> np.ndarray:
    doubt, every = np.ones((len(data), len(data.table.actions))), np.arange(len(data))
    for code, share in enumerate(blind.scores(data.X).T):
        doubt[every, cheapest_for(np.full(len(data), code), data.costs)] -= share
    return doubt
