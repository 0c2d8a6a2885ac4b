"""A trained model: raw rows in, probabilities or actions out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.costs.table import CostTable
from leastcost.features.matrix import Features
from leastcost.learners.predictor import Predictor
from leastcost.learners.uplift.learner import Uplift
from leastcost.serialization import Serializable


@dataclass(frozen=True)
class Model(Serializable):
    """`costs` are those of training. A model that `embeds_costs` in its answers can use no others."""

    features: Features
    predictor: Predictor
    costs: CostTable
    strategy: str
    embeds_costs: bool
    STORED_NAMES = ("features", "predictor", "costs", "strategy", "baked")

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.costs.classes)

    @property
    def has_probabilities(self) -> bool:
        return self.predictor.gives == "probabilities"

    @property
    def by_action(self) -> bool:
        """Whether its probabilities are [row, action, class]."""
        return isinstance(self.predictor.classifier, Uplift)

    @property
    def columns(self) -> tuple[str, ...]:
        """The features, and the columns that undoing the weights reads."""
        undone = self.costs.columns if self.predictor.cost_weighted else ()
        return tuple(dict.fromkeys([*self.features.reads, *undone]))

    @property
    def inputs(self) -> tuple[str, ...]:
        """As `columns`, with what the histories are made from in their place."""
        histories, derived = self.features.histories, self.features.derived
        given = (name for name in self.columns if name not in derived)
        return tuple(dict.fromkeys([*given, *(histories.inputs if histories else ())]))

    def probabilities(self, rows: pd.DataFrame | pa.Table) -> np.ndarray:
        trained_costs = None
        if self.predictor.cost_weighted:
            trained_costs = self.costs.array(rows, strict=False)
        return self.predictor.probabilities(self.features.transform(rows), trained_costs)

    def answer(self, rows: pd.DataFrame | pa.Table, costs: np.ndarray) -> np.ndarray:
        """Action codes from a model that has no probabilities."""
        return self.predictor.actions(self.features.transform(rows), costs)
