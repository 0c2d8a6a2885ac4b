"""What a version's holdout looked like, and the same measure of a batch. Both are stored as JSON."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from leastcost.columns.values import Frame
from leastcost.metrics.additive import Additive
from leastcost.metrics.hidden import UNLABELLED
from leastcost.metrics.means import Mean, effective_rows
from leastcost.policy import decisions
from leastcost.reference.bins import Histogram, describe, values_of
from leastcost.reference.sample import HoldoutSample

if TYPE_CHECKING:
    from leastcost.model import Model

REFERENCE = "reference.json"
MOST_REFIT_ROWS = 10_000
# The labelled rows of a holdout speak for all of it if they are at least this share.
REPRESENTATIVE = 0.99

# Live rows lie further from the holdout than the periods of training lay from each other.
ORDINARY = 3

Paired = dict[int, tuple[Histogram, np.ndarray]]


class Profile(Additive, frozen=True):
    """A batch's rows in each bin of each feature, and the sum of their values."""

    rows: int = 0
    counts: list[list[int]] = []
    sums: list[list[float]] = []


class ClassShare(BaseModel, frozen=True):
    """A class's true share, and how to estimate it without labels.

    The model's outputs are its probabilities, or its action as a one-hot row if it has none.
    `outputs @ reading` averages 1 over rows of this class and 0 over rows of any other, so its mean over a
    batch estimates the share, whether the model is calibrated or not.
    Both `reading` and `estimate` are None where the outputs cannot tell this class from the others, or
    the labelled rows are not representative. `true` is of the labelled rows.
    """

    true: Mean
    reading: list[float] | None
    estimate: Mean | None


class Refit(BaseModel, frozen=True):
    """What the stored model makes of the holdout. It has learned from those rows, and under drift differs."""

    actions: dict[str, float]
    expected_cost: float | None
    estimates: dict[str, float]

    @classmethod
    def of(
        cls, model: "Model", X: np.ndarray, costs: np.ndarray, weights: np.ndarray, shares: list[ClassShare]
    ) -> Self:
        rows = np.random.default_rng(0).permutation(len(X))[:MOST_REFIT_ROWS]
        X, weights = X[rows], weights[rows] / weights[rows].sum()
        costs = costs if len(costs) == 1 else costs[rows]
        p, risks, by_row = answers(model, X, costs)
        taken = by_row.T @ weights
        outputs = taken if p is None else weights @ p
        by_class = zip(model.classes, shares, strict=True)
        return cls(
            actions=dict(zip(model.costs.actions, taken, strict=True)),
            expected_cost=None if risks is None else weights @ risks.min(axis=1),
            estimates={name: outputs @ share.reading for name, share in by_class if share.reading},
        )


class Reference(BaseModel, frozen=True):
    """A version's reference.json. `classes` and `actions` are in the model's order.

    `labelled` is the share of the rows that had a label. Without a `sample`, no drift is tried on the model.
    `movement` has the widest gaps between the training data's own periods, by measure and subject.
    If the model's probabilities are `by_action`, its decisions move the class shares.
    """

    rows: float
    costs: dict[str, Any]
    features: list[Histogram]
    classes: dict[str, ClassShare]
    actions: dict[str, Mean]
    expected_cost: Mean | None
    realised_cost: Mean
    labelled: float
    sample: HoldoutSample | None
    refit: Refit
    movement: dict[str, float] = {}
    by_action: bool = False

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
        """Describe the holdout, with `weights` that restore the true class shares. Rows may be UNLABELLED.

        `model` is the one that is stored, since batches are binned by its categories. `probabilities`
        and `actions` come from a model that did not see the rows, so from before any refit.
        """
        weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=np.float64)
        features, matrix, bins = describe(model.features, frame, weights, learned_from=y != UNLABELLED)
        risks = None if probabilities is None else decisions.risks(probabilities, costs)
        if risks is not None:
            # Free of any capacity, which may be another by the time a batch is scored.
            actions = decisions.least(risks)
        sample, kept = HoldoutSample.draw(matrix, bins, costs, weights, actions), actions >= 0
        y, weights, actions = y[kept], weights[kept], actions[kept]
        costs = costs if len(costs) == 1 else costs[kept]
        taken = np.eye(len(model.costs.actions))[actions]
        outputs = taken if probabilities is None else decisions.under(probabilities[kept], actions)
        known = weights * (y != UNLABELLED)
        labelled = known.sum() / weights.sum()
        shares = _class_shares(
            outputs, y, weights, len(model.classes), labelled >= REPRESENTATIVE and not model.by_action
        )
        return cls(
            rows=effective_rows(weights),
            costs=model.costs.dump(),
            features=features,
            classes=dict(zip(model.classes, shares, strict=True)),
            actions={name: Mean.of(taken[:, code], weights) for code, name in enumerate(model.costs.actions)},
            expected_cost=None if risks is None else Mean.of(risks[kept].min(axis=1), weights),
            realised_cost=Mean.of(decisions.realised(actions, y, costs), known),
            labelled=labelled,
            sample=sample,
            by_action=model.by_action,
            refit=Refit.of(model, matrix[kept], costs, weights, shares),
        )

    @property
    def has_probabilities(self) -> bool:
        return self.expected_cost is not None

    @property
    def representative(self) -> bool:
        """Whether the class shares and the realised cost are those of all rows."""
        return self.labelled >= REPRESENTATIVE and not self.by_action

    def anchored(self) -> Self:
        """With readings by which the stored model, whose base rate is newer, finds the holdout's shares."""
        classes, estimates = dict(self.classes), dict(self.refit.estimates)
        for name, share in self.classes.items():
            if share.reading and share.estimate:
                gap, estimates[name] = share.estimate.value - estimates[name], share.estimate.value
                classes[name] = share.model_copy(update={"reading": [each + gap for each in share.reading]})
        refit = self.refit.model_copy(update={"estimates": estimates})
        return self.model_copy(update={"classes": classes, "refit": refit})

    def is_ordinary(self, measure: str, subject: str, gap: float, widest: float = 1) -> bool:
        """Whether a gap is of the size that training met. One nearer to the `widest` possible never is."""
        usual = self.movement.get(f"{measure} {subject}", 0)
        return abs(gap) < min(ORDINARY * usual, (usual + widest) / 2)

    def profile(self, model: "Model", rows: Frame) -> Profile:
        """Bin some rows of a batch. Probabilities and actions need no profile: the decisions hold them."""
        columns, counts, sums = values_of(model.features, rows, model.features.transform(rows)), [], []
        for histogram, values in zip(self.features, columns, strict=True):
            bins = histogram.bins(values)
            counts.append(histogram.count(bins).tolist())
            sums.append(histogram.count(bins, np.nan_to_num(values)).tolist())
        return Profile(rows=len(rows), counts=counts, sums=sums)

    def beside(self, profile: Profile, unseen: Mapping[str, float]) -> Paired:
        """Each histogram with a batch's shares of the same bins, by its place in `features`.

        `unseen` is the batch's share of new categories in each column, for bins that cannot tell them.
        """
        shares = (np.array(counts) / profile.rows for counts in profile.counts)
        return dict(enumerate(zip(self.features, shares, strict=True)))


def answers(
    model: "Model", X: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray | None, np.ndarray]:
    """The probabilities and risks, if the model has any, and each row's action as a one-hot row."""
    p = model.predictor.probabilities(X, costs) if model.has_probabilities else None
    risks = None if p is None else decisions.risks(p, costs)
    actions = model.predictor.actions(X, costs) if risks is None else decisions.least(risks)
    return (
        None if p is None else decisions.under(p, actions),
        risks,
        np.eye(len(model.costs.actions))[actions],
    )


def _class_shares(
    outputs: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int, representative: bool
) -> list[ClassShare]:
    """Invert the mean output of each class, as black-box shift estimation does."""
    typical = np.zeros((classes, outputs.shape[1]))
    for code in np.unique(y[y != UNLABELLED]):
        typical[code] = np.average(outputs[y == code], axis=0, weights=weights[y == code])
    readings = np.linalg.pinv(typical, rcond=1e-6)
    told_apart = np.isclose(np.diag(typical @ readings), 1) & representative
    return [
        ClassShare(
            true=Mean.of((y == code).astype(float), weights * (y != UNLABELLED)),
            reading=reading.tolist() if told_apart[code] else None,
            estimate=Mean.of(outputs @ reading, weights) if told_apart[code] else None,
        )
        for code, reading in enumerate(readings.T)
    ]
