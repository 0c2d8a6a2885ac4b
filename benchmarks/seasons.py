"""Scheduled retraining on eight real tasks, through `flows.train` and `load_model`, beside the peers.

    uv run python benchmarks/seasons.py [--learner boosting|blend] [TASK ...]

It resumes from benchmarks/results/seasons.csv, and rewrites the table in docs/retraining.md.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import workplace
from suite import DATA, Lines, Task, publish, tasks

from leastcost import load_model
from leastcost.config import load_config
from leastcost.data.checks import run_checks
from leastcost.data.history import History
from leastcost.runs.inputs import load_training_data, plans_of
from leastcost.scoring.decider import Decider
from leastcost.training.selection import build, with_recency
from leastcost.training.splits import split

COLUMNS = ["learner", "task", "savings", "always_promoted", "never_retrained", "refused", "steps", "seconds"]
RESULTS = Lines("seasons", COLUMNS)


def write_config(task: Task, folder: Path, learner: str) -> Path:
    data = {"path": "rows.parquet", "label": task.spec["label"], "id": "row_id", "time": "date"}
    config = {
        "name": task.name,
        "data": data | {"exclude": task.spec["exclude"]},
        "costs": task.spec["costs"],
    }
    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(json.dumps(config | {"strategy": "plain", "learner": learner}))
    return folder / "config.yaml"


def through_flow(config: Path) -> tuple[list[Decider], bool]:
    """The champion, the newest version and the first, and whether the newest was refused."""
    from leastcost.flows import train

    result = train(str(config))
    return [load_model(config, version) for version in (None, result.version, "v1")], not result.promoted


def without_gate(path: Path) -> Decider:
    """The model that `train` would store, for one fit in place of three."""
    source = History.open(config := load_config(path))
    loaded = load_training_data(config, source, run_checks(source, config))
    training = split(loaded.data, loaded.frame, config.holdout).training
    model = build(loaded.data, with_recency(training, plans_of(config), config.recency)[0][0]).model
    return Decider(model, "newest", model.costs, {}, None)


def replay(task: Task, folder: Path, learner: str) -> list[object]:
    config, frame, started = write_config(task, folder, learner), task.frame, time.perf_counter()
    decided, rows, refused, models = [], [], 0, []
    for period in np.unique(frame["period"])[1:]:
        frame[frame["period"] < period].to_parquet(folder / "rows.parquet")
        if learner == "blend":
            models = [newest := without_gate(config), newest, *(models[2:] or [newest])]
        else:
            models, stays = through_flow(config)
            refused += stays
        rows.append(frame[frame["period"] == period])
        decided.append([model.decide(task.inputs(rows[-1]))["decision"] for model in models])
        print(task.name, period, refused, flush=True)
    savings = [round(task.savings(pd.concat(rows), pd.concat(way)), 5) for way in zip(*decided, strict=True)]
    return [learner, task.name, *savings, refused, len(rows), round(time.perf_counter() - started)]


def report() -> None:
    results, peers = RESULTS.read(), json.loads((DATA / "seasons" / "peers.json").read_text())
    boosting, blend = (
        results[results["learner"] == name].set_index("task") for name in ("boosting", "blend")
    )
    columns = {
        "`boosting`": boosting["savings"],
        "always promoted": boosting["always_promoted"],
        "never retrained": boosting["never_retrained"],
        "best peer": {name: max(modes["all"].values()) for name, modes in peers.items()},
        "`blend`, always promoted": blend["savings"],
    }
    table = pd.DataFrame(columns).reindex(list(peers))
    table.loc["mean"] = table.mean(skipna=False)
    refusals = boosting["refused"].astype(str) + " of " + (boosting["steps"] - 1).astype(str)
    table.insert(1, "refused", refusals)
    publish("retraining.md", "seasons", table.rename_axis("task"), ".4f")


if __name__ == "__main__":
    parser, seasons = argparse.ArgumentParser(description=__doc__), tasks("seasons")
    parser.add_argument("--learner", default="boosting")
    parser.add_argument("tasks", nargs="*", default=list(seasons))
    arguments = parser.parse_args()
    with workplace() as scratch:
        for name in arguments.tasks:
            if not RESULTS.has(arguments.learner, name):
                RESULTS.add(replay(seasons[name], scratch / name, arguments.learner))
    report()
