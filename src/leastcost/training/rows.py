"""Labelled rows in the form that learners take."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from leastcost.costs.table import CostTable
from leastcost.data.features import Features
from leastcost.learners.folds import make_folds

PER_ROW = ("X", "y", "groups", "given", "positions")


@dataclass(frozen=True)
class Rows:
    """`y` is positions in `table.classes`, and `costs` is [row or 1, action, class].

    `ratio` says how many real rows each row of a class stands for. `given` is the user's weight column,
    and `positions` says where each row is in the input.
    """

    features: Features
    table: CostTable
    X: np.ndarray
    y: np.ndarray
    costs: np.ndarray
    ratio: np.ndarray
    groups: np.ndarray | None = None
    given: np.ndarray | None = None
    positions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def classes(self) -> np.ndarray:
        return np.arange(len(self.table.classes))

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.y, minlength=len(self.classes))

    @property
    def worth(self) -> np.ndarray:
        """How many real rows each row stands for."""
        return self.ratio[self.y]

    @property
    def resampled(self) -> bool:
        return not np.allclose(self.ratio, self.ratio[0])

    @property
    def mean_costs(self) -> np.ndarray:
        """[action, class], each cost averaged over the rows of its class, if there are any."""
        if len(self.costs) == 1:
            return self.costs[0]
        members = (self.y == code if count else slice(None) for code, count in enumerate(self.counts))
        return np.column_stack([self.costs[at, :, code].mean(axis=0) for code, at in enumerate(members)])

    def folds(self, seed: int) -> np.ndarray:
        return make_folds(self.y, self.groups, seed=seed)

    def take(self, chosen: np.ndarray) -> Self:
        taken = {name: values[chosen] for name in PER_ROW if (values := getattr(self, name)) is not None}
        return replace(self, costs=self.costs if len(self.costs) == 1 else self.costs[chosen], **taken)

    def under(self, features: Features, frame: pd.DataFrame) -> Self:
        return replace(self, features=features, X=features.transform(frame))

    def dump(self) -> tuple[dict[str, Any], dict[str, np.ndarray | None]]:
        """JSON data, and arrays."""
        described = {"features": self.features.dump(), "table": self.table.dump()}
        return described, {name: value for name, value in vars(self).items() if name not in described}

    @classmethod
    def load(cls, described: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(Features.load(described["features"]), CostTable.load(described["table"]), **arrays)
