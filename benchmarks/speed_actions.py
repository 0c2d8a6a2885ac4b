"""What `data.action` adds to training, and a `budget` to scoring. The rows are generated subscribers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import apart, workplace
from speed_log import scored
from speed_raw import _train

from leastcost import demo

COSTS = {"none": {"stays": 0, "leaves": "6 * fee"}, "offer": {"stays": 8, "leaves": "6 * fee + 8"}}


def write(folder: Path, name: str, data: dict[str, object], **keys: object) -> Path:
    rows = demo.subscribers(30_000)
    rows["sent"] = np.random.default_rng(0).choice(list(COSTS), len(rows))
    rows["outcome"] = rows.pop("if_offer").where(rows["sent"] == "offer", rows.pop("if_none"))
    rows.to_parquet(folder / "rows.parquet")
    data = {"path": "rows.parquet", "label": "outcome", "id": "customer_id", **data}
    (config := folder / f"{name}.yaml").write_text(
        json.dumps({"name": name, "data": data, "costs": COSTS, **keys})
    )
    return config


def actions() -> pd.DataFrame:
    costs = COSTS | {"offer": {"stays": 8, "leaves": "3 * fee + 8"}}
    with workplace() as folder:
        without = apart(_train, write(folder, "without", {"exclude": ["sent"]}, costs=costs))
        run = apart(_train, write(folder, "with", {"action": "sent"}))
    line = "30,000", str(without), str(run), f"{run.seconds / without.seconds:.1f}×"
    return pd.DataFrame([line], columns=["rows", "without `data.action`", "with it", "time"])


def budget() -> pd.DataFrame:
    lines, keys = [], {"learner": "logistic"}
    with workplace() as folder:
        apart(_train, write(folder, "offers", {"action": "sent"}, **keys))
        (folder / "batch").mkdir()
        for before, millions in ((0, 1), (1, 10)):
            for number in range(before, millions):
                demo.subscribers(10**6, number, number * 10**6).to_parquet(
                    folder / "batch" / f"{number}.parquet"
                )
            runs = []
            for limit in (None, {"limit": millions * 500_000, "spend": {"offer": "0.2 * fee"}}):
                config = write(folder, "offers", {"action": "sent"}, budget=limit, **keys)
                runs.append(scored(apart, config, folder / "batch"))
            lines.append((f"{millions},000,000", *map(str, runs)))
    return pd.DataFrame(lines, columns=["rows", "no budget", "a budget that binds"])
