"""The input columns that pushed each row toward its action, and by how much money.

Each split on a row's path through boosted trees moves its log odds, which XGBoost credits to the column that
was split. A booster's own trees are used. Any other model gets a surrogate: trees fitted to its log odds.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xgboost as xgb
from scipy import sparse

from leastcost.learners.trees.boosting import Boosting
from leastcost.learners.trees.xgboost_trees import BoosterTrainer
from leastcost.model import Model
from leastcost.policy.decisions import by_action
from leastcost.reference.sample import SampledRows

SURROGATE = {"eta": 0.2, "max_depth": 6, "min_child_weight": 5, "colsample_bynode": 0.5, "max_bin": 128}
ROUNDS = 100
MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 30_000, 5000, 1_000_000
CELLS_AT_ONCE = 1 << 20
SMALLEST = 1e-9


@dataclass(frozen=True)
class Reasons:
    """[row, reason]: positions among the model's columns and effects in money, or -1 and NaN for none."""

    columns: np.ndarray
    effects: np.ndarray


@dataclass(frozen=True)
class Explainer:
    """`origins` [column of the trees, input column] sums the trees' contributions, on the model's scale."""

    model: Model
    trees: xgb.Booster
    origins: sparse.csr_array
    own_trees: bool

    @classmethod
    def of(cls, model: Model, sample: SampledRows) -> Self:
        features, predictor = model.features, model.predictor
        places = {name: at for at, name in enumerate(dict.fromkeys(features.owners))}
        origins = [places[name] for name in features.owners]
        if model.by_action:
            return cls(model, _surrogate(model, sample), _one_hot(origins, len(places)), False)
        booster, calibrator = predictor.classifier, predictor.calibrator
        own = type(booster) is Boosting and len(booster.classes_) == len(model.classes)
        if not (own and calibrator and not predictor.cost_weighted):
            return cls(model, _surrogate(model, sample), _one_hot(origins, len(places)), False)
        # The period is no input column, and a target statistic belongs to its category.
        origins = origins if predictor.view.columns is None else [origins[j] for j in predictor.view.columns]
        origins += (
            [origins[j] for j in predictor.view.statistics.origins] if predictor.view.statistics else []
        )
        origins += [-1] * predictor.view.trend
        origins += [origins[j] for j in booster.statistics_.origins]
        slope = calibrator.slopes[0]
        return cls(model, booster.trees_.booster, slope * _one_hot(origins, len(places)), True)

    def reasons(
        self,
        X: np.ndarray,
        p: np.ndarray,
        costs: np.ndarray,
        actions: np.ndarray,
        rivals: np.ndarray,
        count: int,
    ) -> Reasons:
        """An effect is how much the action's lead on its rival would shrink without a column's part."""
        p = by_action(p)
        found = Reasons(np.full((len(X), count), -1), np.full((len(X), count), np.nan))
        decided = np.flatnonzero(actions >= 0)
        step = max(1, CELLS_AT_ONCE // (self.origins.shape[0] * p[0].size)) if len(p) else 1
        for rows in (decided[start : start + step] for start in range(0, len(decided), step)):
            own = rows if len(costs) > 1 else 0
            if self.model.by_action:
                effects = self._by_action(
                    X[rows], costs if len(costs) == 1 else costs[rows], actions[rows], rivals[rows]
                )
            else:
                effects = self._effects(
                    X[rows], p[rows, 0], costs[own, rivals[rows]] - costs[own, actions[rows]]
                )
            for place in range(min(count, effects.shape[1])):
                strongest = np.arange(len(rows)), effects.argmax(axis=1)
                pushes = effects[strongest] > 0
                found.columns[rows, place] = np.where(pushes, strongest[1], -1)
                found.effects[rows, place] = np.where(pushes, effects[strongest], np.nan)
                effects[strongest] = 0
        return found

    def _parts(self, X: np.ndarray) -> np.ndarray:
        """[row, output, column of the trees]"""
        data = xgb.DMatrix(X, feature_types=self.trees.feature_types, enable_categorical=True)
        return self.trees.predict(data, pred_contribs=True, approx_contribs=True, strict_shape=True)[
            :, :, :-1
        ]

    def _by_action(
        self, X: np.ndarray, costs: np.ndarray, actions: np.ndarray, rivals: np.ndarray
    ) -> np.ndarray:
        """[row, input column]. The trees give the first action's probabilities, and the others' effects."""
        each, parts = (
            np.arange(len(X)),
            self._parts(X).reshape(len(X), costs.shape[1], costs.shape[2] - 1, -1),
        )
        parts[:, 1:] += parts[:, :1]
        stakes = np.broadcast_to(costs[:, :, 1:] - costs[:, :, :1], parts.shape[:3])
        rival, own = (np.einsum("rc,rcj->rj", stakes[each, a], parts[each, a]) for a in (rivals, actions))
        return (rival - own) @ self.origins

    def _effects(self, X: np.ndarray, p: np.ndarray, lead: np.ndarray) -> np.ndarray:
        """[row, input column], from the `lead` [row, class] that the action has if the class is known."""
        if self.own_trees:
            X = self.model.predictor.classifier.statistics_.transform(self.model.predictor.view.transform(X))
        parts = self._parts(X)
        change, total = np.zeros((2, len(X), self.origins.shape[1]))
        now = np.sum(p * lead, axis=1, keepdims=True)
        # With two classes there is one output, which is the second one's.
        for code, output in enumerate(range(parts.shape[1] - p.shape[1], parts.shape[1])):
            factor = np.exp(-(parts[:, output] @ self.origins)) if output >= 0 else 1.0
            share, gap = np.maximum(p[:, [code]], SMALLEST), now - lead[:, [code]]
            change += share * gap * (factor - 1)
            total += share * factor
        return change / total


def _one_hot(origins: list[int], columns: int) -> sparse.csr_array:
    rows = np.flatnonzero(np.array(origins) >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, np.array(origins)[rows])), (len(origins), columns))


def _surrogate(model: Model, sample: SampledRows) -> xgb.Booster:
    """It also learns from mixed rows, or a column would get credit for another that goes along with it."""
    random, features = np.random.default_rng(0), model.features
    rows = int(
        np.clip(MOST_CELLS // (sample.matrix.shape[1] * (len(model.classes) - 1)), FEWEST_ROWS, MOST_ROWS)
    )
    base = np.arange(rows) % len(sample.matrix)
    X, mixed = sample.matrix[base], random.random(rows) * 0.6 * (np.arange(rows) >= len(sample.matrix))
    owners = np.array(features.owners)
    for name in dict.fromkeys(features.owners):
        changed, own = (
            np.flatnonzero(random.random(rows) < mixed),
            np.flatnonzero(owners == name),
        )
        X[np.ix_(changed, own)] = sample.matrix[:, own][
            random.choice(len(sample.matrix), len(changed), p=sample.weights)
        ]
    costs = sample.costs if len(sample.costs) == 1 else sample.costs[base]
    log_p = np.log(np.maximum(p := model.predictor.probabilities(X, costs), SMALLEST))
    if model.by_action:
        target = np.concatenate([p[:, :1], p[:, 1:] - p[:, :1]], axis=1)[:, :, 1:].reshape(len(X), -1)
    else:
        target = log_p[:, 1] - log_p[:, 0] if p.shape[1] == 2 else log_p - log_p.mean(axis=1, keepdims=True)
    data = BoosterTrainer(2, features.cardinalities, params=SURROGATE).bin(X, target)
    return xgb.train(SURROGATE, data, ROUNDS)
