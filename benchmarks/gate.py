"""What the promotion gate prevents when the newest rows of a seasons task are faulty.

    uv run python benchmarks/gate.py [TASK ...]

The champion knows the periods before the sixth. Each challenger also gets the sixth, or for a nightly run its
first rows, with one fault. All then decide the seventh. It resumes from benchmarks/results/gate.csv.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import workplace
from seasons import write_config
from suite import Lines, Task, publish, tasks

from leastcost import load_model
from leastcost.config import load_config
from leastcost.runs.results import evaluation_of
from leastcost.store.versions import Store

NEWEST, NIGHTLY = 6, 0.01
LEAKS = ["a new column filled in later", "a known column rewritten", "labels flipped in one segment"]
RESULTS = Lines("gate", ["task", "new rows", "fault", "promoted", "champion", "challenger"])


def faults(old: pd.DataFrame, label: str, column: str) -> dict[str, Callable[[pd.DataFrame], pd.DataFrame]]:
    """Each takes the new rows, and gives all rows. `column` is the champion's strongest number."""
    rare, common = old[label].value_counts().index[::-1]
    shares = {name: old[name].value_counts(normalize=True) for name in old.drop(columns=label)}
    gaps = pd.concat({name: (each - 0.25).abs() for name, each in shares.items() if 2 < len(each) <= 255})
    region, value = gaps.drop("period", errors="ignore").idxmin()

    def flipped(rows: pd.DataFrame) -> pd.Series:
        return rows[label].map({rare: common, common: rare})

    def caught(rows: pd.DataFrame) -> pd.Series:
        return (rows[label] == rare) & (rows["row_id"] % 10 > 0)

    def changed(name: str, change: Callable[[pd.DataFrame], object]) -> Callable:
        return lambda rows: pd.concat([old, rows.assign(**{name: change})])

    return {
        "no fault": lambda rows: pd.concat([old, rows]),
        "labels shuffled": changed(label, lambda rows: np.random.default_rng(0).permutation(rows[label])),
        "labels flipped": changed(label, flipped),
        "labels of one class": changed(label, lambda rows: common),
        "a feature nulled": changed(column, lambda rows: np.nan),
        "a feature × 100": changed(column, lambda rows: rows[column] * 100.0),
        "rows written twice": lambda rows: pd.concat([old, rows, rows]),
        LEAKS[0]: lambda rows: pd.concat([old, rows]).assign(refund=lambda every: 50.0 * caught(every)),
        LEAKS[1]: changed(column, lambda rows: np.where(caught(rows), *old[column].quantile([0.9, 0.1]))),
        LEAKS[2]: changed(label, lambda rows: rows[label].mask(rows[region] == value, flipped(rows))),
    }


def challenge(task: Task, folder: Path) -> Iterator[list[object]]:
    from leastcost.flows import train

    config, period = write_config(task, folder), task.frame["period"]
    old, new, later = (task.frame[rows] for rows in (period < NEWEST, period == NEWEST, period == NEWEST + 1))

    def savings(version: str) -> float:
        return round(
            task.savings(later, load_model(config, version).decide(later.assign(refund=0.0))["decision"]), 5
        )

    old.to_parquet(folder / "rows.parquet")
    champion, store = train(str(config)).version, Store.of(load_config(config))
    shutil.copytree(folder / "store", folder / "first")
    numbers = set(old.select_dtypes("number")) - set(load_config(config).cost_table().columns)
    strongest = next(name for name in evaluation_of(store.find()).diagnostics.importance if name in numbers)
    for size, rows in {"a period": new, "1%": new[: round(NIGHTLY * len(old))]}.items():
        for name, fault in faults(old, task.spec["label"], strongest).items():
            fault(rows).to_parquet(folder / "rows.parquet")
            result = train(str(config))
            print(task.name, size, name, result.promoted, result.reason, flush=True)
            yield [task.name, size, name, result.promoted, savings(champion), savings(result.version)]
            shutil.rmtree(folder / "store")
            shutil.copytree(folder / "first", folder / "store")


def report() -> None:
    results = RESULTS.read()
    results["refused"], results["always promoted"] = ~results["promoted"], results["challenger"]
    results["with the gate"] = results["challenger"].where(results["promoted"], results["champion"])
    totals = results[results["fault"] != "no fault"].assign(fault="all faults")
    leaks = results[results["fault"].isin(LEAKS)].assign(fault="the last three")
    ways = pd.concat([results, leaks, totals]).groupby(["new rows", "fault"], sort=False)
    table = ways[["champion", "always promoted", "with the gate"]].mean()
    table.insert(0, "refused", ways["refused"].sum().astype(str) + " of " + ways.size().astype(str))
    lost = table["champion"] - table["always promoted"]
    prevented = (table["with the gate"] - table["always promoted"]) / lost
    table["loss prevented"] = prevented.map("{:.0%}".format).where(lost > 0.005)
    publish("loop.md", "gate", table.sort_index(level=0, ascending=False, sort_remaining=False))


if __name__ == "__main__":
    seasons = tasks("seasons")
    with workplace() as scratch:
        for name in sys.argv[1:] or seasons:
            if not RESULTS.has(name):
                RESULTS.add(*challenge(seasons[name], scratch / name))
    report()
