"""The benchmark tasks, their splits, and a record of results that a run can resume.

Nothing here imports leastcost: savings are counted apart from the code that is being judged.
"""

import json
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
LARGE = 15_000


@dataclass(frozen=True)
class Task:
    """Actions and classes are spelled as text."""

    name: str
    folder: str
    spec: dict

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.read_parquet(DATA / self.folder / self.spec["file"])

    @property
    def classes(self) -> np.ndarray:
        return np.array(sorted(self.spec["costs"][self.actions[0]]))

    @property
    def actions(self) -> np.ndarray:
        return np.array(sorted(self.spec["costs"]))

    @property
    def seeds(self) -> range:
        return range(3 if self.spec["rows"] > LARGE else 10)

    def split(self, seed: int) -> list[pd.DataFrame]:
        strata = self.frame[self.spec["label"]] if self.folder != "uci" else None
        return train_test_split(self.frame, test_size=0.3, stratify=strata, random_state=seed)

    def inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop(columns=self.spec["label"])

    def features(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self.inputs(rows).drop(columns=self.spec["exclude"])

    def labels(self, rows: pd.DataFrame) -> np.ndarray:
        return rows[self.spec["label"]].to_numpy().astype(str)

    def codes(self, rows: pd.DataFrame) -> np.ndarray:
        return np.searchsorted(self.classes, self.labels(rows))

    def costs(self, rows: pd.DataFrame) -> np.ndarray:
        """[row, action, class]."""
        costs = np.empty((len(rows), len(self.actions), len(self.classes)))
        for i, j in np.ndindex(costs.shape[1:]):
            cell = self.spec["costs"][self.actions[i]][self.classes[j]]
            costs[:, i, j] = rows[cell] if isinstance(cell, str) else cell
        return costs

    def savings(self, rows: pd.DataFrame, actions: np.ndarray) -> float:
        each = np.arange(len(rows))
        by_action = self.costs(rows)[each, :, self.codes(rows)]
        paid = by_action[each, np.searchsorted(self.actions, np.asarray(actions).astype(str))]
        return float(1 - paid.sum() / by_action.sum(axis=0).min())


# A method fits on the training rows, and gives back what decides new rows.
Decider = Callable[[pd.DataFrame], np.ndarray]
Method = Callable[[Task, pd.DataFrame], Decider]


def tasks(folder: str) -> dict[str, Task]:
    listing = DATA / folder / "tasks.json"
    if not listing.exists():
        raise SystemExit(f"{listing} is missing. Put the public data sets in {DATA}.")
    return {name: Task(name, folder, spec) for name, spec in json.loads(listing.read_text()).items()}


class Lines:
    """A CSV file in benchmarks/results. Deleting a line makes its work run again."""

    def __init__(self, name: str, columns: list[str]):
        self.path = ROOT / "benchmarks" / "results" / f"{name}.csv"
        if not self.path.exists():
            self.add(columns)

    def read(self) -> pd.DataFrame:
        return pd.read_csv(self.path)

    def has(self, *start: object) -> bool:
        return any(line[: len(start)] == start for line in self.read().itertuples(index=False))

    def add(self, *lines: Iterable[object]) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.writelines(",".join(map(str, line)) + "\n" for line in lines)


class Results(Lines):
    """A line for each fit."""

    def __init__(self, name: str):
        super().__init__(name, ["method", "task", "seed", "savings", "seconds"])

    def read(self) -> pd.DataFrame:
        return super().read().drop_duplicates(["method", "task", "seed"], keep="last")

    def run(self, methods: Mapping[str, Method], task: Task, seeds: Iterable[int], again: bool) -> None:
        done = set() if again else set(self.read().set_index(["method", "task", "seed"]).index)
        for seed in seeds:
            for name, method in methods.items():
                if (name, task.name, seed) in done:
                    continue
                train, test = task.split(seed)
                start = time.perf_counter()
                decide = method(task, train)
                seconds = time.perf_counter() - start
                line = [name, task.name, seed, f"{task.savings(test, decide(test)):.5f}", f"{seconds:.2f}"]
                self.add(line)
                print(*line, flush=True)


def publish(page: str, mark: str, table: pd.DataFrame, form: str = ".3f") -> None:
    """Prints the table, and puts it between `<!-- mark -->` and `<!-- /mark -->` on a benchmarks page."""

    def cell(value: object) -> str:
        text = format(value, form).replace("-", "−") if isinstance(value, float) else str(value)
        return "" if pd.isna(value) else text

    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    text = "".join(f"| {' | '.join(map(cell, row))} |\n" for row in rows)
    print(text)
    path = ROOT / "docs" / "benchmarks" / page
    between = re.compile(f"(?<=<!-- {mark} -->\n).*(?=<!-- /{mark} -->)", re.DOTALL)
    path.write_text(between.sub(text, path.read_text(encoding="utf-8")), encoding="utf-8")
