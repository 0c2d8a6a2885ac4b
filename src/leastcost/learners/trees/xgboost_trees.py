"""Growing boosters with XGBoost, with early stopping, and storing them in its own format."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import xgboost as xgb

from leastcost.learners.folds import first_folds, make_folds

DEFAULTS: Mapping[str, Any] = {
    "eta": 0.1,
    "max_depth": 6,
    "min_child_weight": 0.3,
    "colsample_bynode": 0.5,
    # A rare class starts with almost no curvature, so an unlimited Newton step would overshoot.
    "max_delta_step": 5,
    "verbosity": 0,
}
# A column with more codes is cut as a number: its codes are in order of frequency.
MOST_NATIVE_CODES = 255
MOST_ROUNDS = 1000
ROUNDS_PER_CHECK = 5
PATIENCE = 15
# Validation rows outside the largest class that are enough to choose the stopping round.
ENOUGH_RARE_ROWS = 200


@dataclass(frozen=True)
class FittedBooster:
    """A fitted booster over the class codes 0 to K - 1."""

    booster: xgb.Booster

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        return by_class(self.booster.inplace_predict(X, validate_features=False))

    @property
    def work(self) -> float:
        """About how many microseconds a row takes."""
        config = json.loads(self.booster.save_config())["learner"]["learner_model_param"]
        return 0.5 + 0.018 * self.booster.num_boosted_rounds() * max(int(config["num_class"]), 1)

    def dump(self) -> bytes:
        return bytes(self.booster.save_raw("ubj"))

    @classmethod
    def load(cls, raw: bytes, n_jobs: int | None = None) -> Self:
        return cls(load_booster(raw, n_jobs))


def load_booster(raw: bytes | bytearray, n_jobs: int | None) -> xgb.Booster:
    return xgb.Booster({"nthread": n_jobs or 0}, model_file=bytearray(raw))


@dataclass(frozen=True)
class BoosterTrainer:
    """Grows boosters over the codes 0 to `n_classes` - 1, present or not. `params` override DEFAULTS."""

    n_classes: int
    cardinalities: tuple[int, ...] = ()
    seed: int = 0
    n_jobs: int | None = None
    params: Mapping[str, Any] | None = None
    monotone: tuple[int, ...] = ()

    def bin(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, like: xgb.DMatrix | None = None
    ) -> xgb.DMatrix:
        """The rows in XGBoost's bins. Borrowing the bins of `like` saves most of the time."""
        kinds = ["c" if 0 < count <= MOST_NATIVE_CODES else "q" for count in self.cardinalities]
        bins = (self.params or {}).get("max_bin")
        options: dict[str, Any] = {"enable_categorical": True, "max_bin": bins, "nthread": self.n_jobs}
        return xgb.QuantileDMatrix(X, y, weight=weights, ref=like, feature_types=kinds or None, **options)

    def start(self, train: xgb.DMatrix, *validation: xgb.DMatrix) -> xgb.Booster:
        """A booster with no trees yet, which gives every row the class shares of `train`."""
        weights = train.get_weight()
        counts = np.bincount(train.get_label().astype(int), weights if len(weights) else None, self.n_classes)
        priors = np.maximum(counts / (counts.sum() or 1), min(0.5 / train.num_row(), 0.01))
        priors /= priors.sum()
        if self.n_classes > 2:
            task = {"objective": "multi:softprob", "num_class": self.n_classes}
            task["base_score"] = str(np.log(priors).tolist())
        else:
            task = {"objective": "binary:logistic", "base_score": priors[1] if self.n_classes == 2 else 0.5}
        if any(self.monotone):
            signs = np.pad(self.monotone, (0, train.num_col() - len(self.monotone)))
            task["monotone_constraints"] = str(tuple(signs.astype(int).tolist()))
        run = {"seed": self.seed % 2**31, "nthread": self.n_jobs or 0}
        return xgb.Booster({**DEFAULTS, **task, **run, **(self.params or {})}, [train, *validation])

    def grow(self, train: xgb.DMatrix, rounds: int) -> FittedBooster:
        booster = self.start(train)
        for round_ in range(rounds):
            booster.update(train, round_)
        return FittedBooster(booster.reset())

    def cross_fit(
        self,
        X: np.ndarray | Callable[[np.ndarray], np.ndarray],
        y: np.ndarray,
        weights: np.ndarray,
        held: list[np.ndarray],
        like: xgb.DMatrix,
        rounds: int | None = None,
    ) -> "FoldBoosters":
        """Grows a booster without each mask in `held`, in step, until their joint validation loss is least.

        Given `rounds`, it grows exactly that many. `X` may be a function that makes the matrix for a mask.
        """

        def fold_of(mask: np.ndarray) -> _Fold:
            matrix = X(mask) if callable(X) else X
            train = self.bin(matrix[~mask], y[~mask], weights[~mask], like)
            test = self.bin(matrix[mask], y[mask], like=train)
            # Rows of a class that this fold never saw only get worse, and would stop it at once.
            fair = weights[mask] * np.isin(y[mask], y[~mask])
            return _Fold(self.start(train, test), train, test, y[mask], fair)

        folds = [fold_of(mask) for mask in held]
        best_loss, best_round, done = np.inf, 0, 0
        while done < (rounds or min(best_round + PATIENCE, MOST_ROUNDS)):
            step = range(done, done + (rounds or ROUNDS_PER_CHECK))
            loss, done = sum(fold.advance(step) for fold in folds), step.stop
            # A loss that only creeps down, as on separable classes, is not worth more trees.
            if loss < best_loss * (1 - 1e-3):
                best_loss, best_round = loss, done
        return FoldBoosters(best_round, [FittedBooster(fold.booster[:best_round]) for fold in folds])


class FoldBoosters(NamedTuple):
    """The stopping round, and each fold's trees."""

    rounds: int
    trees: list[FittedBooster]


class _Fold(NamedTuple):
    """A growing booster. `y` and `weights` are those of its `test` rows."""

    booster: xgb.Booster
    train: xgb.DMatrix
    test: xgb.DMatrix
    y: np.ndarray
    weights: np.ndarray

    def advance(self, rounds: range) -> float:
        """The validation loss after these rounds."""
        for round_ in rounds:
            self.booster.update(self.train, round_)
        predictions = by_class(self.booster.predict(self.test, validate_features=False))
        true = predictions[np.arange(len(self.y)), self.y]
        return float(-(self.weights * np.log(np.maximum(true, 1e-15))).sum())


def by_class(predicted: np.ndarray) -> np.ndarray:
    """XGBoost's output as float64 [row, class]; for two classes it gives the second one's alone."""
    predictions = predicted.astype(np.float64)
    if predictions.ndim == 1:
        return np.column_stack([1 - predictions, predictions])
    return predictions / predictions.sum(axis=1, keepdims=True)


def stopping_rows(codes: np.ndarray, groups: np.ndarray | None, seed: int) -> list[np.ndarray]:
    """Masks of as few folds as hold enough rows outside the largest class."""
    rare = len(codes) - np.bincount(codes).max()
    return first_folds(make_folds(codes, groups, seed=seed), ENOUGH_RARE_ROWS / rare) if rare else []
