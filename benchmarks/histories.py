"""Savings on four event logs, through `flows.train` and `flows.score`, beside the peers.

    uv run python benchmarks/histories.py [--tasks NAME ...]

It resumes from benchmarks/results/histories.csv, and rewrites the table in docs/benchmarks/raw-data.md.
"""

import argparse
import json
import time
from pathlib import Path

import pandas as pd
from measuring import workplace
from suite import DATA, Lines, Task, publish, tasks

RESULTS = Lines("histories", ["task", "savings", "expected", "paid", "seconds"])


def run(task: Task, folder: Path) -> list[object]:
    from leastcost.flows import score, train

    spec, rows, started = task.spec, task.frame, time.perf_counter()
    later = rows[spec["time"]] >= rows[spec["time"]].iloc[int(0.7 * len(rows))]
    data = {"path": "rows.parquet", "id": "row_id"}
    data |= {key: spec[key] for key in ("label", "time", "maturity", "entities", "exclude")}
    config = {"name": task.name, "data": data, "costs": spec["costs"], "strategy": "plain"}
    folder.mkdir(parents=True)
    (path := folder / "config.yaml").write_text(json.dumps(config))
    rows[~later].to_parquet(folder / "rows.parquet")
    trained = train(str(path))
    rows.to_parquet(folder / "rows.parquet")
    task.inputs(rows[later]).to_parquet(folder / "batch.parquet")
    result = score(str(path), str(folder / "batch.parquet"), str(folder / "decisions"))
    evaluation = json.loads((Path(trained.report).parent / "evaluation.json").read_text())
    print(task.name, evaluation["histories"], evaluation["recency"], result.warnings, flush=True)
    decided = pd.read_parquet(folder / "decisions").set_index("row_id").loc[rows["row_id"][later], "decision"]
    savings = task.savings(rows[later], decided)
    baseline = task.costs(rows[later])[range(later.sum()), :, task.codes(rows[later])].sum(axis=0).min()
    money = [round(result.expected_cost), round((1 - savings) * baseline)]
    return [task.name, round(savings, 5), *money, round(time.perf_counter() - started)]


def report() -> None:
    results = RESULTS.read().set_index("task").sort_index()
    table = results[["savings"]].set_axis(["leastcost"], axis=1)
    table = table.join(pd.DataFrame(json.loads((DATA / "histories" / "peers.json").read_text())).T)
    table.loc["mean"] = table.mean(skipna=False)
    publish("raw-data.md", "histories", table.assign(**{"expected ÷ paid": results.eval("expected / paid")}))


if __name__ == "__main__":
    parser, logs = argparse.ArgumentParser(description=__doc__), tasks("histories")
    parser.add_argument("--tasks", nargs="*", default=list(logs))
    arguments = parser.parse_args()
    with workplace() as scratch:
        for name in arguments.tasks:
            if not RESULTS.has(name):
                RESULTS.add(run(logs[name], scratch / name))
    report()
