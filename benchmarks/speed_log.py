"""What the decision log costs: in a deployment that has run for long, and in one large batch."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake
from measuring import Measured, apart, timed, workplace
from speed_scoring import _flow

ROWS, FEW, MANY, REPEATS = 200, 30, 3000, 5
WITHOUT_LOG = "1ac808d"
CONFIG = {
    "name": "loans",
    "data": {"path": "history.parquet", "label": "defaulted", "id": "loan_id", "exclude": ["customer_id"]},
    "costs": {
        "approve": {"no": 0, "yes": "0.75 * amount"},
        "decline": {"no": "0.1 * amount", "yes": 0},
        "review": {"no": 4, "yes": 4},
    },
    "strategy": "plain",
    "learner": "boosting",
}
TIMED = CONFIG["data"] | {"time": "applied_at", "segments": ["region"]}
QUEUE = {"data": TIMED, "capacity": {"review": 50}, "capacity_per": "day"}


def hour(number: int, rows: int = ROWS) -> pd.DataFrame:
    """Generated loans. The hours of the history are negative."""
    from leastcost import demo

    frame = demo.loans(rows, seed=abs(number), first_id=number * rows)
    since = pd.to_timedelta(3600 * number + np.arange(rows) * 3600 // rows, "s")
    return frame.assign(applied_at=(pd.Timestamp("2026-01-01") + since).as_unit("us"))


def train(folder: Path, **keys: object) -> Path:
    from leastcost import flows

    folder.mkdir()
    pd.concat(map(hour, range(-120, 0))).to_parquet(folder / "history.parquet", index=False)
    (config := folder / "loans.yaml").write_text(json.dumps(CONFIG | keys))
    flows.train(str(config))
    return config


def arrive(folder: Path, kind: str, number: int) -> None:
    rows = hour(number)
    (folder / "labels").mkdir(exist_ok=True)
    rows[["loan_id", "defaulted"]].to_parquet(folder / "labels" / f"{number:04}.parquet", index=False)
    if kind == "folders":
        (folder / "in").mkdir(exist_ok=True)
        rows.drop(columns="defaulted").to_parquet(folder / "in" / f"{number:04}.parquet", index=False)
    else:
        write_deltalake(folder / "in", rows.drop(columns="defaulted"), mode="append")


def grow(config: Path, kind: str, numbers: range) -> None:
    """Each append to a table gets a run of its own, so that it is a batch."""
    from leastcost import flows
    from leastcost.config import load_config
    from leastcost.io.location import Location
    from leastcost.io.tables.formats import read_table
    from leastcost.scoring.batch import score_batch
    from leastcost.scoring.run import ScoringRun
    from leastcost.scoring.scheduled.appended import Appended

    table, output = (Location.of(config.with_name(name)) for name in ("in", "out"))
    run = ScoringRun.find(load_config(config), scheduled_to=output)
    for number in numbers:
        arrive(config.parent, kind, number)
        if kind != "folders":
            new = Appended.find(run, table, read_table(table), output)
            score_batch(run, new.rows, new.output)
            new.remember()
    flows.score(str(config))
    flows.monitor(str(config))


def one_more(name: str, config: Path) -> Measured:
    """A scheduled run is a new process, with nothing cached. Imports and Prefect's start-up are left out."""
    from prefect import flow, task

    from leastcost import flows

    flow(lambda: task(lambda: None, name="nothing")(), name="start-up")()
    measured = timed(lambda: len(getattr(flows, name)(str(config)).batches))
    assert measured.result == 1
    return measured


def history() -> pd.DataFrame:
    """The short and the long deployment take turns, so that both meet the same load."""
    lines, places = [], {"score": {"input": "in", "output": "out"}, "monitor": {"labels": "labels"}}
    for kind in ("folders", "a Delta table"):
        with workplace() as folder:
            configs = {size: train(folder / str(size), **QUEUE, **places) for size in (FEW, MANY)}
            seconds: dict[tuple[str, int], list[float]] = {}
            for size, config in configs.items():
                apart(grow, config, kind, range(size))
            for repeat in range(REPEATS):
                for size, config in configs.items():
                    arrive(config.parent, kind, size + repeat)
                    for name in ("score", "monitor"):
                        seconds.setdefault((name, size), []).append(apart(one_more, name, config).seconds)
        for name in ("score", "monitor"):
            few, many = (median(seconds[name, size]) for size in (FEW, MANY))
            lines.append((kind, f"`{name}`", f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}×"))
    return pd.DataFrame(lines, columns=["input", "run", f"after {FEW}", f"after {MANY:,}", "ratio"])


def write_batch(file: Path, millions: int, text_ids: bool) -> None:
    def million(number: int) -> pa.Table:
        rows = hour(number, 1_000_000).drop(columns="defaulted")
        return pa.table(rows.assign(loan_id="loan-" + rows["loan_id"].astype(str)) if text_ids else rows)

    with pq.ParquetWriter(file, million(0).schema) as writer:
        for number in range(millions):
            writer.write_table(million(number))


def scored(run: Callable[..., Measured], config: Path, batch: Path) -> Measured:
    measured = run(_flow, config, batch, config.with_name("out"))
    for written in ("out", "store/*/log", "store/*/outputs"):
        for folder in config.parent.glob(written):
            shutil.rmtree(folder)
    return measured


def overhead() -> pd.DataFrame:
    """Both releases score with the same stored model, in turns."""
    lines, repository = [], Path(__file__).parents[1].as_uri()
    with workplace() as folder:
        install = ["uv", "pip", "install", "-q", "--no-deps", "--target", str(folder / "release")]
        subprocess.run([*install, f"git+{repository}@{WITHOUT_LOG}"], check=True)

        def released(*call: object) -> object:
            with patch.object(sys, "path", [str(folder / "release"), *sys.path]):
                return apart(*call)

        cases = {"whole-number ids": CONFIG["data"], "text ids, a time, a segment": TIMED}
        for name, data in cases.items():
            config = released(partial(train, folder / name, data=data))
            for millions in (1, 10):
                write_batch(batch := folder / "batch.parquet", millions, text_ids=data is TIMED)
                runs = [[scored(run, config, batch) for run in (released, apart)] for _ in range(REPEATS)]
                before, now = (min(each, key=lambda run: run.seconds) for each in zip(*runs, strict=True))
                ratio = f"{now.seconds / before.seconds:.2f}×"
                lines.append((name, f"{millions:,},000,000", str(before), str(now), ratio))
    return pd.DataFrame(lines, columns=["rows with", "rows", f"{WITHOUT_LOG}, no log", "now", "time"])


def decide() -> pd.DataFrame:
    from leastcost import load_model

    with workplace() as folder:
        decider, seconds = load_model(train(folder / "queue", **QUEUE)), []
        day = pd.concat(map(hour, range(24)))
        for rows in np.array_split(np.arange(len(day)), 1000):
            started = time.perf_counter()
            decider.decide(day.iloc[rows])
            seconds.append(time.perf_counter() - started)
    hundreds = {f"{at + 1} to {at + 100:,}": np.mean(seconds[at : at + 100]) for at in (0, 100, 500, 900)}
    return pd.DataFrame(
        [{"calls": "each takes"} | {at: f"{1000 * each:.0f} ms" for at, each in hundreds.items()}]
    )
