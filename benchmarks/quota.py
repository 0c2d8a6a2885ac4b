"""`capacity_per: day` on real seasons: the share that it gets of the gain of each day's best assignment.

    uv run python benchmarks/quota.py

The table goes to docs/benchmarks/decisions.md.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from measuring import workplace
from seasons import write_config
from suite import Task, publish, tasks

from leastcost import load_model

# Those with dozens of rows a day, and the action that is limited.
LIMITED = {
    "hotel_bookings": "decline",
    "kicked_cars": "pass",
    "no_shows": "double_book",
    "electricity": "wait",
}
SHARE, DAYS, BATCHES = 0.1, 60, 8


def replay(task: Task, folder: Path) -> dict[str, float]:
    from leastcost.flows import train

    action, rows = LIMITED[task.name], task.frame.assign(day=task.frame["date"].dt.floor("D"))
    if rows["date"].equals(rows["day"]):
        by_day = rows.groupby("day")["day"]
        rows["date"] += pd.to_timedelta((by_day.cumcount() + 0.5) / by_day.transform("size"), "D").dt.floor(
            "s"
        )
    old, new = rows[rows["period"] <= 5], rows[rows["period"] > 5]
    slots = round(SHARE * old.groupby("day").size().median())
    config = write_config(task, folder, capacity={action: slots}, capacity_per="day")
    old.drop(columns="day").to_parquet(folder / "rows.parquet")
    train(str(config))
    decider, totals = load_model(config), np.zeros(4)
    (free,) = set(decider.costs.actions) - {action}
    for _, day in list(new[new["day"] > old["day"].max()].groupby("day"))[:DAYS]:
        batches = [each for each in np.array_split(np.arange(len(day)), BATCHES) if len(each)]
        decided = pd.concat(decider.decide(day.iloc[each]) for each in batches)
        gain = (decided[f"cost_{free}"] - decided[f"cost_{action}"]).clip(lower=0).to_numpy()
        taken = (decided["decision"] == action).to_numpy()
        assert taken.sum() <= slots
        shares = np.diff(np.linspace(0, slots, len(batches) + 1).round().astype(int))
        even = sum(best(gain[each], most) for each, most in zip(batches, shares, strict=True))
        totals += gain[taken].sum(), even, gain[gain > 0][:slots].sum(), best(gain, slots)
    ways = ["leastcost", "an even share for each batch", "first come, first served"]
    return {"slots a day": str(slots)} | dict(zip(ways, totals[:3] / totals[3], strict=True))


def best(gain: np.ndarray, slots: int) -> float:
    return np.sort(gain)[::-1][:slots].sum()


if __name__ == "__main__":
    with workplace() as scratch:
        lines = {name: replay(tasks("seasons")[name], scratch / name) for name in LIMITED}
    publish("decisions.md", "quota", pd.DataFrame(lines).T.rename_axis("task"))
