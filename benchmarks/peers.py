"""The peers of the savings benchmark, each at its library's defaults. This runs without leastcost.

    python benchmarks/peers.py "logistic + minimum cost" "empulse CSBoost" --tasks german_credit

empulse and AutoGluon need an environment of their own: see docs/benchmarks/savings.md.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from suite import LARGE, Decider, Method, Results, Task, tasks

# From features, class codes and costs [row, action, class], to what gives action codes for new ones.
Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]
Peer = Callable[[np.ndarray, np.ndarray, np.ndarray], Rule]

boosting = partial(HistGradientBoostingClassifier, random_state=0)


def preparation(task: Task, train: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    """Median-imputed, standardised and one-hot features."""
    features = task.features(train)
    numbers = list(features.select_dtypes(["number", "bool"]))
    texts = [name for name in features if name not in numbers]
    steps = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
            ("texts", OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts),
        ]
    )
    types = dict.fromkeys(numbers, float) | dict.fromkeys(texts, str)
    steps.fit(features.astype(types))
    return lambda rows: steps.transform(task.features(rows).astype(types))


def prepared(peer: Peer) -> Method:
    def method(task: Task, train: pd.DataFrame) -> Decider:
        prepare = preparation(task, train)
        rule = peer(prepare(train), task.codes(train), task.costs(train))
        return lambda rows: task.classes[rule(prepare(rows), task.costs(rows))]

    return method


def cheapest(shares: np.ndarray, costs: np.ndarray) -> np.ndarray:
    return np.einsum("rac,rc->ra", costs, shares).argmin(axis=1)


def own_answer(model: Any) -> Rule:
    return lambda X, costs: model.predict(X).astype(int)


def minimum_cost(model: Any, X: np.ndarray, y: np.ndarray, costs: np.ndarray) -> Rule:
    model.fit(X, y)
    return lambda X, costs: cheapest(model.predict_proba(X), costs)


def cost_weighted(X: np.ndarray, y: np.ndarray, costs: np.ndarray) -> Rule:
    true = costs[np.arange(len(y)), :, y]
    weights = (true - true.min(axis=1, keepdims=True)).sum(axis=1)
    return own_answer(boosting().fit(X, y, sample_weight=weights / weights.mean()))


def tuned_threshold(X: np.ndarray, y: np.ndarray, costs: np.ndarray) -> Rule:
    table = costs.mean(axis=0)
    scorer = make_scorer(lambda true, action: -table[action, true].sum())
    return own_answer(TunedThresholdClassifierCV(boosting(), scoring=scorer, random_state=0).fit(X, y))


def outcomes(costs: np.ndarray) -> dict[str, np.ndarray]:
    cells = {"tn_cost": (0, 0), "fn_cost": (0, 1), "fp_cost": (1, 0), "tp_cost": (1, 1)}
    return {name: costs[:, action, true].copy() for name, (action, true) in cells.items()}


def empulse_model(name: str, X: np.ndarray, y: np.ndarray, costs: np.ndarray) -> Rule:
    from empulse import models

    return own_answer(getattr(models, name)().fit(X, y, **outcomes(costs)))


def empulse_threshold(X: np.ndarray, y: np.ndarray, costs: np.ndarray) -> Rule:
    from empulse.models import CSThresholdClassifier

    model = CSThresholdClassifier(boosting(), random_state=0).fit(X, y, **outcomes(costs))
    return lambda X, costs: model.predict(X, **outcomes(costs)).astype(int)


def autogluon(task: Task, train: pd.DataFrame) -> Decider:
    from autogluon.tabular import TabularPredictor

    folder = tempfile.TemporaryDirectory()
    model = TabularPredictor("_class", eval_metric="log_loss", path=folder.name, verbosity=0).fit(
        task.features(train).assign(_class=task.codes(train)),
        hyperparameters={kind: {} for kind in ["GBM", "CAT", "XGB", "RF", "XT", "LR"]},
        num_bag_folds=5,
        num_cpus=1,
        time_limit=120 if task.spec["rows"] > LARGE else 40,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )

    def decide(rows: pd.DataFrame) -> np.ndarray:
        with folder:
            shares = model.predict_proba(task.features(rows)).sort_index(axis=1).to_numpy()
        return task.classes[cheapest(shares, task.costs(rows))]

    return decide


SCIKIT_LEARN: dict[str, Peer] = {
    "cost-blind boosting": lambda X, y, _: own_answer(boosting().fit(X, y)),
    "balanced boosting": lambda X, y, _: own_answer(boosting(class_weight="balanced").fit(X, y)),
    "cost-weighted boosting": cost_weighted,
    "logistic + minimum cost": partial(minimum_cost, LogisticRegression(max_iter=1000)),
    "calibrated boosting + minimum cost": partial(minimum_cost, CalibratedClassifierCV(boosting())),
    "forest + minimum cost": partial(minimum_cost, RandomForestClassifier(random_state=0)),
}
TWO_CLASSES_ONLY: dict[str, Peer] = {
    "sklearn TunedThreshold": tuned_threshold,
    "empulse CSBoost": partial(empulse_model, "CSBoostClassifier"),
    "empulse CSForest": partial(empulse_model, "CSForestClassifier"),
    "empulse CSThreshold": empulse_threshold,
}
PEERS = {name: prepared(peer) for name, peer in (SCIKIT_LEARN | TWO_CLASSES_ONLY).items()}
PEERS["AutoGluon + minimum cost"] = autogluon


def run(methods: dict[str, Method], default: list[str], description: str | None) -> None:
    """Runs the methods, tasks and seeds that the command line names."""
    suite = tasks("suite") | tasks("categories")
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("methods", nargs="*", default=default, help="\n".join(methods))
    parser.add_argument("--tasks", nargs="+", default=list(suite), choices=suite, metavar="TASK")
    parser.add_argument("--seeds", type=int, help="only the first so many splits")
    parser.add_argument("--again", action="store_true", help="repeat the fits that have a result")
    asked = parser.parse_args()
    if unknown := set(asked.methods) - set(methods):
        parser.error(f"unknown methods {sorted(unknown)}; --help lists the known ones")
    for task in map(suite.get, asked.tasks):
        able = [name for name in asked.methods if len(task.classes) == 2 or name not in TWO_CLASSES_ONLY]
        # The peers' one-hot codes are dense, which thousands of categories would not fit.
        able = [name for name in able if task.folder == "suite" or name not in PEERS]
        chosen = {name: methods[name] for name in able}
        Results("suite").run(chosen, task, task.seeds[: asked.seeds], asked.again)


if __name__ == "__main__":
    run(PEERS, list(SCIKIT_LEARN), __doc__)
