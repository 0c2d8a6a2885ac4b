"""Models of the outcome under each action: one with the action as a column, or one for each action."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastcost.learners.base import BuiltIn, aligned, probabilities
from leastcost.learners.blend.learner import Blend
from leastcost.serialization import Serializable


@dataclass(frozen=True)
class Trials:
    """Rows with the action that was `taken`, and its `propensity`: 0 unless every action had a chance."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    taken: np.ndarray
    propensity: np.ndarray
    n_actions: int
    n_classes: int


@dataclass(frozen=True)
class OutcomeModel(Serializable):
    """A single blend is an S-learner, and a blend for each action a T-learner."""

    blends: list[Blend]
    n_actions: int
    n_classes: int
    STORED_NAMES = ("blends", "actions", "classes")

    @classmethod
    def shared(cls, rows: Trials, like: BuiltIn, members: Collection[str]) -> tuple[Self, np.ndarray]:
        """Also the rows' probabilities [row, action, class], out of fold."""
        blend = Blend((*like.cardinalities, *[0] * rows.n_actions), like.random_state, like.n_jobs)
        model = cls([blend], rows.n_actions, rows.n_classes)
        answer = blend.cross_fit(
            model._with(rows.X, rows.taken), rows.y, rows.weights, rows.folds, only=members
        )
        found = [answer(model._with(rows.X, action), slice(None)) for action in range(rows.n_actions)]
        return model, np.stack([aligned(p, blend, np.arange(rows.n_classes)) for p in found], axis=1)

    @classmethod
    def apart(cls, rows: Trials, like: BuiltIn, members: Collection[str]) -> tuple[Self, np.ndarray]:
        blends, found = [], []
        for action in range(rows.n_actions):
            own = np.flatnonzero(rows.taken == action)
            blends.append(blend := Blend(like.cardinalities, like.random_state, like.n_jobs))
            answer = blend.cross_fit(
                rows.X[own], rows.y[own], rows.weights[own], rows.folds[own], only=members
            )
            # Each row is answered as one of this action's rows in its own fold is, if there is one.
            peer = np.zeros(rows.folds.max() + 1, np.intp)
            peer[rows.folds[own]] = np.arange(len(own))
            peers = peer[rows.folds]
            peers[own] = np.arange(len(own))
            found.append(aligned(answer(rows.X, peers), blend, np.arange(rows.n_classes)))
        return cls(blends, rows.n_actions, rows.n_classes), np.stack(found, axis=1)

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        if len(self.blends) > 1:
            inputs = [(blend, X) for blend in self.blends]
        else:
            inputs = [(self.blends[0], self._with(X, action)) for action in range(self.n_actions)]
        return np.stack([probabilities(*each, np.arange(self.n_classes)) for each in inputs], axis=1)

    def _with(self, X: np.ndarray, actions: np.ndarray | int) -> np.ndarray:
        return np.hstack([X, np.eye(self.n_actions, dtype=X.dtype)[np.broadcast_to(actions, len(X))]])
