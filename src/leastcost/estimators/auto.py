"""`strategy: auto` as an estimator."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from leastcost.columns.values import column_names
from leastcost.config.monotone import check_monotone, read_directions
from leastcost.config.training import STRATEGIES, LearnerName
from leastcost.errors import ConfigError, DataError, listed, nearest
from leastcost.estimators.base import RiskClassifier, as_frame, seed_of
from leastcost.learners.metacost.ensemble import Resampling
from leastcost.training.dataset import Dataset
from leastcost.training.directions import check_directions
from leastcost.training.plan import Plan
from leastcost.training.selection import candidates, select

COMPARED = ("strategy", "learner", "cost", "savings", "gain_money", "gain_low", "gain_high", "chosen", "note")


class AutoCostClassifier(RiskClassifier):
    """Takes a raw frame, compares strategies on the same folds, and decides at the least expected cost.

    Parameters
    ----------
    costs : Costs, anything that Costs takes, or None for a cost of 1 a mistake
    exclude : list of str
        Columns that are not features. Cost formulas may still read them.
    random_state, n_jobs : int or None
        The seed, and the number of threads: all cores by default.
    learner : {"blend", "boosting", "logistic", "forest", "tree"}
    candidates : list out of {"plain", "weights", "metacost"}
        One without probabilities is compared, but never chosen.
    time_budget : float or None
        Seconds after which no further candidate starts.
    monotone : {class: {column: "up" or "down"}} or None
        For two classes: how that class's probability may move as the column rises.

    Attributes
    ----------
    classes_, actions_ : ndarray
        The columns of `predict_proba`, and all that `predict` can return.
    strategy_, comparison_ : str, DataFrame
        The chosen strategy, and each candidate's out-of-fold cost and savings.

    Examples
    --------
    >>> model = AutoCostClassifier([[0, 9], [1, 0]], learner="logistic", candidates=["plain"])
    >>> model.fit([[x] for x in range(40)], [0] * 30 + [1] * 10).predict([[2], [38]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        costs: Any = None,
        exclude: Sequence[str] = (),
        random_state: Any = 0,
        *,
        learner: str = "blend",
        candidates: Sequence[str] = ("plain", "weights", "metacost"),
        time_budget: float | None = None,
        n_jobs: int | None = None,
        monotone: Any = None,
    ):
        self.costs = costs
        self.exclude = exclude
        self.random_state = random_state
        self.learner = learner
        self.candidates = candidates
        self.time_budget = time_budget
        self.n_jobs = n_jobs
        self.monotone = monotone

    def fit(self, X: Any, y: Any) -> Self:
        plans = self._plans()
        frame = self._read_rows(X, reset=True)
        _, codes = self._read_labels(frame, y)
        data = Dataset.of(frame, codes, self.costs_, self._excluded(frame))
        check_directions(data, plans[0], {*column_names(frame)} - {*map(str, self._excluded(frame))})
        fitted, selection = select(data, plans, self.time_budget)
        self.model_, self.strategy_ = fitted.model, selection.plan.strategy
        table = pd.json_normalize([entry.model_dump() for entry in selection.candidates], sep="_")
        self.comparison_ = table.reindex(columns=COMPARED)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        frame = self._read_rows(X, reset=False)
        return self.model_.probabilities(frame)

    def _costs_of(self, X: Any) -> np.ndarray:
        return super()._costs_of(self._read_rows(X, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _plans(self) -> list[Plan]:
        if self.learner not in get_args(LearnerName):
            raise ConfigError(f"`learner` must be one of {listed(get_args(LearnerName))}.")
        seed, threads = seed_of(self.random_state), self.n_jobs and effective_n_jobs(self.n_jobs)
        plan = Plan(learner=self.learner, resampling=Resampling(seed=seed), seed=seed, n_jobs=threads)
        if self.monotone:
            plan = replace(plan, monotone=read_directions(self.monotone))
            check_monotone(self.monotone, None, self.learner, self.candidates)
        plans = candidates(plan, self.candidates) if set(self.candidates) <= set(STRATEGIES) else []
        if not (plans and plans[0].has_probabilities):
            raise ConfigError(
                f"`candidates` must be a list out of {listed(STRATEGIES)}, with plain or weights in it. "
                "For MetaCost alone, use MetaCostClassifier."
            )
        if self.time_budget is not None and not (isinstance(self.time_budget, Real) and self.time_budget > 0):
            raise ConfigError("`time_budget` must be a number of seconds above 0, or None.")
        return plans

    def _read_rows(self, X: Any, reset: bool) -> pd.DataFrame:
        """A frame's columns are matched by name, so their order and any extra ones do not matter."""
        if not reset:
            check_is_fitted(self, "model_")
        X = as_frame(X)
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, skip_check_array=True) if reset else X
        # NumPy would turn the numbers in rows of numbers and text into text.
        X = np.array(X, dtype=object) if isinstance(X, list) else X
        array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        return pd.DataFrame(array, columns=getattr(self, "feature_names_in_", None))

    def _excluded(self, frame: pd.DataFrame) -> list[str]:
        names = [self.exclude] if isinstance(self.exclude, str) else list(self.exclude or ())
        if missing := [name for name in names if name not in frame]:
            raise DataError(
                f"`exclude` names {listed(missing)}, which the frame lacks."
                f"{nearest(str(missing[0]), map(str, frame.columns))} Correct or remove the name."
            )
        return names
