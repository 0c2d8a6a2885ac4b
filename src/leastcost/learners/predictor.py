"""A fitted learner, with all that turns its output into probabilities or actions."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from leastcost.learners.base import votes
from leastcost.learners.calibration import Calibrator
from leastcost.learners.cross_fitting import class_scores
from leastcost.learners.feature_selection import FeatureView
from leastcost.learners.registry import dump_learner, load_learner
from leastcost.learners.unknown_categories import NO_STAND_INS, StandIns
from leastcost.learners.weights import from_costs
from leastcost.policy.decisions import cheapest_for, least, risks, shift_priors
from leastcost.serialization import Codec, Serializable


@dataclass(frozen=True)
class Predictor(Serializable):
    """`gives` says what the classifier's `outputs` columns are good for.

    `prior_ratio` is each class's true share over its training share. `class_weights`, or the costs
    of training if `cost_weighted`, are the weights that calibration undoes.
    """

    view: FeatureView
    classifier: Annotated[Any, Codec(dump_learner, load_learner)]
    gives: Literal["probabilities", "class", "action"]
    outputs: int
    route: str = "none"
    calibrator: Calibrator | None = None
    class_weights: np.ndarray | None = None
    cost_weighted: bool = False
    prior_ratio: np.ndarray | None = None
    stand_ins: StandIns = NO_STAND_INS
    margin_scale: float = 1.0
    STORED_NAMES = (
        *("view", "classifier", "gives", "outputs", "route", "calibrator"),
        *("class_weights", "cost_weighted", "ratio", "stand_ins", "margin_scale"),
    )

    def scores(self, X: np.ndarray, periods: np.ndarray | None = None) -> np.ndarray:
        """The classifier's raw output: good for ranking."""
        if not len(X):
            return np.zeros((0, *getattr(self.classifier, "action_axis", ()), self.outputs))
        seen = self.view.transform(X, periods)
        return class_scores(self.classifier, seen, np.arange(self.outputs), self.margin_scale)

    def probabilities(self, X: np.ndarray, trained_costs: np.ndarray | None = None) -> np.ndarray:
        by_class = self.class_weights
        if self.cost_weighted and trained_costs is not None:
            by_class = from_costs(trained_costs)

        def answer(some: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
            p, own = self.scores(some), by_class if by_class is None or len(by_class) == 1 else by_class[rows]
            p = self.calibrator.apply(p, own) if self.calibrator else p
            return p if self.prior_ratio is None else shift_priors(p, self.prior_ratio)

        return self.stand_ins.averaged(answer, X)

    def actions(self, X: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Decisions under the costs of training."""
        if self.gives == "probabilities":
            return least(risks(self.probabilities(X, costs), costs))

        def answer(some: np.ndarray, _: object) -> np.ndarray:
            return votes(self.classifier, self.view.transform(some), np.arange(self.outputs))

        codes = self.stand_ins.averaged(answer, X).argmax(axis=1) if len(X) else np.zeros(0, np.intp)
        return codes if self.gives == "action" else cheapest_for(codes, costs)
