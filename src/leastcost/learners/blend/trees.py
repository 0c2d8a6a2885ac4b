"""The blend's tree members: boosters and forests."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from leastcost.learners.blend.basis import Basis, ranks
from leastcost.learners.blend.member import FoldModels, TrainingRows
from leastcost.learners.trees.target_statistics import TargetStatistics
from leastcost.learners.trees.tree_ensemble import FlatTree, TreeEnsemble
from leastcost.learners.trees.xgboost_trees import BoosterTrainer, FittedBooster
from leastcost.serialization import Codec, Serializable

# Bins over all columns. A sharp rule, such as a laboratory's limit, is lost inside a coarse bin.
BINS = 20_000
# Leaves grow with the data, which bounds the size of a stored tree.
ROWS_PER_LEAF_ROW = 4000


def _on_one_thread(kind: Any) -> Codec:
    """The blend shares out the rows among its own threads."""
    return Codec(kind.dump, partial(kind.load, n_jobs=1))


@dataclass(frozen=True)
class BoosterMember(Serializable):
    """Boosted trees over the columns and their target statistics, times `signs`."""

    trees: Annotated[FittedBooster, _on_one_thread(FittedBooster)]
    signs: np.ndarray
    statistics: TargetStatistics
    STORED_NAMES = ("booster", "signs", "statistics")

    @classmethod
    def cross(cls, rows: TrainingRows, eta: float, mirrored: bool = False, **params: Any) -> FoldModels:
        """XGBoost cuts at one end of a gap between values. With `mirrored` numbers, it takes the other."""
        whole = rows.totals.cross_fitted(rows.X, rows.folds)
        native = np.subtract(rows.cardinalities, rows.many_codes)
        native = np.pad(native, (0, whole.shape[1] - len(native)))
        signs = np.where(mirrored & (native == 0), -1, 1).astype(np.float32)
        params["max_bin"] = int(np.clip(BINS // len(signs), 64, 1024))
        monotone = tuple(signs[: len(rows.monotone)] * rows.monotone)
        trainer = BoosterTrainer(rows.n_classes, tuple(native), rows.seed, 1, params | {"eta": eta}, monotone)
        binned = trainer.bin(whole * signs, rows.y, rows.weights)

        def without(held: np.ndarray) -> np.ndarray:
            return rows.totals.cross_fitted(rows.X, rows.folds, held) * signs

        rounds, boosters = trainer.cross_fit(without, rows.y, rows.weights, rows.held, binned)
        # Half steps are nearly as steady as the mean of the folds, and the added rows bear a tenth more.
        final = replace(trainer, params=params | {"eta": eta / 2}).grow(binned, round(2.2 * rounds))
        by_fold = [cls(trees, signs, rows.totals.statistics(fold)) for fold, trees in enumerate(boosters)]
        return FoldModels(by_fold, cls(final, signs, rows.totals.statistics()))

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        return self.trees.probabilities(self.statistics.transform(X) * self.signs)

    @property
    def work(self) -> float:
        return self.trees.work


@dataclass(frozen=True)
class ForestMember(Serializable):
    """A forest from each fold. They cut ranks, so that a long tail does not draw random cuts to itself."""

    basis: Basis
    forests: list[Annotated[TreeEnsemble, _on_one_thread(TreeEnsemble)]]
    STORED_NAMES = ("basis", "groves")

    @classmethod
    def cross(cls, rows: TrainingRows, trees: int, random_cuts: bool) -> FoldModels:
        """Extra trees with `random_cuts`, and otherwise a random forest: the best cuts, on resamples."""
        basis = Basis.fit(rows.X, rows.cardinalities, [ranks])
        Z = basis.transform(rows.X)
        rng = np.random.RandomState(rows.seed)
        tree = DecisionTreeClassifier(
            criterion="entropy",
            splitter="random" if random_cuts else "best",
            max_features=0.33,
            min_samples_leaf=(1 if random_cuts else 2) + len(Z) // ROWS_PER_LEAF_ROW,
            random_state=rng,
        )
        forests = []
        for held in rows.held:
            X, y, weights = np.asfortranarray(Z[~held]), rows.y[~held], rows.weights[~held]
            draws = (1 if random_cuts else _resample(len(y), rng) for _ in range(trees))
            grown = (tree.fit(X, y, weights * counts, check_input=False) for counts in draws)
            with config_context(skip_parameter_validation=True):
                flat_trees = [FlatTree.of(one, rows.n_classes) for one in grown]
            forests.append(TreeEnsemble.of(flat_trees, Z.shape[1], n_jobs=1))
        return FoldModels([cls(basis, [forest]) for forest in forests], cls(basis, forests))

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        Z = self.basis.transform(X)
        return np.mean([forest.probabilities(Z) for forest in self.forests], axis=0)

    @property
    def work(self) -> float:
        return self.basis.work + 0.15 * sum(len(forest.starts) for forest in self.forests)


def _resample(count: int, rng: np.random.RandomState) -> np.ndarray:
    return np.bincount(rng.randint(count, size=count), minlength=count)
