"""Labelled rows in the form that learners take."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from leastcost.costs.table import CostTable
from leastcost.data.features import Features

PER_ROW = ("X", "y", "groups", "weight_column", "positions", "time")


@dataclass(frozen=True)
class Dataset:
    """`y` is positions in `table.classes`, and `costs` is [row or 1, action, class].

    `prior_ratio` says how many real rows each row of a class stands for. Under a `capacity`, the rows
    are one batch. `positions` says where each row is in the input. `time` is in days if `calendar`.
    """

    features: Features
    table: CostTable
    X: np.ndarray
    y: np.ndarray
    costs: np.ndarray
    prior_ratio: np.ndarray
    capacity: Mapping[str, int | str] = field(default_factory=dict)
    groups: np.ndarray | None = None
    weight_column: np.ndarray | None = None
    positions: np.ndarray | None = None
    time: np.ndarray | None = None
    calendar: bool = False

    @classmethod
    def of(
        cls, frame: pd.DataFrame, y: np.ndarray, table: CostTable, exclude: Iterable[str] = (), **more: Any
    ) -> Self:
        features, more = Features.fit(frame, exclude), {"prior_ratio": np.ones(len(table.classes)), **more}
        return cls(features, table, features.transform(frame), y, table.array(frame), **more)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def classes(self) -> np.ndarray:
        return np.arange(len(self.table.classes))

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.y, minlength=len(self.classes))

    @property
    def sample_weight(self) -> np.ndarray:
        """How many real rows each row stands for."""
        return self.prior_ratio[self.y]

    @property
    def resampled(self) -> bool:
        return not np.allclose(self.prior_ratio, self.prior_ratio[0])

    @property
    def mean_costs(self) -> np.ndarray:
        """[action, class], each cost averaged over the rows of its class, if there are any."""
        if len(self.costs) == 1:
            return self.costs[0]
        members = (self.y == code if count else slice(None) for code, count in enumerate(self.counts))
        return np.column_stack([self.costs[at, :, code].mean(axis=0) for code, at in enumerate(members)])

    def take(self, chosen: np.ndarray) -> Self:
        taken = {name: values[chosen] for name in PER_ROW if (values := getattr(self, name)) is not None}
        return replace(self, costs=self.costs if len(self.costs) == 1 else self.costs[chosen], **taken)

    def encoded(self, features: Features, frame: pd.DataFrame) -> Self:
        return replace(self, features=features, X=features.transform(frame))
