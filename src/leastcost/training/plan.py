"""Plans: one way each of turning a data set into a model."""

from dataclasses import dataclass, field, replace
from typing import Self

from leastcost.config import LearnerClass, ScoreColumns, WeightColumn
from leastcost.config.monotone import Directions
from leastcost.learners.metacost.ensemble import Resampling
from leastcost.training.recency import Recency


@dataclass(frozen=True)
class Plan:
    """The fields are the config's keys of the same names.

    A `compared` plan decides every row out of fold. A booster that `stands_in` for the blend thins large
    data, and a `rough` one takes long steps.
    """

    strategy: str = "plain"
    learner: str | LearnerClass | ScoreColumns = "blend"
    weights: str | dict[str, float] | WeightColumn = "costs"
    decide: str = "minimum_cost"
    select: str | None = None
    resampling: Resampling = field(default_factory=Resampling)
    seed: int = 0
    n_jobs: int | None = None
    recency: Recency = field(default_factory=Recency)
    monotone: Directions | None = None
    compared: bool = False
    stands_in: bool = False
    rough: bool = False

    @property
    def learner_name(self) -> str:
        return self.learner if isinstance(self.learner, str) else self.learner.name

    @property
    def title(self) -> str:
        blind = self.strategy == "plain" and not self.has_probabilities
        return f"{'cost-blind' if blind else self.strategy} {self.learner_name}"

    @property
    def has_probabilities(self) -> bool:
        return self.decide == "minimum_cost"

    def with_fast_learner(self) -> Self:
        slow = self.learner == "blend" or isinstance(self.learner, ScoreColumns)
        return replace(self, learner="boosting", stands_in=True) if slow else self

    def cost_blind(self) -> Self:
        return replace(self.with_fast_learner(), strategy="plain", decide="predict", monotone=None)
