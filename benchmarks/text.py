"""Savings on tables with free text, through `AutoCostClassifier`, beside the peers.

    uv run python benchmarks/text.py

It resumes from benchmarks/results/text.csv, and rewrites the table in docs/benchmarks/raw-data.md.
"""

import json
from functools import partial

import pandas as pd
from savings import DEFAULT, default, with_mean
from suite import DATA, Results, publish, tasks

METHODS = {DEFAULT: default} | {name: partial(default, learner=name) for name in ("boosting", "logistic")}

if __name__ == "__main__":
    results = Results("text")
    for name, method in METHODS.items():
        for task in tasks("text").values():
            results.run({name: method}, task, task.seeds, again=False)
    ours = results.read().pivot_table("savings", "task", "method")[list(METHODS)]
    peers = pd.DataFrame(json.loads((DATA / "text" / "peers.json").read_text())).T
    peers.columns = peers.columns.str.removesuffix(" + minimum cost")
    publish("raw-data.md", "text", with_mean(ours.join(peers)), ".4f")
