"""How often monitoring alarms on batches with no shift, and on batches whose rare class has doubled.

    uv run python benchmarks/alarms.py

Each model is trained by the train flow on half of a data set. Batches are drawn with replacement from the
other half, scored, and monitored without labels and then with them. The table goes to docs/monitoring.md.
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import workplace
from sklearn.model_selection import train_test_split
from suite import publish, tasks

from leastcost.config import Config, load_config
from leastcost.data.location import Location
from leastcost.data.source import Source
from leastcost.monitoring.watch import Watch
from leastcost.scoring.batch import score_batch
from leastcost.scoring.scorer import Scorer

UNSHIFTED, DOUBLED = 100, 20
# Data set, `decide`, rows in a batch.
TRIALS = [
    ("kdd2004", "minimum_cost", 10_000),
    ("give_me_some_credit", "minimum_cost", 5_000),
    ("mammography", "minimum_cost", 2_000),
    ("mammography", "predict", 2_000),
]
HEADER = [
    "data set",
    "probabilities",
    "rare class",
    "rows a batch",
    f"false alarms in {UNSHIFTED}",
    "with labels",
    f"doubled, caught in {DOUBLED}",
    "caught with labels",
    "mean estimate of the doubled share",
]


def trained(folder: Path, task: dict, decide: str, rows: pd.DataFrame) -> Config:
    from leastcost.flows import train

    folder.mkdir()
    rows.assign(row=np.arange(len(rows))).to_parquet(folder / "training.parquet")
    config = {
        "name": "alarms",
        "data": {"path": "training.parquet", "label": task["label"], "id": "row", "exclude": task["exclude"]},
        "costs": task["costs"],
        "learner": "boosting",
        "strategy": "plain" if decide == "minimum_cost" else "weights",
        "decide": decide,
    }
    (folder / "alarms.yaml").write_text(json.dumps(config))
    train(str(folder / "alarms.yaml"))
    return load_config(folder / "alarms.yaml")


def watch_batches(
    folder: Path, config: Config, pool: pd.DataFrame, chances: np.ndarray, rows: int, batches: int
) -> tuple[int, int, dict[str, float]]:
    """Batches with a breach without labels and with them, and the mean estimate of each class's share."""
    scorer, random = Scorer.find(config), np.random.default_rng(batches)
    input, output = str(folder / "batch.parquet"), str(folder / "decisions")
    without, with_labels, estimates = 0, 0, Counter()
    for _ in range(batches):
        drawn = pool.iloc[random.choice(len(pool), rows, p=chances / chances.sum())]
        drawn.assign(row=np.arange(rows)).to_parquet(input, index=False, use_dictionary=False)
        score_batch(scorer, Source.open(input), Location.of(output), overwrite=True)
        result = Watch(config, output).examine()
        without += result.breached
        with_labels += Watch(config, output, input).examine().breached
        findings = result.batches[0].findings
        estimates.update({f.subject: f.found / batches for f in findings if f.topic == "estimated_share"})
    return without, with_labels, estimates


def measure(folder: Path, name: str, decide: str, rows: int) -> list[object]:
    task = tasks("suite")[name]
    frame, label = task.frame, task.spec["label"]
    training, pool = train_test_split(frame, test_size=0.5, stratify=frame[label], random_state=0)
    rare = pool[label].value_counts().idxmin()
    is_rare = (pool[label] == rare).to_numpy()
    share = is_rare.mean()
    doubling = np.where(is_rare, 2, (1 - 2 * share) / (1 - share))
    config = trained(folder, task.spec, decide, training)
    *false_alarms, _ = watch_batches(folder, config, pool, np.ones(len(pool)), rows, UNSHIFTED)
    *caught, estimates = watch_batches(folder, config, pool, doubling, rows, DOUBLED)
    estimate = f"{estimates[str(rare)]:.2%}, truly {2 * share:.2%}"
    probabilities = "yes" if decide == "minimum_cost" else "no"
    return [name, probabilities, f"{share:.2%}", f"{rows:,}", *false_alarms, *caught, estimate]


if __name__ == "__main__":
    with workplace() as scratch:
        lines = [measure(scratch / str(number), *trial) for number, trial in enumerate(TRIALS)]
    publish("monitoring.md", "alarms", pd.DataFrame(lines, columns=HEADER).set_index(HEADER[0]))
