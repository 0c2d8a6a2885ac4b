"""Fitting a plan's learner to a data set: as it is, with sample weights, or on new labels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastcost.config import LearnerClass, ScoreColumns
from leastcost.errors import ConfigError, DataError, LeastcostError, listed
from leastcost.learners.calibration import Calibrator
from leastcost.learners.cross_fitting import cross_fit, margin_scale
from leastcost.learners.dense import DenseEncoder
from leastcost.learners.feature_selection import FeatureView, select_columns
from leastcost.learners.folds import N_FOLDS, cross_predict, make_folds
from leastcost.learners.metacost.boosted import for_new_labels
from leastcost.learners.predictor import Predictor
from leastcost.learners.registry import make_learner
from leastcost.learners.small_classes import naming_small_classes
from leastcost.learners.trees.boosting import Boosting
from leastcost.learners.trees.target_statistics import FEW_CODES, ordered_statistics
from leastcost.learners.unknown_categories import StandIns
from leastcost.learners.uplift.learner import Uplift
from leastcost.learners.uplift.outcomes import Trials
from leastcost.learners.weighted_fit import fit_classifier
from leastcost.model import Model
from leastcost.policy.decisions import UNDECIDED, shift_priors
from leastcost.training.base_rate import newest_ratio
from leastcost.training.dataset import Dataset
from leastcost.training.directions import bounds, directions
from leastcost.training.plan import Plan
from leastcost.training.policy import decide
from leastcost.training.splits import blocked_folds

ROUGH = {"eta": 0.3, "max_bin": 32}


@dataclass(frozen=True)
class Prepared:
    """What a strategy gives the learner: sample `weights`, or action codes as new `labels`, or neither.

    `by_class` is what each row would have weighed in each class, where that is known, and
    `probabilities` are the estimate behind the labels. Either may have been made `from_costs`.
    """

    weights: np.ndarray | None = None
    by_class: np.ndarray | None = None
    labels: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    from_costs: bool = False
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trial:
    """Each row's action, from a model that was fitted without the row's fold. -1 if there was none."""

    out_of_fold: np.ndarray | None


@dataclass(frozen=True)
class Fit(Trial):
    """A model of all the rows. One with probabilities is cross-fitted, and so is its own trial."""

    model: Model
    prepared: Prepared


def fit(data: Dataset, plan: Plan, prepared: Prepared) -> Fit:
    with explain_fit_errors(data, plan):
        if plan.has_probabilities and data.taken is not None:
            predictor, p = _fit_uplift(data, plan)
            out_of_fold = decide(data, p)
        elif plan.has_probabilities:
            predictor, p = _fit_calibrated(data, plan, prepared)
            scored, out_of_fold = ~np.isnan(p).any(axis=1), np.full(len(data), UNDECIDED)
            out_of_fold[scored] = decide(data.take(scored), shift_priors(p[scored], data.prior_ratio))
        else:
            predictor, out_of_fold = _fit_once(data, plan, prepared.weights, prepared.labels), None
    predictor = replace(predictor, stand_ins=StandIns.fit(data.X, data.features.cardinalities))
    embeds_costs = prepared.from_costs and not plan.has_probabilities
    # A direction holds for every value, however absurd.
    features = data.features.unfenced(np.array(data.features.sources)[directions(data, plan) != 0])
    model = Model(features, predictor, data.table, plan.strategy, embeds_costs)
    return Fit(out_of_fold, model, prepared)


def cross_validate(
    data: Dataset, plan: Plan, prepare: Callable[[Dataset], Prepared], most_rows: int | None = None
) -> Trial:
    """Both steps, `prepare` and `fit`, are done anew inside each fold, on `most_rows` of its rows."""

    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        seen, unseen = data.thinned(train, most_rows or len(data), plan.seed), data.take(test)
        predictor = fit(seen, plan, prepare(seen)).model.predictor
        answer = predictor.probabilities if plan.has_probabilities else predictor.actions
        return answer(unseen.X, unseen.costs)

    predicted = cross_predict(_folds(data, plan), predict)
    return Trial(decide(data, predicted) if plan.has_probabilities else predicted)


def learner_for(
    data: Dataset, plan: Plan, weights: np.ndarray | None = None
) -> tuple[Any, FeatureView, np.ndarray]:
    """The unfitted learner, its view of the feature matrix, and the training rows in that view."""
    cardinalities, columns, periods = data.features.cardinalities, None, plan.recency.periods(data.time)
    if plan.select:
        columns = select_columns(plan.select, data.X, data.y, weights, cardinalities, plan.seed)
        cardinalities = tuple(cardinalities[column] for column in columns)
    X, statistics = FeatureView(columns).transform(data.X), None
    if plan.recency.ordered and data.time is not None and max(cardinalities) > FEW_CODES:
        statistics, X = ordered_statistics(X, data.y, cardinalities, data.time, data.maturity)
        cardinalities = (
            *(each * (each <= FEW_CODES) for each in cardinalities),
            *[0] * len(statistics.origins),
        )
    dense = DenseEncoder.fit(X, cardinalities) if isinstance(plan.learner, LearnerClass) else None
    view = FeatureView(columns, dense, trend=periods is not None, statistics=statistics)
    # A score is calibrated by a blend that may not reorder it.
    kind = "blend" if isinstance(plan.learner, ScoreColumns) else plan.learner
    learner = make_learner(kind, cardinalities + (0,) * view.trend, plan.seed, plan.n_jobs)
    if (signs := directions(data, plan)).any():
        learner.monotone = tuple((signs if columns is None else signs[columns]).tolist())
        view = replace(view, bounds=bounds(data.X, signs))
    if isinstance(learner, Boosting):
        learner.all_folds, learner.thinned = plan.compared, plan.stands_in
        learner.params = ROUGH if plan.rough else None
    return learner, view, view.finish(X, periods)


@contextmanager
def explain_fit_errors(data: Dataset, plan: Plan) -> Iterator[None]:
    """When a user's own class refuses to fit, a small class or the config is at fault."""
    try:
        with naming_small_classes(plan.learner_name, data.table.classes, data.counts):
            yield
    except (ValueError, TypeError) as error:
        if not isinstance(plan.learner, LearnerClass) or isinstance(error, LeastcostError):
            raise
        raise ConfigError(
            f"{plan.learner_name} cannot be fitted: {str(error).strip()[:400]} "
            "Change `learner.params`, or choose another learner."
        ) from None


def _fit_once(
    data: Dataset, plan: Plan, weights: np.ndarray | None, labels: np.ndarray | None = None
) -> Predictor:
    if weights is None and labels is None and data.resampled and not plan.has_probabilities:
        weights = data.sample_weight / data.sample_weight.mean()
    weights = _times(weights, _relevance(data, plan))
    learner, view, X = learner_for(data, plan, weights)
    if labels is not None:
        learner = for_new_labels(learner, plan.resampling)
    y = data.y if labels is None else labels
    classifier, route = fit_classifier(learner, X, y, weights, plan.seed, data.groups)
    scale = margin_scale(classifier, X)
    if labels is None:
        return Predictor(view, classifier, "class", len(data.classes), route, margin_scale=scale)
    return Predictor(view, classifier, "action", len(data.table.actions), route, margin_scale=scale)


def _fit_calibrated(data: Dataset, plan: Plan, prepared: Prepared) -> tuple[Predictor, np.ndarray]:
    """The predictor, and the rows' out-of-fold probabilities at the priors of training."""
    weights, by_class = prepared.weights, prepared.by_class
    folds, recent = _folds(data, plan), _relevance(data, plan)
    if plan.select:
        # Columns that were chosen on all rows would know the labels of every fold.
        def scores(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            part = _fit_once(data.take(train), plan, None if weights is None else weights[train])
            return part.scores(data.X[test], plan.recency.periods(data.take(test).time))

        predictor = _fit_once(data, plan, weights)
        calibrator: Calibrator | None
        calibrator, p = Calibrator.fit(cross_predict(folds, scores), data.y, by_class, recent)
    else:
        learner, view, X = learner_for(data, plan)
        classifier, route, calibrator, p, scale = cross_fit(
            learner, X, data.y, data.classes, folds, _times(weights, recent), by_class, plan.seed, recent
        )
        predictor = Predictor(view, classifier, "class", len(data.classes), route, margin_scale=scale)
    by_row = by_class is not None and len(by_class) > 1
    predictor = replace(predictor, class_weights=None if by_row else by_class, cost_weighted=by_row)
    prior_ratio = data.prior_ratio if data.resampled else None
    if plan.recency.base_rate and data.time is not None:
        prior_ratio = _times(prior_ratio, newest_ratio(data, p))
    return replace(predictor, gives="probabilities", calibrator=calibrator, prior_ratio=prior_ratio), p


def _fit_uplift(data: Dataset, plan: Plan) -> tuple[Predictor, np.ndarray]:
    """The predictor, and the rows' probabilities out of fold."""
    taken, actions = np.asarray(data.taken), data.table.actions
    if absent := [name for code, name in enumerate(actions) if np.sum(taken == code) < N_FOLDS]:
        raise DataError(
            f"Fewer than {N_FOLDS} of the rows to learn from got {listed(absent)}, so its effect is unknown. "
            "If only the newest rows did, lower `holdout`. Else try it on some rows, or take it out of "
            "`costs`."
        )
    like, view, X = learner_for(data, plan)
    weights = data.sample_weight * (1 if (recent := _relevance(data, plan)) is None else recent)
    folds = make_folds(data.y * len(actions) + taken, data.groups, seed=plan.seed)
    rows = Trials(
        X,
        data.y,
        weights / weights.mean(),
        folds,
        taken,
        np.asarray(data.chance),
        len(actions),
        len(data.classes),
    )
    learner, p = Uplift(like.cardinalities, plan.seed, plan.n_jobs, str(plan.learner)).fit_trials(rows)
    return Predictor(view, learner, "probabilities", len(data.classes)), p


def _folds(data: Dataset, plan: Plan) -> np.ndarray:
    folds = blocked_folds(data) if plan.recency.blocked else None
    return make_folds(data.y, data.groups, seed=plan.seed) if folds is None else folds


def _relevance(data: Dataset, plan: Plan) -> np.ndarray | None:
    """How much each row tells of tomorrow's rows. Unlike a strategy's weights, this is never undone."""
    return _times(plan.recency.weights(data.time), data.explored_weight)


def _times(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return first if second is None else second if first is None else first * second
