"""What a version's holdout looked like, and the same measure of a batch. Both are stored as JSON."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from leastcost.costs import decisions
from leastcost.reference.means import Mean, effective_rows

if TYPE_CHECKING:
    from leastcost.model import Model

REFERENCE = "reference.json"
DECILES = np.arange(1, 10) / 10
CATEGORIES_APART = 20


class Profile(BaseModel, frozen=True):
    """A batch's rows in each bin of each feature. Profiles add up, and `Profile()` is the empty one."""

    rows: int = 0
    counts: list[list[int]] = []

    def __add__(self, other: "Profile") -> "Profile":
        if not (self.rows and other.rows):
            return self if self.rows else other
        counts = [
            np.add(ours, theirs).tolist() for ours, theirs in zip(self.counts, other.counts, strict=True)
        ]
        return Profile(rows=self.rows + other.rows, counts=counts)


class Feature(BaseModel, frozen=True):
    """One column of the feature matrix. A bin includes its upper edge, and the last bin holds the nulls."""

    name: str
    column: str
    edges: list[float]
    shares: list[float]


class ClassShare(BaseModel, frozen=True):
    """A class's true share, and how to estimate it without labels.

    The model's outputs are its probabilities, or its action as a one-hot row if it has none.
    `outputs @ reading` averages 1 over rows of this class and 0 over rows of any other, so its mean over a
    batch estimates the share, whether the model is calibrated or not.
    Both `reading` and `estimate` are None where the outputs cannot tell this class from the others.
    """

    true: Mean
    reading: list[float] | None
    estimate: Mean | None


class Reference(BaseModel, frozen=True):
    """A version's reference.json. `classes` and `actions` are in the model's order."""

    rows: float
    costs: dict[str, Any]
    features: list[Feature]
    classes: dict[str, ClassShare]
    actions: dict[str, Mean]
    expected_cost: Mean | None
    realised_cost: Mean

    @classmethod
    def build(
        cls,
        model: "Model",
        frame: pd.DataFrame,
        y: np.ndarray,
        weights: np.ndarray | None,
        probabilities: np.ndarray | None,
        actions: np.ndarray,
        costs: np.ndarray,
    ) -> Self:
        """Describe the holdout, with `weights` that restore the true class shares.

        `model` is the one that is stored, since batches are binned by its category codes. `probabilities`
        and `actions` come from a model that did not see the rows, so from before any refit.
        """
        weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=np.float64)
        features = _describe_features(model, frame, weights)
        risks = None if probabilities is None else decisions.risks(probabilities, costs)
        if risks is not None:
            # Free of any capacity, which may be another by the time a batch is scored.
            actions = decisions.least(risks)
        kept = actions >= 0
        y, weights, actions = y[kept], weights[kept], actions[kept]
        costs = costs if len(costs) == 1 else costs[kept]
        taken = np.eye(len(model.costs.actions))[actions]
        outputs = taken if probabilities is None else probabilities[kept]
        return cls(
            rows=effective_rows(weights),
            costs=model.costs.dump(),
            features=features,
            classes=dict(
                zip(model.classes, _class_shares(outputs, y, weights, len(model.classes)), strict=True)
            ),
            actions={name: Mean.of(taken[:, code], weights) for code, name in enumerate(model.costs.actions)},
            expected_cost=None if risks is None else Mean.of(risks[kept].min(axis=1), weights),
            realised_cost=Mean.of(decisions.realised(actions, y, costs), weights),
        )

    @property
    def has_probabilities(self) -> bool:
        return self.expected_cost is not None

    def profile(self, model: "Model", table: pa.Table | pd.DataFrame) -> Profile:
        """Bin some rows of a batch. Probabilities and actions need no profile: the decisions hold them."""
        matrix = model.features.transform(table)
        counts = [_count(matrix[:, j], feature.edges).tolist() for j, feature in enumerate(self.features)]
        return Profile(rows=len(matrix), counts=counts)


def _describe_features(model: "Model", frame: pd.DataFrame, weights: np.ndarray) -> list[Feature]:
    features = model.features
    matrix = features.transform(frame)
    described = []
    for j, (name, column) in enumerate(zip(features.names, features.sources, strict=True)):
        values = matrix[:, j]
        if features.kinds[column] == "date":
            # Every part of a date moves as time passes, so only its nulls are watched.
            edges = []
        elif features.cardinalities[j]:
            edges = np.arange(min(features.cardinalities[j] - 1, CATEGORIES_APART), dtype=float).tolist()
        else:
            edges = _deciles(values, weights)
        shares = _count(values, edges, weights) / weights.sum()
        described.append(Feature(name=name, column=column, edges=edges, shares=shares.tolist()))
    return described


def _deciles(values: np.ndarray, weights: np.ndarray) -> list[float]:
    known = ~np.isnan(values)
    if not weights[known].any():
        return []
    edges = np.quantile(values[known], DECILES, weights=weights[known], method="inverted_cdf")
    edges, repeats = np.unique(edges, return_counts=True)
    # A frequent value gets a bin to itself, or a move from it to anything just below would not show.
    below = np.nextafter(edges[repeats > 1], np.finfo(edges.dtype).min)
    return np.union1d(edges, below).tolist()


def _count(values: np.ndarray, edges: list[float], weights: np.ndarray | None = None) -> np.ndarray:
    bins = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
    return np.bincount(bins, weights, minlength=len(edges) + 2)


def _class_shares(outputs: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int) -> list[ClassShare]:
    """Invert the mean output of each class, as black-box shift estimation does."""
    typical = np.zeros((classes, outputs.shape[1]))
    for code in np.unique(y):
        typical[code] = np.average(outputs[y == code], axis=0, weights=weights[y == code])
    readings = np.linalg.pinv(typical, rcond=1e-6)
    told_apart = np.isclose(np.diag(typical @ readings), 1)
    return [
        ClassShare(
            true=Mean.of((y == code).astype(float), weights),
            reading=reading.tolist() if told_apart[code] else None,
            estimate=Mean.of(outputs @ reading, weights) if told_apart[code] else None,
        )
        for code, reading in enumerate(readings.T)
    ]
