"""The blend beside the booster on two tasks of the seasons, with folds drawn at random and in time.

    uv run python benchmarks/seasons_folds.py

Each model is the one that `train` would store, but for its folds. It resumes from
benchmarks/results/seasons_folds.csv, and rewrites the table in docs/benchmarks/loop.md.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from seasons import write_config
from sklearn.metrics import log_loss
from suite import Lines, Task, publish, tasks

from leastcost.checks.training_data import run_checks
from leastcost.config import load_config
from leastcost.labels.source import LabelledSource
from leastcost.runs.inputs import load_training_data, plans_of
from leastcost.training.selection import build, with_recency
from leastcost.training.splits import split

TASKS, PERIODS = ["electricity", "hotel_bookings"], range(1, 6)
FOLDS = {"random": False, "stretches of time": True}
RESULTS = Lines("seasons_folds", ["task", "period", "folds", "chosen", "learner", "log loss", "savings"])


def compare(task: Task, period: int, folder: Path) -> Iterator[list[object]]:
    config, rows = load_config(write_config(task, folder)), task.frame[task.frame["period"] == period]
    task.frame[task.frame["period"] < period].to_parquet(folder / "rows.parquet")
    source = LabelledSource.open(config)
    loaded = load_training_data(config, source, run_checks(source, config))
    training = split(loaded.data, loaded.frame, config.holdout).training
    plan = with_recency(training, plans_of(config), config.recency)[0][0]
    for (folds, blocked), learner in product(FOLDS.items(), ["blend", "boosting"]):
        recency = replace(plan.recency, blocked=blocked)
        model = build(loaded.data, replace(plan, learner=learner, recency=recency)).model
        actions = np.array(model.costs.actions)[model.answer(rows, model.costs.array(rows))]
        figures = log_loss(task.codes(rows), model.probabilities(rows)), task.savings(rows, actions)
        yield [task.name, period, folds, recency == plan.recency, learner, *np.round(figures, 5)]


if __name__ == "__main__":
    for name, period in product(TASKS, PERIODS):
        if not RESULTS.has(name, period):
            with tempfile.TemporaryDirectory() as scratch:
                RESULTS.add(*compare(tasks("seasons")[name], period, Path(scratch)))
    results = RESULTS.read()
    table = results.pivot_table(["log loss", "savings"], ["task", "folds"], "learner")
    table.columns = [f"{figure}, {learner}" for figure, learner in table.columns]
    chosen = results[results["learner"] == "blend"].groupby(["task", "folds"])["chosen"].sum()
    publish("loop.md", "folds", table.assign(chosen=chosen.astype(str) + f" of {len(PERIODS)}"))
