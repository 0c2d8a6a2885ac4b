"""Writes an archive of a deployment that the installed leastcost left in the middle of a day.

    uv run python tests/compatibility/make_deployment.py NEW_FOLDER NAME

The folder's path ends up in the records, so choose one that says nothing about you.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from deltalake import write_deltalake

from leastcost import demo, load_model
from leastcost.flows import monitor, score, train

PER_DAY, HISTORY_DAYS, LIMIT = 200, 15, 12
QUEUE = {
    "name": "queue",
    "data": {
        "path": "history.parquet",
        "label": "defaulted",
        "id": "loan_id",
        "time": "applied_at",
        "segments": ["sex"],
        "exclude": ["sex", "customer_id"],
    },
    "costs": {
        "approve": {"no": "-0.05 * amount", "yes": "0.75 * amount"},
        "decline": {"no": "0.1 * amount", "yes": 0},
        "review": {"no": 4, "yes": 4},
    },
    "strategy": "plain",
    "learner": "logistic",
    "capacity": {"review": LIMIT},
    "capacity_per": "day",
    "score": {"input": "arrivals", "output": "decisions/arrived"},
    "monitor": {"labels": "labels"},
}
TABLE = QUEUE | {"name": "table", "score": {"input": "table", "output": "appended"}}


def day(number):
    """The loans of one day after the history, in order of time. The history's days are negative."""
    number += HISTORY_DAYS
    frame = demo.loans(PER_DAY, seed=number, first_id=number * PER_DAY)
    since = pd.to_timedelta(np.arange(PER_DAY) * 86_400 // PER_DAY, "s")
    return frame.assign(
        applied_at=(pd.Timestamp("2025-01-01") + pd.Timedelta(days=number) + since).as_unit("us"),
        sex=np.where(frame["loan_id"] % 3, "f", "m"),
    )


def write(folder, name, frame):
    (folder / name).parent.mkdir(exist_ok=True)
    frame.to_parquet(folder / name, index=False)
    return str(folder / name)


if __name__ == "__main__":
    folder, archive = Path(sys.argv[1]), Path(__file__).with_name(f"{sys.argv[2]}.tar.xz")
    if archive.exists():
        sys.exit(f"{archive} was released, and stays as it is.")
    folder.mkdir(parents=True)
    write(folder, "history.parquet", pd.concat(map(day, range(-HISTORY_DAYS, 0))))
    queue, table = folder / "queue.yaml", folder / "table.yaml"
    for config, keys in ((queue, QUEUE), (table, TABLE)):
        config.write_text(json.dumps(keys))
        train(str(config))
    rows = [day(number).drop(columns="defaulted") for number in range(3)]
    # Days 0 and 1 are over and have their labels. Of day 2, the first 120 rows have come.
    score(str(queue), write(folder, "named/0.parquet", rows[0]), str(folder / "decisions/0"))
    write(folder, "arrivals/1.parquet", rows[1])
    write(folder, "arrivals/2-early.parquet", rows[2][:50])
    score(str(queue))
    score(str(queue), write(folder, "named/2.parquet", rows[2][50:100]), str(folder / "decisions/2"))
    load_model(queue).decide(rows[2][100:120]).to_parquet(folder / "decided.parquet")
    for appended in (rows[0], rows[1], rows[2][:120]):
        write_deltalake(folder / "table", appended, mode="append")
        score(str(table))
    for number in (0, 1):
        write(folder, f"labels/{number}.parquet", day(number)[["loan_id", "defaulted"]])
    results = {"queue": monitor(str(queue), str(folder / "decisions")), "table": monitor(str(table))}
    for name, result in results.items():
        (folder / f"{name}.json").write_text(result.model_dump_json())
        shutil.rmtree(folder / "store" / name / "work", ignore_errors=True)
    shutil.make_archive(str(archive).removesuffix(".tar.xz"), "xztar", folder)
