"""The default learner beside the booster on the seasons, each retrained before periods 1, 5 and 9.

    uv run python benchmarks/seasons_default.py

Each model is the one that `train` would store, without the fits for the holdout and the gate. It resumes
from benchmarks/results/seasons_default.csv, and rewrites the table in docs/benchmarks/loop.md.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from seasons import write_config
from suite import Lines, Task, publish, tasks

from leastcost.checks.training_data import run_checks
from leastcost.config import load_config
from leastcost.labels.source import LabelledSource
from leastcost.model import Model
from leastcost.runs.inputs import load_training_data, plans_of
from leastcost.training.selection import build, with_recency
from leastcost.training.splits import split

EVERY = 4
RESULTS = Lines("seasons_default", ["learner", "task", "savings", "seconds"])


def trained(path: Path) -> Model:
    source = LabelledSource.open(config := load_config(path))
    loaded = load_training_data(config, source, run_checks(source, config))
    training = split(loaded.data, loaded.frame, config.holdout).training
    return build(loaded.data, with_recency(training, plans_of(config), config.recency)[0][0]).model


def replay(task: Task, folder: Path, learner: str) -> list[object]:
    config, started = write_config(task, folder, learner=learner), time.perf_counter()
    later, actions = task.frame[task.frame["period"] > 0].sort_values("period", kind="stable"), []
    for _, rows in later.groupby((later["period"] - 1) // EVERY):
        task.frame[task.frame["period"] < rows["period"].min()].to_parquet(folder / "rows.parquet")
        model = trained(config)
        actions.append(np.array(model.costs.actions)[model.answer(rows, model.costs.array(rows))])
    savings = task.savings(later, np.concatenate(actions))
    return [learner, task.name, round(savings, 5), round(time.perf_counter() - started)]


if __name__ == "__main__":
    for name, task in sorted(tasks("seasons").items(), key=lambda item: item[1].spec["rows"]):
        for learner in ("boosting", "blend"):
            if not RESULTS.has(learner, name):
                with tempfile.TemporaryDirectory() as scratch:
                    RESULTS.add(replay(task, Path(scratch), learner))
    table = RESULTS.read().pivot(index="task", columns="learner", values="savings")
    table.loc["mean"] = table.mean()
    publish("loop.md", "default", table, ".4f")
