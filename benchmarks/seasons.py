"""Scheduled retraining on eight real tasks, through `flows.train` and `load_model`, beside the peers.

    uv run python benchmarks/seasons.py [--modes all hidden explore default] [--tasks NAME ...]

The first three modes use the booster, and `default` is `all` with the default learner. It resumes
from benchmarks/results/seasons.csv, and rewrites the tables in docs/benchmarks/loop.md.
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

COLUMNS = ["mode", "task", "savings", "always_promoted", "never_retrained", "refused", "steps", "seconds"]
RESULTS = Lines("seasons", COLUMNS)
MODES = ["all", "hidden", "explore", "default"]


def write_config(task: Task, folder: Path, mode: str = "all", **keys: object) -> Path:
    data = {"path": "rows.parquet", "label": task.spec["label"], "id": "row_id", "time": "date"}
    config = {"name": task.name, "costs": task.spec["costs"], "strategy": "plain"}
    if mode != "default":
        config["learner"] = "boosting"
    if mode in ("hidden", "explore"):
        config["reveals"] = [task.spec["reveals"]]
    if mode == "explore":
        config["explore"], data["propensity"] = "1%", "propensity"
    folder.mkdir(exist_ok=True, parents=True)
    config["data"] = data | {"exclude": task.spec["exclude"]}
    (folder / "config.yaml").write_text(json.dumps(config | keys))
    return folder / "config.yaml"


def as_seen(task: Task, rows: pd.DataFrame, decided: pd.DataFrame) -> pd.DataFrame:
    """The rows, without the labels that their decisions hid."""
    label, seen = task.spec["label"], decided["decision"] == task.spec["reveals"]
    return rows.assign(**{label: rows[label].where(seen)}, **decided.filter(["propensity"]))


def replay(task: Task, folder: Path, mode: str, **keys: object) -> list[object]:
    from leastcost.flows import train

    config, started = write_config(task, folder, mode, **keys), time.perf_counter()
    history, *periods = (rows for _, rows in task.frame.groupby("period"))
    history, actions, refused = history.assign(propensity=1.0) if mode == "explore" else history, [], 0
    for rows in periods:
        history.to_parquet(folder / "rows.parquet")
        result = train(str(config))
        decided = [
            load_model(config, name).decide(task.inputs(rows)) for name in (None, result.version, "v1")
        ]
        history = pd.concat(
            [history, as_seen(task, rows, decided[0]) if mode in ("hidden", "explore") else rows]
        )
        actions.append([each["decision"] for each in decided])
        refused += not result.promoted
        print(mode, task.name, result.version, result.promoted, result.reason, flush=True)
    savings = [
        round(task.savings(pd.concat(periods), np.concatenate(way)), 5) for way in zip(*actions, strict=True)
    ]
    return [mode, task.name, *savings, refused, len(periods), round(time.perf_counter() - started)]


def report() -> None:
    results, peers = RESULTS.read(), json.loads((DATA / "seasons" / "peers.json").read_text())
    known, hidden, explored, default = (results[results["mode"] == mode].set_index("task") for mode in MODES)

    def table(runs: pd.DataFrame, mode: str, columns: dict[str, object]) -> pd.DataFrame:
        best = {name: max(modes[mode].values()) for name, modes in peers.items()}
        found = pd.DataFrame({"leastcost": runs["savings"], "best peer": best} | columns).reindex(list(peers))
        found.loc["mean"] = found.mean(skipna=False)
        refused = runs["refused"].astype(str) + " of " + (runs["steps"] - 1).astype(str)
        return found.assign(refused=refused).rename_axis("task")

    others = {
        "default learner": default["savings"],
        "always promoted": known["always_promoted"],
        "never retrained": known["never_retrained"],
    }
    publish("loop.md", "seasons", table(known, "all", others), ".4f")
    random = {name: modes["hidden"]["retrained on all, 5% let through"] for name, modes in peers.items()}
    others = {"`explore: 1%`": explored["savings"], "peer with 5% let through": random}
    publish("loop.md", "hidden", table(hidden, "hidden", others), ".4f")


if __name__ == "__main__":
    parser, seasons = argparse.ArgumentParser(description=__doc__), tasks("seasons")
    parser.add_argument("--modes", nargs="*", default=MODES, choices=MODES)
    parser.add_argument("--tasks", nargs="*", default=list(seasons))
    arguments = parser.parse_args()
    with workplace() as scratch:
        for mode in arguments.modes:
            for name in arguments.tasks:
                if not RESULTS.has(mode, name):
                    RESULTS.add(replay(seasons[name], scratch / mode / name, mode))
    report()
