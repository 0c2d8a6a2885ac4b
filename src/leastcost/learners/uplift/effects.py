"""Models of the effects themselves, fitted to doubly robust pseudo-outcomes (Kennedy, 2023).

An effect is a contrast between actions in the probability of a class, so the risk that they share drops out.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xgboost as xgb

from leastcost.learners.blend.basis import Basis, ranks
from leastcost.learners.trees.xgboost_trees import FittedBooster
from leastcost.serialization import Serializable

MOST_ROUNDS, ROUNDS_PER_CHECK, PATIENCE = 600, 10, 30
PENALTIES = 10.0 ** np.arange(6, 1.5, -0.5)


@dataclass(frozen=True)
class Targets:
    """`values` is [row, effect], with a weighted mean of 0."""

    X: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    folds: np.ndarray

    @property
    def held(self) -> list[np.ndarray]:
        return [self.folds == fold for fold in np.unique(self.folds)]

    def loss(self, out_of_fold: np.ndarray) -> float:
        return float(self.weights @ np.square(self.values - out_of_fold).sum(axis=1))


@dataclass(frozen=True)
class EffectTrees(Serializable):
    """The mean of a booster or a forest from each fold."""

    boosters: list[FittedBooster]
    STORED_NAMES = ("boosters",)

    @classmethod
    def cross(cls, rows: Targets, seed: int, n_jobs: int | None, forest: bool) -> tuple[Self, np.ndarray]:
        """Also the effects out of fold. Leaves grow with the data, since the targets are mostly noise."""
        params: dict[str, Any] = {
            "seed": seed % 2**31,
            "nthread": n_jobs or 0,
            "base_score": 0,
            "max_bin": 32,
        }
        params |= {"subsample": 0.5, "colsample_bynode": 0.5, "min_child_weight": np.sqrt(len(rows.X)) / 2}
        params |= (
            {"eta": 1, "num_parallel_tree": 40, "max_depth": 6} if forest else {"eta": 0.04, "max_depth": 3}
        )
        whole = xgb.QuantileDMatrix(rows.X, max_bin=32, nthread=n_jobs)
        folds = []
        for held in rows.held:
            options = {"ref": whole, "max_bin": 32, "nthread": n_jobs}
            train = xgb.QuantileDMatrix(
                rows.X[~held], rows.values[~held], weight=rows.weights[~held], **options
            )
            test = xgb.QuantileDMatrix(rows.X[held], **options | {"ref": train})
            folds.append((held, train, test, xgb.Booster(params, [train, test])))
        best, least, rounds, done = np.zeros_like(rows.values), np.inf, 0, 0
        while done < (1 if forest else min(rounds + PATIENCE, MOST_ROUNDS)):
            found, steps = np.empty_like(best), range(done, done + (1 if forest else ROUNDS_PER_CHECK))
            for held, train, test, booster in folds:
                for step in steps:
                    booster.update(train, step)
                found[held] = booster.predict(test, strict_shape=True)
            if (loss := rows.loss(found)) < least:
                best, least, rounds = found, loss, steps.stop
            done = steps.stop
        return cls([FittedBooster(booster[:rounds]) for *_, booster in folds]), best

    def effects(self, X: np.ndarray) -> np.ndarray:
        found = [
            each.booster.inplace_predict(X, validate_features=False, strict_shape=True)
            for each in self.boosters
        ]
        return np.asarray(found, np.float64).mean(axis=0)


@dataclass(frozen=True)
class EffectLine(Serializable):
    """Ridge regression on the ranks of the numbers, and on the codes."""

    basis: Basis
    coef: np.ndarray
    STORED_NAMES = ("basis", "coef")

    @classmethod
    def cross(cls, rows: Targets, cardinalities: tuple[int, ...]) -> tuple[Self, np.ndarray]:
        Z = (basis := Basis.fit(rows.X, cardinalities, [ranks])).transform(rows.X)
        parts = [(Z[held].T * rows.weights[held], held) for held in rows.held]
        grams, moments = zip(
            *((part @ Z[held], part @ rows.values[held]) for part, held in parts), strict=True
        )
        solved = [np.linalg.eigh(sum(grams) - gram) for gram in (*grams, 0)]

        def coefs(penalty: float) -> list[np.ndarray]:
            """Without each fold, and then of all rows."""
            pairs = zip(solved, (*moments, 0), strict=True)
            return [
                axes / (sizes + penalty) @ (axes.T @ (sum(moments) - own)) for (sizes, axes), own in pairs
            ]

        def out_of_fold(penalty: float) -> np.ndarray:
            found = np.empty_like(rows.values)
            for held, coef in zip(rows.held, coefs(penalty), strict=False):
                found[held] = Z[held] @ coef
            return found

        penalty = min(
            PENALTIES[max(3 * len(Z), 100) >= PENALTIES], key=lambda each: rows.loss(out_of_fold(each))
        )
        return cls(basis, coefs(penalty)[-1]), out_of_fold(penalty)

    def effects(self, X: np.ndarray) -> np.ndarray:
        return self.basis.transform(X).astype(np.float64) @ self.coef
