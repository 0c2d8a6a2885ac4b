"""Savings as a scikit-learn metric, and as a scorer."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d

from leastcost.costs.names import class_name, class_positions, encode_labels, label_counts, sort_classes
from leastcost.costs.table import Costs
from leastcost.errors import DataError, LeastcostWarning, listed
from leastcost.estimators.base import costs_of, unconverted
from leastcost.metrics.evidence import Evidence
from leastcost.policy.decisions import savings


def savings_score(y_true: Any, decisions: Any, costs: Any, X: Any = None) -> float:
    """The share that the decisions save of what the best constant action costs on the same rows.

    Parameters
    ----------
    y_true, decisions : array-like
        Each row's true class, and its action.
    costs : Costs, or any table that it takes
    X : frame, optional
        The rows, if the costs read their columns.

    Returns
    -------
    float
        1 less the ratio of the two costs. NaN, with a warning, if the constant action costs nothing or gains.

    Examples
    --------
    >>> savings_score([0, 0, 0, 0, 1], [0, 0, 0, 1, 1], [[0, 9], [1, 0]])
    0.75
    """
    truth, decided = (column_or_1d(unconverted(each)) for each in (y_true, decisions))
    check_consistent_length(truth, decided, X)
    given, counts, chosen = Costs.of(costs), label_counts(truth), label_counts(decided)
    classes = given.classes or sort_classes(name for name in (*counts, *chosen) if name is not None)
    table = given.resolve(classes, [counts.get(name, 0) for name in classes])
    names = [class_name(action) for action in table.actions]
    if strangers := [name or "null" for name in chosen if name not in names]:
        raise DataError(
            f"The decisions hold {listed(strangers)}, but the actions are {listed(table.actions)}. "
            "Give each row one of those."
        )
    rows = Evidence(encode_labels(truth, classes), costs_of(table, X), *np.ones((2, len(truth))))
    ours, baseline = class_positions(decided, names), rows.baseline(table.actions)
    saved = savings(rows.cost(ours).sum(), rows.cost(baseline).sum())
    if saved is None:
        warnings.warn(
            "Savings are undefined: on these rows the best constant action costs nothing or gains. "
            "Give rows of each class, or compare by the estimator's `score`, which is in money.",
            LeastcostWarning,
            stacklevel=2,
        )
    return np.nan if saved is None else saved


@dataclass(frozen=True)
class SavingsScorer:
    costs: Costs

    def __call__(self, estimator: Any, X: Any, y_true: Any) -> float:
        return savings_score(y_true, estimator.predict(X), self.costs, X)


def make_savings_scorer(costs: Any) -> SavingsScorer:
    """`savings_score` for the `scoring` of a search or a cross-validation. Formulas read each fold's rows.

    Parameters
    ----------
    costs : Costs, or any table that it takes

    Returns
    -------
    callable
        It takes a fitted estimator, `X` and `y`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0]] * 4, [0, 0, 0, 1]
    >>> make_savings_scorer([[0, 6], [1, 0]])(DummyClassifier().fit(X, y), X, y)
    -1.0
    """
    return SavingsScorer(Costs.of(costs))
