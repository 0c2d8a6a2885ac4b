"""The members of the blend, and the data that each is tried on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from leastcost.learners.blend.basis import Shape, ramps, ranks, squashed, steps, straight
from leastcost.learners.blend.logistic import Kernel, additive
from leastcost.learners.blend.member import FoldModels, TrainingRows
from leastcost.learners.blend.network import network
from leastcost.learners.blend.sparse import SparseLinear
from leastcost.learners.blend.trees import BoosterMember, ForestMember

FEWEST_ROWS = 2000


@dataclass(frozen=True)
class MemberSpec:
    """A member, the most rows and cells that it learns from, and the share of doubt mixed into its answers.

    `classes` is given for a member whose work grows with each class: it is left out where there are more.
    A member without `all_codes` sees no pairs, and only the most frequent codes of a category. Some are
    `only` for one kind of data. Some can be `monotone`.
    """

    cross: Callable[[TrainingRows], FoldModels]
    rows: int
    cells: int
    classes: int | None = None
    smoothing: float = 1e-3
    all_codes: bool = False
    only: Literal["small", "large", "many codes"] | None = None
    monotone: bool = False

    def suits(self, rows: TrainingRows, large: bool) -> bool:
        kinds = {None: True, "small": not large, "large": large, "many codes": any(rows.many_codes)}
        able = rows.n_classes <= (self.classes or np.inf) and (self.monotone or not any(rows.monotone))
        return able and kinds[self.only]

    def sample(self, rows: TrainingRows) -> TrainingRows:
        """What the member learns from."""
        if not self.all_codes:
            rows = rows.for_one_hot(slice(rows.X.shape[1] - len(rows.pairs.pairs)))
        outputs = rows.n_classes - 1 if self.classes else 1
        width = rows.X.shape[1] if self.all_codes else np.maximum(rows.cardinalities, 1).sum()
        return rows.thinned(max(min(self.rows, self.cells // (width * outputs)), FEWEST_ROWS))


def _booster(rows: int, cells: int, classes: int, **params: float) -> MemberSpec:
    cross = partial(BoosterMember.cross, **params)  # type: ignore[arg-type]
    return MemberSpec(cross, rows, cells, classes, all_codes=True, monotone=True)


def _forest(rows: int, cells: int, trees: int, random_cuts: bool, classes: int | None = None) -> MemberSpec:
    cross = partial(ForestMember.cross, trees=trees, random_cuts=random_cuts)
    return MemberSpec(cross, rows, cells, classes, smoothing=0.05, only="small")


def _network(only: Literal["small", "large"], shapes: list[Shape], hidden: tuple[int, ...]) -> MemberSpec:
    return MemberSpec(partial(network, shapes=shapes, hidden=hidden), 100_000, 3_000_000, only=only)


# The slowest come first, so that no thread is left with one of them at the end.
MEMBERS = {
    "deep boosting": _booster(500_000, 8_000_000, classes=100, eta=0.1, subsample=0.7),
    "shallow boosting": _booster(
        100_000,
        3_000_000,
        classes=30,
        mirrored=True,
        eta=0.15,
        max_depth=3,
        colsample_bynode=0.8,
        min_child_weight=0.05,
        reg_lambda=3,
        subsample=0.6,
        # Grouping the codes of a category, as the deep trees do, overfits where there are many.
        max_cat_to_onehot=256,
    ),
    "bold boosting": _booster(
        30_000,
        1_000_000,
        classes=10,
        mirrored=True,
        eta=0.1,
        max_depth=5,
        min_child_weight=0.01,
        reg_lambda=0.05,
        colsample_bynode=0.3,
        max_delta_step=2,
    ),
    "sparse linear": MemberSpec(
        SparseLinear.cross, 200_000, 5_000_000, 10, all_codes=True, only="many codes", monotone=True
    ),
    "network": _network("small", [squashed, ramps, steps], hidden=(96, 64)),
    "light network": _network("large", [squashed], hidden=(48, 24)),
    "extra trees": _forest(20_000, 1_000_000, trees=32, random_cuts=True),
    "forest": _forest(10_000, 400_000, trees=20, random_cuts=False, classes=100),
    "additive": MemberSpec(partial(additive, shapes=[ranks, ramps]), 30_000, 1_500_000, 100, monotone=True),
    "kernel": MemberSpec(partial(Kernel.cross, shapes=[squashed]), 20_000, 1_500_000, 30, only="small"),
    "rank kernel": MemberSpec(partial(Kernel.cross, shapes=[ranks]), 20_000, 1_500_000, 10),
    "linear": MemberSpec(partial(additive, shapes=[straight]), 30_000, 1_500_000, 100),
    "rank linear": MemberSpec(partial(additive, shapes=[ranks]), 30_000, 1_500_000, 100, monotone=True),
}
