"""Plans: one way each of turning rows into a predictor."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from leastcost.config import Config, LearnerClass, WeightColumn
from leastcost.learners.metacost.ensemble import Resampling

CHEAP_LEARNER = "boosting"
STRATEGIES = ("plain", "weights", "metacost")


@dataclass(frozen=True)
class Plan:
    strategy: str = "auto"
    learner: str | LearnerClass = "blend"
    weights: str | dict[str, float] | WeightColumn = "costs"
    decide: str = "minimum_cost"
    select: str | None = None
    resampling: Resampling = field(default_factory=Resampling)
    seed: int = 0
    n_jobs: int | None = None

    @classmethod
    def of(cls, config: Config, strategy: str | None = None) -> Self:
        plan = cls(
            strategy=strategy or config.strategy,
            learner=config.learner,
            weights=config.weights,
            decide=config.decide,
            select=config.select,
            resampling=Resampling(**config.metacost.model_dump(), seed=config.seed),
            seed=config.seed,
        )
        # Fifty blends take hours, so MetaCost gets them only when they are asked for by name.
        unnamed = "learner" not in config.model_fields_set
        return plan.cheaply("metacost") if plan.strategy == "metacost" and unnamed else plan

    @property
    def learner_name(self) -> str:
        return self.learner if isinstance(self.learner, str) else self.learner.class_

    @property
    def title(self) -> str:
        blind = self.strategy == "plain" and not self.has_probabilities
        return f"{'cost-blind' if blind else self.strategy} {self.learner_name}"

    @property
    def has_probabilities(self) -> bool:
        return self.strategy != "metacost" and self.decide == "minimum_cost"

    @property
    def embeds_costs(self) -> bool:
        """Whether the costs end up inside the model's answers."""
        from_costs = self.strategy == "weights" and self.weights in ("costs", "tuned")
        return self.strategy == "metacost" or (from_costs and not self.has_probabilities)

    def cheaply(self, strategy: str) -> Self:
        learner = CHEAP_LEARNER if self.learner == "blend" else self.learner
        return replace(self, strategy=strategy, learner=learner)

    def cost_blind(self) -> Self:
        return replace(self.cheaply("plain"), decide="predict")

    def candidates(self, strategies: Iterable[str]) -> list[Self]:
        """The plans to compare, the default first."""
        if self.strategy != "auto":
            return [self]
        ordered = sorted(dict.fromkeys(strategies), key=STRATEGIES.index)
        return [replace(self, strategy=name) if name == "plain" else self.cheaply(name) for name in ordered]
