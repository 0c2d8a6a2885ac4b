"""Scoring speed and peak memory: the score flow beside a bare loop of read, predict and write.

Rows are drawn with replacement from give_me_some_credit, whose costs differ by row and whose ten features
make predicting cheap, so our own work shows.
"""

import json
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xgboost as xgb
from measuring import Measured, apart, timed, workplace
from suite import DATA, tasks

TASK = "give_me_some_credit"
ROWS = 10_000_000
SMALL_FILES = 5000
DECIDED_ROWS = 2_000_000


def scoring() -> pd.DataFrame:
    with workplace() as folder:
        boosting = apart(_prepare, folder, ROWS)
        runs = [
            ("bare loop", _bare_loop, boosting, "large", ROWS, 1),
            ("`score`, boosting", _flow, boosting, "large", ROWS, 1),
            ("`score`, boosting", _flow, boosting, "tenth", ROWS // 10, 1),
            ("`score`, boosting", _flow, boosting, "many", ROWS, SMALL_FILES),
            ("`score`, boosting", _flow, boosting, "many/0", ROWS // 10, SMALL_FILES // 10),
        ]
        lines, speeds = [], []
        for number, (name, work, config, input, rows, files) in enumerate(runs):
            run = apart(work, config, folder / input, folder / f"out-{number}")
            speeds.append(rows / run.seconds)
            ratio = f"{speeds[0] / speeds[-1]:.2f}×"
            lines.append((name, f"{rows:,}", f"{files:,}", str(run), f"{speeds[-1]:,.0f}", ratio))
    return pd.DataFrame(lines, columns=["run", "rows", "files", "took", "rows a second", "time for a row"])


def deciding() -> pd.DataFrame:
    """The default beside the single booster: in the flow, and for probabilities of rows in memory."""
    lines = []
    with workplace() as folder:
        for name in (TASK, "kdd2004"):
            task, rows = tasks("suite")[name], folder / f"{name}.parquet"
            task.frame.sample(DECIDED_ROWS, replace=True, random_state=0).to_parquet(rows, index=False)
            configs = [apart(_train, folder, name, learner) for learner in ("blend", "boosting")]
            for way, work in {"`score`": _flow, "probabilities alone": _in_memory}.items():
                blend, booster = (
                    apart(work, config, rows, config.with_suffix(".out")).seconds for config in configs
                )
                speeds = (f"{DECIDED_ROWS / seconds:,.0f}" for seconds in (blend, booster))
                lines.append((name, way, *speeds, f"{blend / booster:.1f}×"))
    return pd.DataFrame(
        lines, columns=["data", "run", "default, rows a second", "boosting, rows a second", "time for a row"]
    )


def one_row() -> pd.DataFrame:
    """The peer has the same trees. It gets the row as a frame, or as an array that is already encoded."""
    from leastcost import load_model

    lines = []
    with workplace() as folder:
        for name in (TASK, "bank_marketing", "churn_tv"):
            decider, task = load_model(apart(_train, folder, name, "boosting")), tasks("suite")[name]
            row, learner = task.inputs(task.frame)[:1], decider.model.predictor.classifier
            (peer := xgb.XGBClassifier()).load_model(learner.trees_.booster.save_raw())
            X = learner.statistics_.transform(decider.model.features.transform(row))
            calls = (
                partial(decider.decide, row),
                *(partial(peer.predict_proba, each) for each in (pd.DataFrame(X), X)),
            )
            ours, *theirs = np.median(
                [[timeit(call, number=10) for call in calls] for _ in range(50)], axis=0
            )
            lines.append(
                (name, row.shape[1], f"{100 * ours:.1f} ms", *(f"{ours / each:.1f}×" for each in theirs))
            )
    return pd.DataFrame(
        lines, columns=["data", "columns", "`decide`", "XGBoost on a frame", "XGBoost on an array"]
    )


def _train(folder: Path, name: str, learner: str, **data: str) -> Path:
    """Trains on all of a task's rows, and returns the config."""
    from leastcost.flows.train import train

    task, config = tasks("suite")[name].spec, folder / f"{name}-{learner}.yaml"
    data |= {"path": str(DATA / "suite" / task["file"]), "label": task["label"], "exclude": task["exclude"]}
    keys = {"data": data, "costs": task["costs"], "strategy": "plain", "learner": learner}
    config.write_text(json.dumps({"name": config.stem, **keys}))
    train(str(config))
    return config


def _in_memory(config: Path, input: Path, _: Path) -> Measured:
    from leastcost import load_model

    model, rows = load_model(config).model, pq.read_table(input)
    return timed(lambda: len(model.probabilities(rows)))


def _prepare(folder: Path, rows: int) -> Path:
    """Writes the inputs, trains the booster, and returns its config."""
    task = tasks("suite")[TASK].spec
    table = pq.read_table(DATA / "suite" / task["file"]).replace_schema_metadata()
    random = np.random.default_rng(0)

    def drawn(count: int, first_id: int = 0) -> pa.Table:
        ids = pa.array(np.arange(first_id, first_id + count))
        return table.take(random.integers(len(table), size=count)).drop_columns("id").add_column(0, "id", ids)

    for name, tenths in (("tenth", 1), ("large", 10)):
        with pq.ParquetWriter(folder / name, drawn(0).schema) as writer:
            for tenth in range(tenths):
                writer.write_table(drawn(rows // 10, tenth * rows // 10))
    for number in range(SMALL_FILES):
        file = folder / "many" / str(number * 10 // SMALL_FILES) / f"{number}.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(drawn(rows // SMALL_FILES, number * rows // SMALL_FILES), file)
    return _train(folder, TASK, "boosting", id="id")


def _bare_loop(config: Path, input: Path, output: Path) -> Measured:
    """The least that anyone could do: no costs, no decision and no checks, only the id and a probability."""
    from leastcost import load_model

    model = load_model(config).model
    booster, features = model.predictor.classifier.trees_.booster, list(model.features.columns)
    schema = pa.schema({"id": pa.int64(), "p": pa.float32()})

    def loop() -> None:
        batches = pq.ParquetFile(input, pre_buffer=False).iter_batches(1 << 17, columns=["id", *features])
        with pq.ParquetWriter(output, schema) as writer:
            for batch in batches:
                X = np.stack([batch[name].to_numpy() for name in features], axis=1, dtype=np.float32)
                p = booster.inplace_predict(X, validate_features=False)
                writer.write_table(pa.table([batch["id"], p], schema=schema))

    return timed(loop)


def _flow(config: Path, input: Path, output: Path) -> Measured:
    from prefect import flow, task

    from leastcost.flows.score import score

    # Prefect's start-up is left out: its first flow and task load modules and open connections.
    flow(lambda: task(lambda: None, name="nothing")(), name="start-up")()
    return timed(lambda: score(str(config), str(input), str(output)).rows)
