"""Three experiments, each row decided once by a model of the other four folds, beside the peers.

    uv run python benchmarks/campaigns.py

Each model is the one that `train` would store. It resumes from benchmarks/results/campaigns.csv, and rewrites
the table in docs/benchmarks/actions.md.
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from suite import DATA, Lines, Task, publish, tasks

from leastcost.checks.training_data import run_checks
from leastcost.config import load_config
from leastcost.labels.source import LabelledSource
from leastcost.runs.inputs import load_training_data, plans_of
from leastcost.training.selection import build

RESULTS = Lines("campaigns", ["task", "saved", "error", "seconds"])


def decide(task: Task, seen: pd.DataFrame, new: pd.DataFrame, folder: Path) -> np.ndarray:
    data = {
        "path": "rows.parquet",
        "label": task.spec["label"],
        "id": "row_id",
        "action": task.spec["action"],
    }
    (folder / "c.yaml").write_text(json.dumps({"name": task.name, "data": data, "costs": task.spec["costs"]}))
    seen.to_parquet(folder / "rows.parquet", index=False)
    source = LabelledSource.open(config := load_config(folder / "c.yaml"))
    model = build(
        load_training_data(config, source, run_checks(source, config)).data, plans_of(config)[0]
    ).model
    return model.answer(new, model.costs.array(new))


def run(task: Task) -> list[object]:
    rows, decided, started = task.frame, np.empty(len(task.frame), int), time.perf_counter()
    for seen, new in KFold(5, shuffle=True, random_state=0).split(rows):
        with tempfile.TemporaryDirectory() as scratch:
            decided[new] = decide(task, rows.iloc[seen], rows.iloc[new], Path(scratch))
    taken, each = np.searchsorted(task.actions, rows[task.spec["action"]].to_numpy(str)), np.arange(len(rows))
    paid = task.costs(rows)[each, taken, task.codes(rows)]
    means, shares = np.bincount(taken, paid) / np.bincount(taken), np.bincount(taken) / len(rows)
    costs = means + (taken[:, None] == np.arange(len(means))) * (paid[:, None] - means) / shares
    saved = 1000 * (costs[:, means.argmin()] - costs[each, decided])
    return [
        task.name,
        round(saved.mean(), 1),
        round(saved.std() / len(rows) ** 0.5, 1),
        round(time.perf_counter() - started),
    ]


if __name__ == "__main__":
    for name, task in sorted(tasks("campaigns").items(), key=lambda item: item[1].spec["rows"]):
        if not RESULTS.has(name):
            RESULTS.add(run(task))
    peers = pd.DataFrame(json.loads((DATA / "campaigns" / "peers.json").read_text())).T.map(
        lambda each: each[0]
    )
    table = RESULTS.read().set_index("task").iloc[:, :2].set_axis(["leastcost", "standard error"], axis=1)
    table = table.assign(**{"best peer": peers.max(axis=1), "which": peers.idxmax(axis=1)})
    publish(
        "actions.md",
        "campaigns",
        table.assign(share=(table["leastcost"] / table["best peer"]).map("{:.2f}".format)),
        ".1f",
    )
