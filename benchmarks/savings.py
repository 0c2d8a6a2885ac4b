"""Savings on the suite through the public API, beside the peers.

    uv run python benchmarks/savings.py

It resumes from benchmarks/results/suite.csv, and rewrites the tables in docs/benchmarks/savings.md.
Name methods to run others than the default and the quick peers.
"""

import json
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from peers import PEERS, run
from suite import DATA, Decider, Method, Results, Task, publish, tasks

from leastcost import AutoCostClassifier, Costs
from leastcost.learners.blend import learner as blend
from leastcost.learners.metacost.ensemble import Resampling
from leastcost.training.dataset import Dataset
from leastcost.training.plan import Plan
from leastcost.training.selection import build, with_strategy

DEFAULT = "leastcost"
UNHURRIED = "leastcost with slow members"
CALIBRATED = "calibrated boosting + minimum cost"
QUICK_PEERS = ["cost-blind boosting", "logistic + minimum cost", CALIBRATED]
STRATEGY_SEEDS = 2


def auto(task: Task, train: pd.DataFrame, **settings: Any) -> Decider:
    model = AutoCostClassifier(task.spec["costs"], task.spec["exclude"], **settings)
    model.fit(task.inputs(train), task.labels(train))
    return lambda rows: model.predict(task.inputs(rows))


def boosting(task: Task, train: pd.DataFrame, strategy: str, **settings: Any) -> Decider:
    """What the train flow fits for `learner: boosting` and these settings."""
    codes = task.codes(train)
    table = Costs(task.spec["costs"]).resolve(task.classes.tolist(), np.bincount(codes))
    plan = with_strategy(Plan(learner="boosting", **settings), strategy)
    model = build(Dataset.of(task.inputs(train), codes, table, task.spec["exclude"]), plan).model
    return lambda new: np.array(table.actions)[model.answer(new, table.array(new))]


# MetaCost has no probabilities, so AutoCostClassifier never chooses it: leaving it out changes no decision.
default = partial(auto, candidates=("plain", "weights"))


def unhurried(task: Task, train: pd.DataFrame) -> Decider:
    """The default, with the members that it has on small data and no limit on their time."""
    with patch.object(blend, "LARGE", np.inf):
        return default(task, train)


STRATEGIES: dict[str, Method] = {
    "cost-blind": partial(boosting, strategy="plain", decide="predict"),
    "plain": partial(boosting, strategy="plain"),
    "weights": partial(boosting, strategy="weights"),
    "weights + predict": partial(boosting, strategy="weights", decide="predict"),
    "metacost": partial(boosting, strategy="metacost"),
    "metacost without q": partial(boosting, strategy="metacost", resampling=Resampling(q=False)),
}
METHODS: dict[str, Method] = {DEFAULT: default, UNHURRIED: unhurried, **STRATEGIES, **PEERS}


def with_mean(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table, table.mean(skipna=False).to_frame("mean").T]).rename_axis("task")


def report() -> None:
    suite, results = tasks("suite"), Results("suite").read()
    stored = pd.DataFrame(json.loads((DATA / "suite" / "peers.json").read_text())).T
    savings = results.groupby(["task", "method"])["savings"]
    splits = pd.Series({name: len(task.seeds) for name, task in suite.items()})
    complete = savings.count().unstack().eq(splits, axis=0)
    means = savings.mean().unstack().where(complete).reindex(index=list(suite), columns=list(METHODS))

    ours, best = means[DEFAULT], stored.max(axis=1)
    table = with_mean(pd.DataFrame({DEFAULT: ours, "best peer": best, "difference": ours - best}))
    table.insert(1, "standard error", savings.sem().unstack()[DEFAULT])
    table["which peer"] = stored.idxmax(axis=1).str.removesuffix(" + minimum cost")
    assumed = {name: task.spec["cost_origin"].startswith("assumed") for name, task in suite.items()}
    for origin, wanted in {"published": False, "assumed": True}.items():
        names = [name for name in suite if assumed[name] == wanted]
        publish("savings.md", origin, table.loc[names], ".4f")

    everyone = stored.assign(**{DEFAULT: ours, "best peer of each task": best})
    parts = {
        "all tasks": everyone,
        "published costs": everyone[~pd.Series(assumed)],
        "assumed costs": everyone[pd.Series(assumed)],
        "two classes": everyone.dropna(subset="empulse CSBoost"),
    }
    overall = pd.DataFrame({title: part.mean(skipna=False) for title, part in parts.items()})
    overall = overall.sort_values("two classes", ascending=False).rename_axis("method")
    publish("savings.md", "means", overall, ".4f")

    categories = pd.DataFrame(json.loads((DATA / "categories" / "peers.json").read_text())).T
    categories.insert(0, DEFAULT, savings.mean().unstack()[DEFAULT])
    publish("savings.md", "categories", categories.rename_axis("task"), ".4f")

    trade = savings.mean().unstack()[[DEFAULT, UNHURRIED]].reindex(list(suite)).dropna()
    publish("savings.md", "trade", trade.assign(difference=trade[DEFAULT] - trade[UNHURRIED]), ".4f")

    seconds = results.pivot_table("seconds", "task", "method").reindex(list(suite), columns=list(METHODS))
    times = {
        "seconds": seconds[DEFAULT],
        "× scikit-learn's calibrated boosting": seconds[DEFAULT] / seconds[CALIBRATED],
    }
    publish("savings.md", "times", pd.DataFrame(times), ".1f")

    first = results[results["seed"] < STRATEGY_SEEDS].pivot_table("savings", ["task", "seed"], "method")
    paired = first.reindex(columns=[*STRATEGIES, DEFAULT]).dropna()
    publish("savings.md", "strategies", with_mean(paired.groupby("task").mean()))


if __name__ == "__main__":
    run(METHODS, [DEFAULT, *QUICK_PEERS], __doc__)
    report()
