"""The path for any classifier: a clone is fitted on each resample, asked once, and dropped."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from leastcost.learners.base import BuiltIn, Constant, probabilities, votes
from leastcost.learners.metacost.draws import Resampling
from leastcost.learners.metacost.tallies import VoteTotals, merged
from leastcost.learners.weighted_fit import seeded, takes_groups, without_class_weights

# These work outside the interpreter's lock, so threads spare them the start of new processes.
THREADED = (BuiltIn, DecisionTreeClassifier, ExtraTreesClassifier, RandomForestClassifier)


@dataclass
class GeneralPath:
    estimator: Any
    X: Any
    y: np.ndarray
    resampling: Resampling
    groups: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.classes, self.codes = np.unique(self.y, return_inverse=True)
        rows = len(self.y)
        # The rows that a model answers for even if it was fitted on them.
        self.open_rows = np.ones(rows, bool) if self.resampling.q else self.resampling.never_left_out(rows)

    def no_votes(self) -> VoteTotals:
        never_left_out = 0 if self.resampling.q else int(self.open_rows.sum())
        return VoteTotals(np.zeros((len(self.y), len(self.classes)), np.int64), never_left_out)

    def tally(self, block: range, n_jobs: int | None = None, keep_models: bool = False) -> VoteTotals:
        if n_jobs is None and isinstance(self.estimator, BuiltIn):
            n_jobs = self.estimator.n_jobs or -1
        lanes = min(effective_n_jobs(n_jobs), len(block))
        prefer = "threads" if isinstance(self.estimator, THREADED) else None
        run = Parallel(lanes, prefer=prefer, return_as="generator")
        return merged(run(delayed(self._lane)(block[lane::lanes], keep_models) for lane in range(lanes)))

    def _lane(self, resamples: range, keep_models: bool) -> VoteTotals:
        tally = self.no_votes()
        answer = probabilities if self.resampling.p else votes
        for resample in resamples:
            counts = self.resampling.counts(resample, len(self.y))
            model = self.fit(counts, self.resampling.model_seed(resample))
            asked = np.flatnonzero(self.open_rows | (counts == 0))
            if len(asked) == len(self.y):
                tally.add(slice(None), answer(model, self.X, self.classes))
            elif len(asked):
                tally.add(asked, answer(model, _safe_indexing(self.X, asked), self.classes))
            if keep_models:
                tally.models[resample] = model
        return tally

    @config_context(enable_metadata_routing=False)
    def fit(self, counts: np.ndarray, seed: int) -> Any:
        """A model of the resample that holds each row `counts` times."""
        rows = np.flatnonzero(counts)
        sizes = np.bincount(self.codes[rows], minlength=len(self.classes))
        if np.count_nonzero(sizes) == 1:
            return Constant().fit(None, self.y[rows])
        model = self._clone(seed, self.classes[sizes == 0].tolist())
        if self._counts_as_weights(model):
            weights = counts[rows].astype(np.float64)
            more = {"groups": self.groups[rows]} if self.groups is not None and takes_groups(model) else {}
            model.fit(_safe_indexing(self.X, rows), self.y[rows], sample_weight=weights, **more)
        else:
            # Shuffled, for learners that go through the rows in order.
            rows = np.random.default_rng(seed).permutation(np.repeat(rows, counts[rows]))
            model.fit(_safe_indexing(self.X, rows), self.y[rows])
        return model

    def _clone(self, seed: int, absent: list[Any]) -> Any:
        if isinstance(self.estimator, BuiltIn):
            return clone(self.estimator).set_params(random_state=seed, n_jobs=1)
        return without_class_weights(seeded(self.estimator, seed), absent)

    def _counts_as_weights(self, model: Any) -> bool:
        """Weights spare a third of the rows, but differ from copies for settings that count rows."""
        # A built-in learner holds rows out, and copies of a row would land on both sides.
        if isinstance(model, BuiltIn):
            return True
        parts = [model, *(part for part in model.get_params().values() if isinstance(part, BaseEstimator))]
        return self.resampling.fast and all(has_fit_parameter(part, "sample_weight") for part in parts)
