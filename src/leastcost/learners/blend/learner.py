"""The default learner: unlike models, cross-fitted and pooled into one calibrated answer."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from leastcost.learners.base import BuiltIn
from leastcost.learners.blend.layers import Layers
from leastcost.learners.blend.logistic import Kernel
from leastcost.learners.blend.member import MemberModel, TrainingRows
from leastcost.learners.blend.members import MEMBERS, MemberSpec
from leastcost.learners.blend.pairs import Pairs
from leastcost.learners.blend.pool import fit_pool_within
from leastcost.learners.blend.sparse import SparseLinear
from leastcost.learners.blend.trees import BoosterMember, ForestMember
from leastcost.learners.folds import make_folds
from leastcost.serialization import Plain

ROWS_AT_ONCE = 4096
# With more rows, batches are large too, and slow members add little.
LARGE = 20_000
MOST_POOL_ROWS = 60_000
MOST_POOL_CELLS = 1_000_000
KINDS: dict[str, type[MemberModel]] = {
    "boosted": BoosterMember,
    "groves": ForestMember,
    "kernel": Kernel,
    "layers": Layers,
    "sparse": SparseLinear,
}


@dataclass(frozen=True)
class Member:
    """A model whose answers are raised by `floor`, and corrected for the share `kept` of each class.

    It reads the first `width` columns.
    """

    model: MemberModel
    floor: np.ndarray
    kept: np.ndarray
    width: int | None = None

    def scores(self, X: np.ndarray) -> np.ndarray:
        return np.log((self.model.probabilities(X[:, : self.width]) + self.floor) / self.kept)

    def dump(self) -> Plain:
        kind = next(name for name, kind in KINDS.items() if isinstance(self.model, kind))
        reading = {"floor": self.floor, "kept": self.kept, "width": self.width}
        return {"kind": kind, "model": self.model.dump(), **reading}

    @classmethod
    def load(cls, plain: Plain) -> Self:
        return cls(KINDS[plain["kind"]].load(plain["model"]), plain["floor"], plain["kept"], plain["width"])


@dataclass(frozen=True)
class CrossFittedMember:
    """A member, and its likenesses that were each fitted without one fold."""

    final: Member
    by_fold: list[Member]

    @classmethod
    def of(cls, spec: MemberSpec, rows: TrainingRows) -> Self:
        rows = spec.sample(rows)
        models = spec.cross(rows)
        member = partial(Member, floor=spec.smoothing * rows.priors, kept=rows.kept, width=rows.X.shape[1])
        return cls(member(models.final), [member(model) for model in models.by_fold])

    def out_of_fold(self, X: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Each row's scores by the model that did not see its fold."""
        scores = np.empty((len(X), len(self.final.kept)))
        for fold, member in enumerate(self.by_fold):
            for rows in _pieces(np.flatnonzero(folds == fold)):
                scores[rows] = member.scores(X[rows])
        return scores


class Blend(BuiltIn):
    """A weighted sum of the members' log probabilities, plus an offset for each class.

    `members_` and `slopes_` hold those that earned a weight, by name, and `out_of_fold_` the training
    rows' out-of-fold probabilities.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, folds: Any = None, groups: Any = None) -> Self:
        self.out_of_fold_ = self.cross_fit(X, y, sample_weight, folds, groups)(X, slice(None))
        return self

    def cross_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        folds: Any,
        groups: Any = None,
        only: Collection[str] = MEMBERS,
    ) -> Callable[[np.ndarray, np.ndarray | slice], np.ndarray]:
        """Fits `only` these members. Gives what answers for any rows as if they lay in these rows' folds."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(codes)) if sample_weight is None else np.asarray(sample_weight, np.float64)
        live = np.flatnonzero(weights) if not weights.all() else slice(None)
        if folds is None and groups is not None:
            folds = make_folds(codes, groups, seed=self.random_state)
        folds = self._usable(folds, codes, live)
        rows = TrainingRows.of(X[live], codes[live], weights[live], folds[live], self).case_control()
        self.pairs_ = rows.pairs
        # Members run side by side on one thread each, so the number of threads cannot change a sum.
        with threadpool_limits(1, user_api="blas"):
            large = int(np.count_nonzero(weights)) > LARGE
            trials = self._try(rows, large, only)
            self.slopes_, self.offsets_ = self._pool(trials, rows, large)
            self.members_ = {name: trials[name].final for name in self.slopes_}

        def out_of_fold(X: np.ndarray, like: np.ndarray | slice) -> np.ndarray:
            def answer(some: np.ndarray) -> np.ndarray:
                paired = self.pairs_.transform(X[some])
                return self._answer(len(some), lambda name: trials[name].out_of_fold(paired, theirs[some]))

            theirs = folds[like]
            with threadpool_limits(1, user_api="blas"):
                return np.concatenate(
                    self._map(answer, _pieces(np.arange(len(X)), ROWS_AT_ONCE * rows.n_folds))
                )

        return out_of_fold

    def _usable(self, folds: np.ndarray | None, codes: np.ndarray, live: np.ndarray | slice) -> np.ndarray:
        """Fold codes from 0. Folds that leave nothing to learn from, as one group does, are drawn anew."""
        if folds is None or not np.ptp(folds[live]):
            folds = np.zeros(len(codes), dtype=np.int64)
            folds[live] = make_folds(codes[live], seed=self.random_state)
        present = np.unique(folds[live])
        # No model saw a row without weight, so any fold will do for it.
        return np.searchsorted(present, folds) % len(present)

    def _try(self, rows: TrainingRows, large: bool, only: Collection[str]) -> dict[str, CrossFittedMember]:
        if not np.ptp(rows.y) or not rows.X.shape[1]:
            return {}
        names = [name for name, spec in MEMBERS.items() if name in only and spec.suits(rows, large)]
        trials = self._map(lambda name: CrossFittedMember.of(MEMBERS[name], rows), names)
        return dict(zip(names, trials, strict=True))

    def _pool(
        self, trials: dict[str, CrossFittedMember], rows: TrainingRows, large: bool
    ) -> tuple[dict[str, float], np.ndarray]:
        if not trials:
            return {}, np.log(rows.priors)
        rows = rows.thinned(min(MOST_POOL_ROWS, MOST_POOL_CELLS // rows.n_classes))
        scores = np.stack(self._map(lambda trial: trial.out_of_fold(rows.X, rows.folds), trials.values()))
        work = np.array([trial.final.model.work for trial in trials.values()])
        budget = _budget(work[0], rows.X.shape[1]) if large else np.inf
        slopes, offsets = fit_pool_within(budget, work, scores, rows.y, rows.fair / rows.kept[rows.y])
        return {name: slope for name, slope in zip(trials, slopes.tolist(), strict=True) if slope}, offsets

    def _answer(self, n_rows: int, scores: Callable[[str], np.ndarray]) -> np.ndarray:
        total = np.tile(self.offsets_, (n_rows, 1))
        for name, slope in self.slopes_.items():
            total += slope * scores(name)
        return softmax(total, axis=1)

    def _map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return Parallel(self.n_jobs or -1, require="sharedmem")(map(delayed(work), items))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        def answer(some: np.ndarray) -> np.ndarray:
            rows = self.pairs_.transform(X[some])
            return self._answer(len(some), lambda name: self.members_[name].scores(rows))

        if len(X) <= ROWS_AT_ONCE:
            return answer(np.arange(len(X))) if len(X) else np.empty((0, len(self.classes_)))
        with threadpool_limits(1, user_api="blas"):
            return np.vstack(self._map(answer, _pieces(np.arange(len(X)))))

    def dump(self) -> Plain:
        return {
            "classes": self.classes_,
            "offsets": self.offsets_,
            "pairs": self.pairs_.dump(),
            "members": [
                {"name": name, "slope": self.slopes_[name], **member.dump()}
                for name, member in self.members_.items()
            ],
        }

    @classmethod
    def load(cls, plain: Plain) -> Self:
        model = cls()
        model.classes_, model.offsets_ = plain["classes"], plain["offsets"]
        model.pairs_ = Pairs.load(plain["pairs"])
        model.members_ = {member["name"]: Member.load(member) for member in plain["members"]}
        model.slopes_ = {member["name"]: member["slope"] for member in plain["members"]}
        return model


def _budget(deep_booster: float, columns: int) -> float:
    """Microseconds for a row: within eight times what a single booster takes to read and decide it."""
    return max(4 * deep_booster, 10) + 0.12 * columns


def _pieces(rows: np.ndarray, size: int = ROWS_AT_ONCE) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
