"""The default learner: unlike models, cross-fitted and pooled into one calibrated answer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from leastcost.learners.base import BuiltIn, Plain
from leastcost.learners.builtin.member import FoldModels, Rows
from leastcost.learners.builtin.member_layers import Layers
from leastcost.learners.builtin.member_trees import Boosters, ExtraTrees
from leastcost.learners.builtin.pool import fit_pool
from leastcost.learners.folds import make_folds

ROWS_AT_ONCE = 4096
MOST_POOL_ROWS = 60_000
MOST_POOL_CELLS = 1_000_000
KINDS: dict[str, type[FoldModels]] = {"boosters": Boosters, "extra_trees": ExtraTrees, "layers": Layers}


@dataclass(frozen=True)
class Recipe:
    """A member, the most rows and cells that it learns from, and the share of doubt mixed into its answers."""

    fit: Callable[[Rows], FoldModels]
    rows: int
    cells: int
    doubt: float = 1e-3


RECIPES = {
    "deep boosting": Recipe(
        partial(Boosters.fit, min_child_weight=0.3, subsample=0.8, max_bin=128), 200_000, 4_000_000
    ),
    "shallow boosting": Recipe(
        partial(
            Boosters.fit,
            max_depth=2,
            eta=0.2,
            min_child_weight=0.05,
            reg_lambda=3,
            subsample=0.8,
            max_bin=128,
        ),
        100_000,
        2_000_000,
    ),
    "extra trees": Recipe(ExtraTrees.fit, 20_000, 1_000_000, doubt=0.05),
    "additive": Recipe(partial(Layers.logistic, shapes=["ranks", "ramps"]), 30_000, 1_500_000),
    "network": Recipe(Layers.network, 50_000, 3_000_000),
}


@dataclass(frozen=True)
class Member:
    """Fold models whose answers are raised by `floor`, and corrected for the share `kept` of each class."""

    models: FoldModels
    floor: np.ndarray
    kept: np.ndarray

    @classmethod
    def fit(cls, recipe: Recipe, rows: Rows) -> Self:
        rows = rows.thinned(max(min(recipe.rows, recipe.cells // rows.X.shape[1]), 2000))
        return cls(recipe.fit(rows), recipe.doubt * rows.shares, rows.kept)

    def scores(self, X: np.ndarray, folds: Sequence[int]) -> np.ndarray:
        return np.log((self.models.probabilities(X, folds) + self.floor) / self.kept)

    def held_out(self, X: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Each row's scores by the model that did not see its fold."""
        scores = np.empty((len(X), len(self.kept)))
        for fold in np.unique(folds):
            for rows in _pieces(np.flatnonzero(folds == fold)):
                scores[rows] = self.scores(X[rows], [fold])
        return scores

    def dump(self) -> Plain:
        kind = next(name for name, kind in KINDS.items() if isinstance(self.models, kind))
        return {"kind": kind, "models": self.models.dump(), "floor": self.floor, "kept": self.kept}

    @classmethod
    def load(cls, plain: Plain) -> Self:
        return cls(KINDS[plain["kind"]].load(plain["models"]), plain["floor"], plain["kept"])


class Blend(BuiltIn):
    """A weighted sum of the members' log probabilities, plus an offset for each class.

    Each member is the mean of one model per fold. `members_` and `slopes_` hold those that earned
    a weight, by name, and `held_out_` the training rows' out-of-fold probabilities.
    """

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        sample_weight: np.ndarray | None = None,
        folds: np.ndarray | None = None,
    ) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(codes)) if sample_weight is None else np.asarray(sample_weight, np.float64)
        live = np.flatnonzero(weights) if not weights.all() else slice(None)
        folds = self._usable(folds, codes, live)
        self.n_folds_ = int(folds.max()) + 1
        rows = Rows(
            X=X[live],
            y=codes[live],
            weights=weights[live] / weights[live].mean(),
            folds=folds[live],
            n_folds=self.n_folds_,
            kept=np.ones(len(self.classes_)),
            levels=self.levels,
            seed=self.random_state % 2**32,
        )
        self.members_: dict[str, Member] = {}
        self.slopes_: dict[str, float] = {}
        self.offsets_ = np.log(rows.shares)
        # Members run side by side on one thread each, so the number of threads cannot change a sum.
        with threadpool_limits(1, user_api="blas"):
            if np.ptp(rows.y) and X.shape[1]:
                self._pool(self._map(partial(Member.fit, rows=rows), RECIPES.values()), rows)
            held_out = self._map(
                lambda rows: self._answer(len(rows), lambda member: member.held_out(X[rows], folds[rows])),
                _pieces(np.arange(len(X)), ROWS_AT_ONCE * self.n_folds_),
            )
        self.held_out_ = np.concatenate(held_out)
        return self

    def _usable(self, folds: np.ndarray | None, codes: np.ndarray, live: np.ndarray | slice) -> np.ndarray:
        """Fold codes from 0. Folds that leave nothing to learn from, as one big group does, are drawn anew."""
        if folds is None or not np.ptp(folds[live]):
            folds = np.zeros(len(codes), dtype=np.int64)
            folds[live] = make_folds(codes[live], seed=self.random_state)
        present = np.unique(folds[live])
        # No model saw a row without weight, so any fold will do for it.
        return np.searchsorted(present, folds) % len(present)

    def _pool(self, members: list[Member], rows: Rows) -> None:
        rows = rows.thinned(min(MOST_POOL_ROWS, MOST_POOL_CELLS // rows.n_classes))
        scores = np.stack(self._map(lambda member: member.held_out(rows.X, rows.folds), members))
        pool = fit_pool(scores, rows.y, rows.fair / rows.kept[rows.y])
        self.offsets_ = pool.offsets
        for name, member, slope in zip(RECIPES, members, pool.slopes, strict=True):
            if slope:
                self.members_[name], self.slopes_[name] = member, float(slope)

    def _answer(self, n_rows: int, scores: Callable[[Member], np.ndarray]) -> np.ndarray:
        total = np.tile(self.offsets_, (n_rows, 1))
        for name, member in self.members_.items():
            total += self.slopes_[name] * scores(member)
        return softmax(total, axis=1)

    def _map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return Parallel(self.n_jobs or -1, require="sharedmem")(map(delayed(work), items))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        shares = np.empty((len(X), len(self.classes_)))
        for rows in _pieces(np.arange(len(X))):
            shares[rows] = self._answer(
                len(rows), partial(Member.scores, X=X[rows], folds=range(self.n_folds_))
            )
        return shares

    def dump(self) -> Plain:
        return {
            "classes": self.classes_,
            "folds": self.n_folds_,
            "offsets": self.offsets_,
            "members": [
                {"name": name, "slope": self.slopes_[name], **member.dump()}
                for name, member in self.members_.items()
            ],
        }

    @classmethod
    def load(cls, plain: Plain) -> Self:
        model = cls()
        model.classes_, model.n_folds_, model.offsets_ = plain["classes"], plain["folds"], plain["offsets"]
        model.members_ = {member["name"]: Member.load(member) for member in plain["members"]}
        model.slopes_ = {member["name"]: member["slope"] for member in plain["members"]}
        return model


def _pieces(rows: np.ndarray, size: int = ROWS_AT_ONCE) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
