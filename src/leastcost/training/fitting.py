"""Fitting a plan's learner to rows: as they are, with weights, or on new labels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastcost.costs.decisions import shift_priors
from leastcost.errors import ConfigError, LeastcostError
from leastcost.learners.builtin.dense import Dense
from leastcost.learners.calibrated import cross_fit
from leastcost.learners.feature_selection import View, select_columns
from leastcost.learners.predictor import Predictor
from leastcost.learners.registry import make_learner
from leastcost.learners.small_classes import naming_small_classes
from leastcost.learners.weighted_fit import fit_classifier
from leastcost.model import Model
from leastcost.training.plan import Plan
from leastcost.training.rows import Rows


@dataclass(frozen=True)
class Guidance:
    """What a strategy gives the learner: row `weights`, or action codes as new `labels`.

    `by_class` is what each row would have weighed in each class, where that is known.
    """

    weights: np.ndarray | None = None
    by_class: np.ndarray | None = None
    labels: np.ndarray | None = None


@dataclass(frozen=True)
class Fit:
    """`held_out` is the rows' own out-of-fold probabilities, for a predictor that has any."""

    predictor: Predictor
    held_out: np.ndarray | None = None


def learner_for(rows: Rows, plan: Plan, weights: np.ndarray | None = None) -> tuple[Any, View]:
    """The unfitted learner, and its view of the feature matrix."""
    cardinalities, columns = tuple(rows.features.cardinalities), None
    if plan.select:
        columns = select_columns(plan.select, rows.X, rows.y, weights, cardinalities, plan.seed)
        cardinalities = tuple(cardinalities[column] for column in columns)
    dense = (
        None if isinstance(plan.learner, str) else Dense.fit(View(columns).transform(rows.X), cardinalities)
    )
    return make_learner(plan.learner, cardinalities, plan.seed, plan.n_jobs), View(columns, dense)


def fit(rows: Rows, plan: Plan, guidance: Guidance) -> Fit:
    with explain_fit_errors(rows, plan):
        return (_fit_probabilities if plan.has_probabilities else _fit_answers)(rows, plan, guidance)


def answer_by_fold(rows: Rows, plan: Plan, guide: Callable[[Rows], Guidance]) -> np.ndarray:
    """Each row's action, from a predictor that was guided and fitted without the row's fold."""
    folds, actions = rows.folds(plan.seed), np.empty(len(rows), dtype=np.intp)
    for fold in np.unique(folds):
        kept, held = rows.take(folds != fold), rows.take(folds == fold)
        actions[folds == fold] = fit(kept, plan, guide(kept)).predictor.actions(held.X, held.costs)
    return actions


@contextmanager
def explain_fit_errors(rows: Rows, plan: Plan) -> Iterator[None]:
    """When a user's own class refuses to fit, a small class or the config is at fault."""
    try:
        with naming_small_classes(plan.learner_name, rows.table.classes, rows.counts):
            yield
    except (ValueError, TypeError) as error:
        if isinstance(plan.learner, str) or isinstance(error, LeastcostError):
            raise
        raise ConfigError(
            f"{plan.learner_name} cannot be fitted: {str(error).strip()[:400]} "
            "Change `learner.params`, or choose another learner."
        ) from None


def as_model(rows: Rows, plan: Plan, predictor: Predictor) -> Model:
    return Model(rows.features, predictor, rows.table, plan.strategy, plan.embeds_costs)


def _fit_probabilities(rows: Rows, plan: Plan, guidance: Guidance) -> Fit:
    weights, by_class = guidance.weights, guidance.by_class
    learner, view = learner_for(rows, plan, weights)
    X, folds = view.transform(rows.X), rows.folds(plan.seed)
    crossed = cross_fit(learner, X, rows.y, rows.classes, folds, weights, by_class, plan.seed)
    by_row = by_class is not None and len(by_class) > 1
    predictor = Predictor(
        view,
        crossed.classifier,
        "probabilities",
        len(rows.classes),
        crossed.route,
        crossed.calibrator,
        class_weights=None if by_row else by_class,
        cost_weighted=by_row,
        ratio=rows.ratio if rows.resampled else None,
    )
    return Fit(predictor, shift_priors(crossed.out_of_fold, rows.ratio))


def _fit_answers(rows: Rows, plan: Plan, guidance: Guidance) -> Fit:
    weights = guidance.weights
    if weights is None and guidance.labels is None and rows.resampled:
        weights = rows.worth / rows.worth.mean()
    learner, view = learner_for(rows, plan, weights)
    y = rows.y if guidance.labels is None else guidance.labels
    classifier, route = fit_classifier(learner, view.transform(rows.X), y, weights, plan.seed)
    if guidance.labels is None:
        return Fit(Predictor(view, classifier, "class", len(rows.classes), route))
    return Fit(Predictor(view, classifier, "action", len(rows.table.actions), route))
