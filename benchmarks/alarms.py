"""How often monitoring alarms: with no shift, with a doubled rare class, and on the seasons' real batches.

    uv run python benchmarks/alarms.py [drawn] [runs] [seasons] [faults] [estimates]

Each model is trained by the train flow. Batches are scored, and monitored without labels and then with them.
The tables go to docs/benchmarks/monitoring.md.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
from measuring import workplace
from seasons import write_config
from sklearn.model_selection import train_test_split
from suite import Task, publish, tasks

from leastcost.config import Config, load_config
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.monitoring.result import MonitorResult
from leastcost.monitoring.run import MonitorRun, sole_run
from leastcost.runs.results import evaluation_of
from leastcost.scoring.batch import score_batch
from leastcost.scoring.run import ScoringRun

UNSHIFTED, DOUBLED = 100, 20
RUNS, RUN_BATCHES, RUN_ROWS = 20, 50, 100
# A real loss: savings below nothing, or this far below the holdout's.
SHORTFALL = 0.05
# A fault costs money if it lowers a batch's savings by this much.
HARM = 0.01
SEEDS = (0, 1)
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
    scorer, random = ScoringRun.find(config), np.random.default_rng(batches)
    input, output = str(folder / "batch.parquet"), str(folder / "decisions")
    without, with_labels, estimates = 0, 0, Counter()
    for _ in range(batches):
        drawn = pool.iloc[random.choice(len(pool), rows, p=chances / chances.sum())]
        drawn.assign(row=np.arange(rows)).to_parquet(input, index=False, use_dictionary=False)
        score_batch(scorer, Source.open(input), Location.of(output), overwrite=True)
        result = MonitorRun(config, output).examine()
        without += result.breached
        with_labels += MonitorRun(config, output, input).examine().breached
        findings = result.batches[0].findings
        estimates.update({f.subject: f.found / batches for f in findings if f.topic == "estimated_share"})
    return without, with_labels, estimates


def halves(name: str) -> tuple[Task, pd.DataFrame, pd.DataFrame, object, np.ndarray]:
    """The task, its training rows, the pool, the rare class, and chances by which that class doubles."""
    task = tasks("suite")[name]
    frame, label = task.frame, task.spec["label"]
    training, pool = train_test_split(frame, test_size=0.5, stratify=frame[label], random_state=0)
    rare = pool[label].value_counts().idxmin()
    is_rare = (pool[label] == rare).to_numpy()
    return task, training, pool, rare, np.where(is_rare, 2, (1 - 2 * is_rare.mean()) / (1 - is_rare.mean()))


def measure(folder: Path, name: str, decide: str, rows: int) -> list[object]:
    task, training, pool, rare, doubling = halves(name)
    config, share = trained(folder, task.spec, decide, training), np.mean(doubling == 2)
    *false_alarms, _ = watch_batches(folder, config, pool, np.ones(len(pool)), rows, UNSHIFTED)
    *caught, estimates = watch_batches(folder, config, pool, doubling, rows, DOUBLED)
    estimate = f"{estimates[str(rare)]:.2%}, truly {2 * share:.2%}"
    probabilities = "yes" if decide == "minimum_cost" else "no"
    return [name, probabilities, f"{share:.2%}", f"{rows:,}", *false_alarms, *caught, estimate]


def drawn(scratch: Path) -> pd.DataFrame:
    lines = [measure(scratch / str(number), *trial) for number, trial in enumerate(TRIALS)]
    return pd.DataFrame(lines, columns=HEADER).set_index(HEADER[0])


def runs(scratch: Path) -> pd.DataFrame:
    """Runs of many small batches."""
    task, training, pool, _, doubling = halves("give_me_some_credit")
    config = trained(folder := scratch / "runs", task.spec, "minimum_cost", training)
    scorer, random, lines = ScoringRun.find(config), np.random.default_rng(0), {}
    for shift, chances, count in [("none", np.ones(len(pool)), RUNS), ("rare class doubled", doubling, 5)]:
        line = Counter(runs=count)
        for run in range(count):
            input, output = folder / f"in-{shift}-{run}", folder / f"out-{shift}-{run}"
            rows = pool.iloc[random.choice(len(pool), RUN_BATCHES * RUN_ROWS, p=chances / chances.sum())]
            input.mkdir()
            for number, batch in rows.assign(row=np.arange(len(rows))).groupby(
                np.arange(len(rows)) // RUN_ROWS
            ):
                batch.to_parquet(file := input / f"{number}.parquet", index=False)
                score_batch(scorer, Source.open(file), Location.of(output / str(number)))
            line["with a breach"] += MonitorRun(config, str(output)).examine().breached
            line["with labels"] += MonitorRun(config, str(output), str(input)).examine().breached
        lines[shift] = line
    return pd.DataFrame(lines.values(), pd.Index(lines, name="shift"))


def monitored(config: Config, output: Path, labels: str = "") -> MonitorResult:
    with sole_run(config, str(output), labels) as watch:
        result = watch.examine()
        watch.remember()
    return result


def decided_periods(
    task: Task, folder: Path, **keys: object
) -> Iterator[tuple[ScoringRun, pd.DataFrame, Path]]:
    """The model of period 0 decides each later period, under these further keys."""
    from leastcost.flows import train

    path = write_config(task, folder, "boosting")
    (_, history), *periods = task.frame.groupby("period")
    if not (folder / "store").exists():
        history.to_parquet(folder / "rows.parquet")
        train(str(path))
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))
    scorer, run = ScoringRun.find(load_config(path)), Path(mkdtemp(dir=folder))
    (run / "in").mkdir()
    for period, rows in periods:
        rows.to_parquet(input := run / "in" / f"{period}.parquet", index=False)
        score_batch(scorer, Source.open(input), Location.of(output := run / "out" / str(period)))
        yield scorer, rows, output


def replay(task: Task, folder: Path) -> pd.DataFrame:
    """A line for each period. Its loss is counted apart from the monitor."""
    lines = []
    for scorer, rows, output in decided_periods(task, folder):
        early, late = (
            monitored(scorer.config, output.parent, labels) for labels in ("", str(output.parents[1] / "in"))
        )
        topics = {finding.topic for batch in late.batches for finding in batch.breaches}
        savings = task.savings(rows, pd.read_parquet(output)["decision"])
        lines.append(
            {
                "loss": savings < max(scorer.version.manifest.savings - SHORTFALL, 0),
                "without labels": early.breached,
                "with labels": early.breached or late.breached,
                "in money": bool(topics & {"savings", "realised_cost"}),
            }
        )
    return pd.DataFrame(lines)


def seasons(scratch: Path) -> pd.DataFrame:
    found = {name: replay(task, scratch / name) for name, task in tasks("seasons").items()}
    lines = {
        name: {"batches": len(periods), "with a real loss": periods["loss"].sum()}
        | {
            f"breaches {kind}": f"{breached.sum()} ({(breached & periods['loss']).sum()})"
            for kind, breached in periods.drop(columns="loss").items()
        }
        for name, periods in (found | {"all": pd.concat(found.values(), ignore_index=True)}).items()
    }
    return pd.DataFrame(lines.values(), pd.Index(lines, name="task"))


def faulty(scorer: ScoringRun, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The key columns are the strongest numbers and the strongest category that no cost reads."""
    kinds, priced = scorer.decider.model.features.kinds, scorer.decider.costs.columns
    ranked = [name for name in evaluation_of(scorer.version).diagnostics.importance if name not in priced]
    (first, second, *_), categories = (
        [name for name in dict.fromkeys([*ranked, *kinds]) if kinds.get(name) == kind and name not in priced]
        for kind in ("number", "category")
    )
    changes = {
        "nulled": {first: np.nan},
        "× 100": {first: rows[first] * 100.0},
        "÷ 100": {first: rows[first] / 100},
        "swapped": {first: rows[second], second: rows[first]},
    }
    if categories:
        changes["unseen values"] = {categories[0]: "new " + rows[categories[0]].astype(str)}
    return {fault: rows.assign(**columns) for fault, columns in changes.items()}


def caught(task: Task, folder: Path) -> Iterator[dict[str, object]]:
    """Each faulty batch is monitored alone, without labels."""
    for scorer, rows, output in decided_periods(task, folder):
        sound = task.savings(rows, pd.read_parquet(output)["decision"])
        input, trial = folder / "faulty.parquet", folder / "faulty"
        for fault, changed in faulty(scorer, rows).items():
            changed.to_parquet(input, index=False)
            score_batch(scorer, Source.open(input), Location.of(trial), overwrite=True)
            if task.savings(rows, pd.read_parquet(trial)["decision"]) < sound - HARM:
                breached = MonitorRun(scorer.config, str(trial)).examine().breached
                print(task.name, output.name, fault, breached, flush=True)
                yield {"fault": fault, "caught": breached}


def faults(scratch: Path) -> pd.DataFrame:
    lines = pd.DataFrame(
        line for name, task in tasks("seasons").items() for line in caught(task, scratch / name)
    )
    groups = pd.concat([lines, lines.assign(fault="all")]).groupby("fault", sort=False)["caught"]
    found = {
        "batches where it costs money": groups.size(),
        "caught": groups.sum(),
        "share": groups.mean().map("{:.0%}".format),
    }
    return pd.DataFrame(found)


def covers(task: Task, folder: Path, seed: int) -> Iterator[dict[str, float]]:
    """For each period with hidden labels, whether the intervals hold the truth of the rows they speak for."""
    action = task.spec["reveals"]
    for scorer, rows, output in decided_periods(task, folder, reveals=action, explore="1%", seed=seed):
        decided = pd.read_parquet(output)
        seen, possible = (decided["decision"] == action).to_numpy(), (decided["propensity"] > 0).to_numpy()
        rows[seen][["row_id", task.spec["label"]]].to_parquet(labels := folder / "labels.parquet")
        if estimate := MonitorRun(scorer.config, str(output), str(labels)).examine().estimate:
            each = np.flatnonzero(possible)
            truth = pd.DataFrame(task.costs(rows)[each, :, task.codes(rows)[each]], columns=task.actions)
            cost = truth.to_numpy()[
                np.arange(len(each)), task.actions.searchsorted(decided["decision"][each])
            ].sum()
            savings = 1 - cost / truth[estimate.constant_action].sum()
            yield {
                "cost covered": estimate.cost_interval[0] <= cost <= estimate.cost_interval[1],
                "savings covered": estimate.savings_interval[0] <= savings <= estimate.savings_interval[1],
                "rows with no chance": 1 - possible.mean(),
            }


def estimates(scratch: Path) -> pd.DataFrame:
    lines = pd.DataFrame(
        {"task": name, **line}
        for name, task in tasks("seasons").items()
        for seed in SEEDS
        for line in covers(task, scratch / name, seed)
    )
    groups = pd.concat([lines, lines.assign(task="all")]).groupby("task", sort=False)
    return pd.concat([groups.size().rename("batches"), groups.mean().map("{:.0%}".format)], axis=1)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (drawn, runs, seasons, faults, estimates)}
    with workplace() as scratch:
        for name in sys.argv[1:] or parts:
            publish("monitoring.md", name, parts[name](scratch))
