"""A fitted learner, with all that turns its output into probabilities or actions."""

from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np

from leastcost.costs.decisions import cheapest_for, least, risks, shift_priors
from leastcost.learners.base import Plain
from leastcost.learners.calibrated import Calibrator, class_scores
from leastcost.learners.feature_selection import View
from leastcost.learners.registry import dump_learner, load_learner
from leastcost.learners.weights import from_costs

STORED_NAMES: tuple[str, ...] = ("view", "classifier", "gives", "outputs", "route", "calibrator")
STORED_NAMES += ("class_weights", "cost_weighted", "ratio")


@dataclass(frozen=True)
class Predictor:
    """`gives` says what the classifier's `outputs` columns are good for.

    `prior_ratio` is each class's true share over its training share. `class_weights`, or the costs
    of training if `cost_weighted`, are the weights that calibration undoes.
    """

    view: View
    classifier: Any
    gives: Literal["probabilities", "class", "action"]
    outputs: int
    route: str = "none"
    calibrator: Calibrator | None = None
    class_weights: np.ndarray | None = None
    cost_weighted: bool = False
    prior_ratio: np.ndarray | None = None

    def scores(self, X: np.ndarray, periods: np.ndarray | None = None) -> np.ndarray:
        """The classifier's raw output: good for ranking."""
        if not len(X):
            return np.zeros((0, self.outputs))
        return class_scores(self.classifier, self.view.transform(X, periods), np.arange(self.outputs))

    def probabilities(self, X: np.ndarray, trained_costs: np.ndarray | None = None) -> np.ndarray:
        p = self.scores(X)
        if self.calibrator:
            by_class = self.class_weights
            if self.cost_weighted and trained_costs is not None:
                by_class = from_costs(trained_costs)
            p = self.calibrator.apply(p, by_class)
        return p if self.prior_ratio is None else shift_priors(p, self.prior_ratio)

    def actions(self, X: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Decisions under the costs of training."""
        if self.gives == "probabilities":
            return least(risks(self.probabilities(X, costs), costs))
        answers = self.classifier.predict(self.view.transform(X)) if len(X) else np.zeros(0)
        codes = np.asarray(answers, dtype=np.intp)
        return codes if self.gives == "action" else cheapest_for(codes, costs)

    def dump(self) -> Plain:
        values = [getattr(self, field.name) for field in fields(self)]
        parts = {"view": self.view.dump(), "classifier": dump_learner(self.classifier)}
        calibrator = self.calibrator and self.calibrator.dump()
        return dict(zip(STORED_NAMES, values, strict=True)) | parts | {"calibrator": calibrator}

    @classmethod
    def load(cls, plain: Plain) -> Self:
        parts = {"view": View.load(plain["view"]), "classifier": load_learner(plain["classifier"])}
        parts["calibrator"] = plain["calibrator"] and Calibrator.load(plain["calibrator"])
        return cls(*((plain | parts)[key] for key in STORED_NAMES))
