"""The peers for actions that change the outcome. Each gives the chance of the second class, [row, action]."""

from collections.abc import Callable

import numpy as np
import xgboost as xgb
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

BOOSTER = {"n_estimators": 500, "max_depth": 4, "learning_rate": 0.1, "early_stopping_rounds": 20}


def boosted(
    X: np.ndarray, y: np.ndarray, kind: type = xgb.XGBClassifier
) -> Callable[[np.ndarray], np.ndarray]:
    X, held, y, truth = train_test_split(X, y, test_size=0.2, random_state=0)
    model = kind(**BOOSTER).fit(X, y, eval_set=[(held, truth)], verbose=False)
    return (lambda new: model.predict_proba(new)[:, 1]) if kind is xgb.XGBClassifier else model.predict


def regression() -> object:
    ranks = QuantileTransformer(n_quantiles=100, output_distribution="normal")
    options = {"Cs": np.logspace(-3, 0, 4), "cv": 3, "scoring": "neg_log_loss", "l1_ratios": (0,)}
    return make_pipeline(ranks, LogisticRegressionCV(**options))


def two_boosters(X: np.ndarray, taken: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.column_stack([boosted(X[taken == a], y[taken == a])(new) for a in np.unique(taken)])


def two_regressions(X: np.ndarray, taken: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    models = (regression().fit(X[taken == a], y[taken == a]) for a in np.unique(taken))
    return np.column_stack([model.predict_proba(new)[:, 1] for model in models])


def one_booster(X: np.ndarray, taken: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    model = boosted(np.column_stack([X, taken]), y)
    return np.column_stack([model(np.column_stack([new, np.full(len(new), a)])) for a in np.unique(taken)])


def response_model(X: np.ndarray, taken: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return boosted(X, y)(new)[:, None] * [y[taken == a].mean() / y.mean() for a in np.unique(taken)]


def doubly_robust_booster(X: np.ndarray, taken: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """For two actions."""
    chance = cross_val_predict(regression(), X, taken, cv=3, method="predict_proba")[:, 1].clip(0.02, 0.98)
    p = np.empty((len(X), 2))
    for seen, held in StratifiedKFold(3, shuffle=True, random_state=0).split(X, taken):
        p[held] = two_boosters(X[seen], taken[seen], y[seen], X[held])
    pseudo = p[:, 1] - p[:, 0] + np.where(taken, (y - p[:, 1]) / chance, (p[:, 0] - y) / (1 - chance))
    return boosted(X[taken == 0], y[taken == 0])(new)[:, None] + np.outer(
        boosted(X, pseudo, xgb.XGBRegressor)(new), [0, 1]
    )


PEERS = {
    each.__name__.replace("_", " "): each
    for each in (response_model, two_boosters, two_regressions, one_booster, doubly_robust_booster)
}
