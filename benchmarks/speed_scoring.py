"""Scoring speed and peak memory: the score flow beside a bare loop of read, predict and write.

Rows are drawn with replacement from give_me_some_credit, whose costs differ by row and whose ten features
make predicting cheap, so our own work shows. Each measurement has a new process, and all share one
Prefect server, which is started first.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SUITE = Path(__file__).parents[2] / "shared" / "data" / "suite"
TASK = "give_me_some_credit"
ROWS = 10_000_000
SMALL_FILES = 5000
BLEND_TRAINING_ROWS = 30_000


def measure(rows: int = ROWS) -> str:
    """The table, as Markdown."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ |= {"PREFECT_HOME": str(folder / "prefect"), "PREFECT_LOGGING_LEVEL": "ERROR"}
        import leastcost.tasks  # noqa: F401  It sets Prefect's defaults.
        from prefect.server.api.server import SubprocessASGIServer  # isort: skip

        server = SubprocessASGIServer()
        server.start()
        try:
            os.environ["PREFECT_API_URL"] = server.api_url
            return _table(folder, rows)
        finally:
            del os.environ["PREFECT_API_URL"]
            server.stop()


def _table(folder: Path, rows: int) -> str:
    boosting, blend = _apart(_prepare, folder, rows)
    runs = [
        ("bare loop", _bare_loop, boosting, "large", rows, 1),
        ("`score`, boosting", _flow, boosting, "large", rows, 1),
        ("`score`, boosting", _flow, boosting, "tenth", rows // 10, 1),
        ("`score`, boosting", _flow, boosting, "many", rows, SMALL_FILES),
        ("`score`, boosting", _flow, boosting, "many/0", rows // 10, SMALL_FILES // 10),
        ("`score`, blend", _flow, blend, "tenth", rows // 10, 1),
    ]
    lines = ["| run | rows | files | seconds | rows a second | peak memory |", "| --- |" + " ---: |" * 5]
    times = []
    for number, (name, work, config, input, count, files) in enumerate(runs):
        seconds, peak = _apart(work, config, folder / input, folder / f"out-{number}")
        times.append(seconds)
        lines.append(
            f"| {name} | {count:,} | {files:,} | {seconds:.1f} | {count / seconds:,.0f} | {peak:,.0f} MB |"
        )
        print(lines[-1], file=sys.stderr)
    verdict = f"On {rows:,} rows, `score` takes {times[1] / times[0]:.2f}× as long as the bare loop."
    return "\n".join([*lines, "", verdict])


def _apart(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _prepare(folder: Path, rows: int) -> list[Path]:
    """Writes the inputs, trains both learners, and returns their configs."""
    from leastcost.flows.train import train

    task = json.loads((SUITE / "tasks.json").read_text())[TASK]
    table = pq.read_table(SUITE / task["file"]).replace_schema_metadata()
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
    pq.write_table(table, folder / "boosting.parquet")
    pq.write_table(table.take(random.permutation(len(table))[:BLEND_TRAINING_ROWS]), folder / "blend.parquet")

    configs = []
    for learner in ("boosting", "blend"):
        data = {"path": f"{learner}.parquet", "label": task["label"], "id": "id", "exclude": task["exclude"]}
        keys = {
            "name": learner,
            "data": data,
            "costs": task["costs"],
            "strategy": "plain",
            "learner": learner,
        }
        configs.append(folder / f"{learner}.yaml")
        configs[-1].write_text(json.dumps(keys))
        train(str(configs[-1]))
    return configs


def _bare_loop(config: Path, input: Path, output: Path) -> tuple[float, float]:
    """The least that anyone could do: no costs, no decision and no checks, only the id and a probability."""
    from leastcost import load_model

    model = load_model(config).model
    booster, features = model.predictor.classifier.trees_.booster, list(model.features.columns)
    schema = pa.schema({"id": pa.int64(), "p": pa.float32()})
    started = time.perf_counter()
    with pq.ParquetWriter(output, schema) as writer:
        for batch in pq.ParquetFile(input, pre_buffer=False).iter_batches(1 << 17, columns=["id", *features]):
            X = np.stack([batch[name].to_numpy() for name in features], axis=1, dtype=np.float32)
            p = booster.inplace_predict(X, validate_features=False)
            writer.write_table(pa.table([batch["id"], p], schema=schema))
    return time.perf_counter() - started, _peak_megabytes()


def _flow(config: Path, input: Path, output: Path) -> tuple[float, float]:
    from prefect import flow, task

    from leastcost.flows.score import score

    # Prefect's start-up is left out: its first flow and task load modules and open connections.
    flow(lambda: task(lambda: None, name="nothing")(), name="start-up")()
    started = time.perf_counter()
    score(str(config), str(input), str(output))
    return time.perf_counter() - started, _peak_megabytes()


def _peak_megabytes() -> float:
    # Unlike `ru_maxrss`, this does not start from the peak of the parent process.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    print(measure(int(sys.argv[1]) if len(sys.argv) > 1 else ROWS))
