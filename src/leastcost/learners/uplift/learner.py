"""Unlike models of the effects, pooled by a doubly robust loss out of fold.

An effect is small beside the risk, and easily drowned. So the pool starts from a constant effect, and from
one that follows the risk, and believes any other model only as far as the held-out rows bear it out.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.linalg import helmert
from scipy.optimize import nnls
from scipy.special import softmax

from leastcost.learners.base import BuiltIn
from leastcost.learners.blend.members import MEMBERS
from leastcost.learners.blend.pool import fit_pool
from leastcost.learners.uplift.effects import EffectLine, EffectTrees, Targets
from leastcost.learners.uplift.outcomes import OutcomeModel, Trials
from leastcost.metrics.hidden import least_chances

# By the config's learner: the members of the model that all actions share, and of the models for each.
LINES, TREES = ("rank linear", "sparse linear"), ("shallow boosting",)
MODELS: dict[str, tuple[tuple[str, ...], list[tuple[str, ...]]]] = {
    "blend": (tuple(MEMBERS), [LINES, TREES]),
    "boosting": (("deep boosting",), [TREES]),
    "logistic": (LINES, [LINES]),
}
# What the weights are taken to be before any row is seen, and their deviations: of the effect that follows
# the risk, and of each of the others.
FOLLOWS_RISK, OTHERS = (0.6, 0.4), (0.1, 0.2)
# A row in which some action had no chance speaks only through the outcome models, and with this weight.
NO_CHANCE = 1e-5
SMALLEST = 1e-6


@dataclass(eq=False, repr=False)
class Uplift(BuiltIn):
    """`predict_proba` gives [row, action, class]: the mean over the actions, plus each one's effect.

    The `outcomes_` are pooled by `slopes_` and `offsets_`. `shifts_` are each action's constant log odds
    ratios. An effect is `constant_`, plus the sum of each model's times its entry in `weights_`.
    """

    learner: str = "blend"
    outcomes_: list[OutcomeModel] = field(init=False)
    slopes_: np.ndarray = field(init=False)
    offsets_: np.ndarray = field(init=False)
    shifts_: np.ndarray = field(init=False)
    trees_: list[EffectTrees] = field(init=False)
    lines_: list[EffectLine] = field(init=False)
    weights_: np.ndarray = field(init=False)
    constant_: np.ndarray = field(init=False)
    STORED_NAMES = (
        "classes",
        "outcomes",
        "slopes",
        "offsets",
        "shifts",
        "trees",
        "lines",
        "weights",
        "constant",
    )

    def fit_trials(self, rows: Trials) -> tuple[Self, np.ndarray]:
        """Also the rows' probabilities out of fold."""
        shared, apart = MODELS[self.learner]
        fitted = [
            OutcomeModel.shared(rows, self, shared),
            *(OutcomeModel.apart(rows, self, each) for each in apart),
        ]
        self.classes_, self.outcomes_ = np.arange(rows.n_classes), [model for model, _ in fitted]
        answers, each = [p for _, p in fitted], np.arange(len(rows.y))
        seen = np.log(np.maximum([p[each, rows.taken] for p in answers], SMALLEST))
        self.slopes_, self.offsets_ = fit_pool(seen, rows.y, rows.weights)
        pooled = self._pooled(answers)
        pseudo, weights = _pseudo_outcomes(rows, pooled)
        self.shifts_ = _log_odds_ratios(pooled.mean(axis=1), np.average(pseudo, 0, weights), weights)
        effects = _contrasts(pseudo)
        mean = np.average(effects, 0, weights)
        targets = Targets(_with_risk(rows.X, pooled), effects - mean, weights, rows.folds)
        forests = () if self.learner == "logistic" else (False, True)
        trees = [EffectTrees.cross(targets, self.random_state, self.n_jobs, forest) for forest in forests]
        cardinalities = (*self.cardinalities, *[0] * (rows.n_classes - 1))
        lines = [] if self.learner == "boosting" else [EffectLine.cross(targets, cardinalities)]
        self.trees_, self.lines_ = [model for model, _ in trees], [model for model, _ in lines]
        found = self._effects(answers, pooled, [own for _, own in (*trees, *lines)])
        self.weights_ = _pool(found, targets)
        self.constant_ = mean - np.average(found, 1, weights).T @ self.weights_
        return self, self._answer(pooled, found)

    @property
    def action_axis(self) -> tuple[int]:
        return (len(self.shifts_),)

    def predict_proba(self, X: Any) -> np.ndarray:
        pooled = self._pooled(answers := [model.probabilities(X) for model in self.outcomes_])
        wide, models = _with_risk(X, pooled), list[EffectTrees | EffectLine]([*self.trees_, *self.lines_])
        return self._answer(pooled, self._effects(answers, pooled, (model.effects(wide) for model in models)))

    def _pooled(self, answers: list[np.ndarray]) -> np.ndarray:
        return softmax(
            np.tensordot(self.slopes_, np.log(np.maximum(answers, SMALLEST)), 1) + self.offsets_, axis=2
        )

    def _effects(
        self, answers: list[np.ndarray], pooled: np.ndarray, direct: Iterable[np.ndarray]
    ) -> np.ndarray:
        """[model, row, effect]"""
        follows = softmax(np.log(pooled.mean(axis=1, keepdims=True)) + self.shifts_, axis=2)
        return np.array([*map(_contrasts, [follows, *answers]), *direct])

    def _answer(self, pooled: np.ndarray, found: np.ndarray) -> np.ndarray:
        effects = self.constant_ + np.tensordot(self.weights_, found, 1)
        rows, actions, classes = pooled.shape
        moved = helmert(actions).T @ effects.reshape(rows, actions - 1, classes - 1)
        moved = np.concatenate([-moved.sum(axis=2, keepdims=True), moved], axis=2)
        p = np.maximum(pooled.mean(axis=1, keepdims=True) + moved, SMALLEST)
        return p / p.sum(axis=2, keepdims=True)


def _contrasts(p: np.ndarray) -> np.ndarray:
    """[row, effect]: orthonormal contrasts between the actions, for each class but the first."""
    return (helmert(p.shape[1]) @ p[:, :, 1:]).reshape(len(p), -1)


def _with_risk(X: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    return np.hstack([X, pooled.mean(axis=1)[:, 1:].astype(X.dtype)])


def _pseudo_outcomes(rows: Trials, pooled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[row, action, class], and weights that fall as a row's unlikeliest action makes them noisy."""
    pseudo, own = pooled.copy(), np.flatnonzero(rows.propensity)
    surprise = (rows.y[own, None] == np.arange(rows.n_classes)) - pooled[own, rows.taken[own]]
    pseudo[own, rows.taken[own]] += surprise / rows.propensity[own, None]
    others = (rows.n_actions - 1) * least_chances(rows.propensity, rows.n_actions)
    weights = rows.weights * (
        others * (1 - others) / ((rows.n_actions - 1) ** 2 * (1 - others) + others) + NO_CHANCE
    )
    return pseudo, weights / weights.mean()


def _log_odds_ratios(risk: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[action, class]: the shifts of the log `risk` that give each action its `shares` of the classes."""
    some, shifts = slice(None, None, len(risk) // 5000 + 1), np.zeros_like(shares)
    wanted = np.maximum(shares + np.average(risk[some], 0, weights[some]) - shares.mean(axis=0), SMALLEST)
    for _ in range(20):
        shifts += np.log(
            wanted / np.average(softmax(np.log(risk[some, None]) + shifts, axis=2), 0, weights[some])
        )
    return shifts.clip(-5, 5)


def _pool(found: np.ndarray, rows: Targets) -> np.ndarray:
    """The likeliest weights that are not negative, from the effects [model, row, effect] out of fold."""
    found = found.copy()
    for held in rows.held:
        # A model's mean effect without a fold leans away from that fold's own.
        found[:, held] -= np.average(found[:, held], 1, rows.weights[held], keepdims=True)
    weighted = found * rows.weights[:, None]
    gram, moments = np.einsum("mre,nre->mn", weighted, found), np.einsum("mre,re->m", weighted, rows.values)
    noise = np.sum(np.square(rows.weights[:, None] * rows.values)) / rows.values.size + 1e-12
    means, deviations = np.array([FOLLOWS_RISK, *[OTHERS] * (len(found) - 1)]).T
    root = np.linalg.cholesky(gram / noise + np.diag(deviations**-2))
    return nnls(root.T, np.linalg.solve(root, moments / noise + means / deviations**2))[0]
