"""Hidden labels: how often the estimate's interval covers the truth, and what exploring wins from a lock-in.

    uv run python benchmarks/hidden.py [coverage] [lock-in] [real-lock-in]

It rewrites the tables in docs/benchmarks/loop.md. The lock-ins resume from benchmarks/results/lock_in.csv.
"""

import json
import sys

import numpy as np
import pandas as pd
from measuring import workplace
from scipy.special import expit
from seasons import COLUMNS, MODES, replay
from suite import DATA, Lines, Task, publish, tasks

from leastcost import Costs
from leastcost.policy.decisions import risks
from leastcost.policy.exploration import Exploration
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import decisions_of, measure
from leastcost.training.plan import Plan
from leastcost.training.policy import Policy
from leastcost.training.selection import build

# The first two seeds of the lock-in served to choose the weight of explored rows.
DRAWS, LOCK_INS = 50, range(2, 5)


def cover(task: Task) -> dict[str, object]:
    """A model of period 0 decides and explores. One that also saw periods 1 and 2 is measured on 3 and 4."""
    frame, period = (
        task.frame[task.frame["period"] < 5],
        task.frame["period"][task.frame["period"] < 5].to_numpy(),
    )
    table = Costs(task.spec["costs"]).resolve(task.classes.tolist(), np.bincount(task.codes(frame)))
    data = Dataset.of(
        frame, task.codes(frame), table, [task.spec["label"], "row_id", "date", *task.spec["exclude"]]
    )
    rows, revealing = data.take(period > 2), table.actions.index(task.spec["reveals"])
    first, later = (
        decisions_of(build(data.take(period < end), Plan(learner="boosting")).model.predictor, rows)
        for end in (1, 3)
    )
    trials = []
    for seed in range(DRAWS):
        draws = np.random.default_rng(seed).random(len(rows))
        choices = Policy(Exploration((revealing,), 0.01)).choose(
            rows, risks(first.probabilities, rows.costs), draws
        )
        outcome = measure(rows.hiding(choices.actions != revealing, choices.propensity), later, None, seed)
        constant, found = (
            rows.evidence.cost(table.actions.index(outcome.constant_action)).sum(),
            outcome.over_constant,
        )
        truth = constant - rows.evidence.cost(later.actions).sum()
        trials.append(
            {
                "covered": found.low <= truth <= found.high,
                "true savings": truth / constant,
                "estimate": found.money / constant,
                "interval's width": (found.high - found.low) / constant,
                "labels hidden": np.mean(choices.actions != revealing),
                "rows with no chance": np.mean(choices.propensity == 0),
            }
        )
    return {"task": task.name, **pd.DataFrame(trials).mean()}


def locking(seed: int) -> Task:
    """A third of the loans are from a region where 90% default in the history, and 3% afterwards."""
    random, period = np.random.default_rng(seed), np.repeat(np.arange(11), [4000] + [3000] * 10)
    frame = pd.DataFrame(random.normal(size=(len(period), 3)), columns=["debt", "income", "noise"])
    frame["region"] = random.choice(["north", "east", "south"], len(frame))
    usual = expit(-1.5 + 1.5 * frame["debt"] - 0.7 * frame["income"])
    chance = np.where(frame["region"] == "east", np.where(period == 0, 0.9, 0.03), usual)
    frame["defaulted"] = np.where(random.random(len(frame)) < chance, "yes", "no")
    costs = {"approve": {"no": 0, "yes": 3}, "decline": {"no": 1, "yes": 0}}
    task = Task(
        f"seed_{seed}",
        "",
        {"label": "defaulted", "costs": costs, "reveals": "approve", "exclude": ["period"]},
    )
    vars(task)["frame"] = frame.assign(period=period, row_id=frame.index, date=frame.index)
    return task


def lock_in() -> None:
    results = Lines("lock_in", COLUMNS)
    with workplace() as scratch:
        for task in map(locking, LOCK_INS):
            for mode in (mode for mode in MODES if not results.has(mode, task.name)):
                results.add(replay(task, scratch / mode / task.name, mode))
    generated = results.read().query("task.str.startswith('seed')")
    table = generated.pivot(index="task", columns="mode", values="savings")[MODES]
    table.loc["mean"] = table.mean()
    won = (table["explore"] - table["hidden"]) / (table["all"] - table["hidden"])
    table = table.set_axis(["all labels", "hidden", "`explore: 1%`"], axis=1)
    publish("loop.md", "lock-in", table.assign(**{"won back": won.map("{:.0%}".format)}))


def real_lock_in() -> None:
    """The config's seed chooses the explored rows."""
    results, ((name, task),) = Lines("lock_in", COLUMNS), tasks("lock_in").items()
    runs = [("all", 0), ("hidden", 0), *(("explore", seed) for seed in range(3))]
    with workplace() as scratch:
        for mode, seed in runs:
            if not results.has(mode, run := f"{name} {seed}"):
                results.add([mode, run, *replay(task, scratch / mode / run, mode, seed=seed)[2:]])
    found = results.read().query("task.str.startswith(@name)").groupby("mode")["savings"]
    peers = json.loads((DATA / "lock_in" / "peers.json").read_text())[name]
    random = peers["hidden"].pop("retrained on all, 5% let through")
    table = pd.DataFrame(
        {
            "leastcost": found.mean(),
            "by seed": found.agg(lambda each: ", ".join(map("{:.3f}".format, each)) * (len(each) > 1)),
            "best peer": {mode: max(each.values()) for mode, each in peers.items()} | {"explore": random},
        }
    )
    labels = ["all labels", "hidden", "`explore: 1%`"]
    publish("loop.md", "real-lock-in", table.loc[MODES].set_axis(labels).rename_axis("mode"))


if __name__ == "__main__":
    parts = sys.argv[1:] or ["coverage", "lock-in", "real-lock-in"]
    if "coverage" in parts:
        covered = pd.DataFrame(map(cover, tasks("seasons").values())).set_index("task")
        covered.loc["mean"] = covered.mean()
        publish("loop.md", "coverage", covered)
    if "lock-in" in parts:
        lock_in()
    if "real-lock-in" in parts:
        real_lock_in()
