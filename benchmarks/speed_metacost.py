"""MetaCost with 50 resamples, from the rows to the final model, beside scikit-learn's bagging."""

import os
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import psutil
from joblib import Parallel, delayed
from measuring import Measured, apart, timed
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from suite import DATA, tasks
from threadpoolctl import threadpool_limits

from leastcost import MetaCostClassifier
from leastcost.learners.metacost.draws import Resampling
from leastcost.learners.trees.boosting import Boosting

RESAMPLES, CORES = 50, 2
SOLVERS = ("lbfgs", "newton-cg", "newton-cholesky", "liblinear")
TIMED_MODELS, TIMED_ROWS = 5, 1000


@dataclass(frozen=True)
class Problem:
    """A task's first split, standardised and one-hot, under its mean costs."""

    X: np.ndarray
    y: np.ndarray
    costs: np.ndarray
    test: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(cls, name: str) -> "Problem":
        task = tasks("suite")[name]
        train, test = task.split(0)
        X = scale(pd.get_dummies(task.features(pd.concat([train, test]))).to_numpy(float))
        X, costs = np.ascontiguousarray(X), task.costs(train).mean(axis=0)
        return cls(X[: len(train)], task.codes(train), costs, X[len(train) :], task.codes(test))

    @classmethod
    def of_sales(cls) -> "Problem":
        """All of sales_fraud, with a column for each of its 40 commonest sellers and products."""
        frame = pd.read_parquet(DATA / "extra" / "sales_fraud.parquet")
        common = [
            frame[name].where(frame[name].isin(frame[name].value_counts().index[:40]))
            for name in ("ID", "Prod")
        ]
        X = pd.concat([np.log(frame[["Quant", "Val"]].fillna(1)), *map(pd.get_dummies, common)], axis=1)
        X, y = np.ascontiguousarray(scale(X.to_numpy(float))), (frame["Insp"] == "fraud").to_numpy(int)
        return cls(X, y, np.array([[0, 100], [1, 0]]), X[:0], y[:0])

    def labels(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities @ self.costs.T).argmin(axis=1)

    def savings(self, model: Any) -> float:
        paid = self.costs[model.predict(self.test), self.truth].sum()
        return float(1 - paid / self.costs[:, self.truth].sum(axis=1).min())


def start_workers() -> None:
    """Neither side is charged for starting joblib's processes and loading libraries in them."""
    Parallel(CORES)(delayed(clone)(MetaCostClassifier(BaggingClassifier())) for _ in range(4 * CORES))


def ours(problem: Problem, estimator: Any, cores: int = CORES, resamples: int = RESAMPLES, seed: int = 0):
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    # Affinity is a thread's own, and BLAS has started its threads by now.
    for thread in psutil.Process().threads():
        os.sched_setaffinity(thread.id, allowed)
    threadpool_limits(cores)
    if cores > 1 and isinstance(estimator, LinearDiscriminantAnalysis):
        start_workers()
    model = MetaCostClassifier(estimator, problem.costs, resamples, random_state=seed, n_jobs=cores)
    return timed(lambda: model.fit(problem.X, problem.y))


def bagging(problem: Problem, estimator: Any, final: Any = None, resamples: int = RESAMPLES) -> Measured:
    def fit() -> Any:
        bag = BaggingClassifier(estimator, resamples, n_jobs=CORES, random_state=0).fit(problem.X, problem.y)
        return clone(final or estimator).fit(problem.X, problem.labels(bag.predict_proba(problem.X)))

    start_workers()
    return timed(fit)


def textbook(problem: Problem, estimator: Any) -> float:
    """Seconds for the loop over rows and models, scaled up from a few of each."""
    X, y, draws = problem.X, problem.y, np.random.default_rng(0)
    started = time.perf_counter()
    resamples = draws.integers(len(y), size=(TIMED_MODELS, len(y)))
    models = [clone(estimator).fit(X[rows], y[rows]) for rows in resamples]
    fitted = time.perf_counter()
    for row in X[:TIMED_ROWS]:
        problem.labels(np.mean([model.predict_proba(row[None]) for model in models], axis=0))
    asking = (time.perf_counter() - fitted) * len(y) / TIMED_ROWS
    return (fitted - started + asking) * RESAMPLES / TIMED_MODELS


def converged_labels(problem: Problem) -> np.ndarray:
    exact, X, y = (
        LogisticRegression(solver="newton-cholesky", tol=1e-10, warm_start=True),
        problem.X,
        problem.y,
    )
    counts = (Resampling().counts(number, len(y)) for number in range(RESAMPLES))
    return problem.labels(sum(exact.fit(X, y, weights).predict_proba(X) for weights in counts))


def fastest_bagging(problem: Problem) -> Measured:
    """The two solvers that lead on a few resamples run in full. One fit alone would not tell the winner."""
    options = [LogisticRegression(solver=solver) for solver in SOLVERS]
    options.sort(key=lambda model: apart(bagging, problem, model, None, 2 * CORES).seconds)
    return min((apart(bagging, problem, model) for model in options[:2]), key=lambda run: run.seconds)


def beside(mine: Measured, theirs: Measured) -> dict[str, str]:
    return {"leastcost": str(mine), "bagging": str(theirs), "faster": f"{theirs.seconds / mine.seconds:.1f}×"}


def logistic() -> pd.DataFrame:
    lines = []
    for name in ("kdd2004", "sales_fraud", "bank_marketing"):
        problem = Problem.of_sales() if name == "sales_fraud" else Problem.of(name)
        theirs = fastest_bagging(problem)
        fastest = clone(theirs.result)
        mine, loop = apart(ours, problem, LogisticRegression()), apart(textbook, problem, fastest)
        lines.append(
            {
                "data": f"{name}, {len(problem.y):,} × {problem.X.shape[1]}",
                **beside(mine, theirs),
                "fastest solver": fastest.solver,
                "textbook loop": f"{loop:,.0f} s: {loop / mine.seconds:,.0f}×",
                "same labels": f"{np.mean(mine.result.relabelled_ == converged_labels(problem)):.3%}",
            }
        )
    return pd.DataFrame(lines)


def boosting() -> pd.DataFrame:
    """The peer is told its stopping round, and is not charged for finding it."""
    lines = []
    for name in ("kdd2004", "give_me_some_credit"):
        problem = Problem.of(name)
        problem = replace(problem, X=problem.X.astype(np.float32))
        told = Boosting(n_jobs=1, rounds=Boosting().fit(problem.X, problem.y).rounds_)
        mine = [apart(ours, problem, Boosting(), CORES, RESAMPLES, seed) for seed in range(3)]
        theirs = apart(bagging, problem, told, Boosting())
        saved = ", ".join(f"{problem.savings(run.result):.3f}" for run in mine)
        figures = {"savings, three seeds": saved, "savings of bagging": problem.savings(theirs.result)}
        lines.append({"data": name, **beside(mine[0], theirs), **figures})
    return pd.DataFrame(lines)


def general() -> pd.DataFrame:
    problem, lines = Problem.of("kdd2004"), []
    for estimator in (DecisionTreeClassifier(max_features="sqrt"), LinearDiscriminantAnalysis()):
        mine, alone = apart(ours, problem, estimator), apart(ours, problem, estimator, 1)
        lines.append(
            {
                "learner": f"`{estimator}`",
                **beside(mine, apart(bagging, problem, estimator)),
                "two cores against one": f"{alone.seconds / mine.seconds:.2f}×",
            }
        )
    return pd.DataFrame(lines)


def growth() -> pd.DataFrame:
    whole, lines = Problem.of("kdd2004"), []
    tenth = replace(whole, X=whole.X[::10], y=whole.y[::10])
    for problem, resamples in ((tenth, RESAMPLES), (whole, RESAMPLES), (whole, 4 * RESAMPLES)):
        learners = {"logistic": LogisticRegression(), "boosting": Boosting()}
        runs = {name: str(apart(ours, problem, each, CORES, resamples)) for name, each in learners.items()}
        lines.append({"rows": f"{len(problem.y):,}", "resamples": resamples, **runs})
    return pd.DataFrame(lines)
