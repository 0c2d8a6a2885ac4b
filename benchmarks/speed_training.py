"""Training: the default beside calibrated boosting, and data that exceeds the memory budget."""

import json
import os
import sys
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np
import pandas as pd
import psutil
from measuring import Measured, apart, timed, workplace
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from suite import Task, tasks

from leastcost import AutoCostClassifier, demo, load_model

CAP = 4 * 10**9
MILLION = 1_000_000


def configure(folder: Path, task: Task, rows: pd.DataFrame, name: str, **keys: object) -> Path:
    rows.to_parquet(folder / f"{name}.parquet")
    data = {"path": f"{name}.parquet", "label": task.spec["label"], "exclude": task.spec["exclude"]}
    config = folder / f"{name}.yaml"
    config.write_text(json.dumps({"name": name, "data": data, "costs": task.spec["costs"], **keys}))
    return config


def enforce_cap() -> None:
    """Like a container's limit, this counts resident memory. `setrlimit` would count mere reservations."""
    process = psutil.Process()
    while process.memory_info().rss <= CAP:
        time.sleep(0.02)
    process.kill()


def train(config: Path) -> Measured:
    from leastcost import flows

    Thread(target=enforce_cap, daemon=True).start()
    return timed(lambda: flows.train(str(config)).savings)


def fit(task: Task) -> Measured:
    model = AutoCostClassifier(task.spec["costs"], task.spec["exclude"])
    return timed(lambda: model.fit(task.inputs(task.frame), task.labels(task.frame)).strategy_)


def peer(task: Task) -> Measured:
    model, X = (
        CalibratedClassifierCV(HistGradientBoostingClassifier()),
        pd.get_dummies(task.features(task.frame)),
    )
    return timed(lambda: model.fit(X, task.labels(task.frame)).classes_)


def default() -> pd.DataFrame:
    kdd, german = (tasks("suite")[name] for name in ("kdd2004", "german_credit"))
    with workplace() as folder:
        trained = apart(train, configure(folder, kdd, kdd.frame, "kdd"))
        # Only the flows set this.
        del os.environ["GOMP_SPINCOUNT"]
        runs = {
            "`train`, all of kdd2004": (trained, apart(peer, kdd)),
            "`AutoCostClassifier.fit`, german_credit": (apart(fit, german), apart(peer, german)),
        }
    return pd.DataFrame(
        [
            (run, str(mine), str(theirs), f"{mine.seconds / theirs.seconds:.1f}×")
            for run, (mine, theirs) in runs.items()
        ],
        columns=["run", "leastcost", "calibrated boosting", "ratio"],
    )


def starting() -> pd.DataFrame:
    """The peer is a flow that does nothing, on Prefect's own temporary server."""
    task, lines = tasks("suite")["german_credit"], []
    nothing = (
        "import prefect, sys; prefect.flow(lambda: print('Checking', file=sys.stderr), name='nothing')()"
    )
    with TemporaryDirectory() as folder:
        config = configure(Path(folder), task, task.frame, "german", strategy="plain", learner="logistic")
        ours = [Path(sys.executable).with_name("leastcost"), "train", config, "--force"]
        for home in ("new", "used"):
            mine, theirs = (
                seconds_to_start(command, f"{folder}/{name}")
                for name, command in {"ours": ours, "theirs": [sys.executable, "-c", nothing]}.items()
            )
            lines.append((home, f"{mine:.1f} s", f"{theirs:.1f} s", f"{mine / theirs:.2f}×"))
    return pd.DataFrame(lines, columns=["Prefect's home", "`leastcost train`", "an empty flow", "ratio"])


def seconds_to_start(command: list, home: str) -> float:
    import leastcost.tasks  # noqa: F401  (the peer gets the same defaults)

    settings = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"} | {
        "PREFECT_HOME": home
    }
    start = time.perf_counter()
    with Popen(command, env=settings, stdout=DEVNULL, stderr=PIPE, text=True) as run:
        return min([time.perf_counter() - start for line in run.stderr if "Checking" in line])


def large() -> pd.DataFrame:
    lines = []
    with workplace() as folder:
        (folder / "loans").mkdir()
        for number in range(20):
            rows = demo.loans(MILLION, seed=number).drop(columns=["loan_id", "customer_id", "branch_notes"])
            rows.drop(columns="applied_at").to_parquet(folder / "loans" / f"{number:02d}.parquet")
        for millions, path in ((2, "loans/0[01].parquet"), (20, "loans")):
            config = folder / f"{millions}.yaml"
            costs = {
                "approve": {"no": 0, "yes": "0.75 * amount"},
                "decline": {"no": "0.04 * amount", "yes": 0},
            }
            keys = {"data": {"path": path, "label": "defaulted"}}
            config.write_text(json.dumps({"name": str(millions), "costs": costs, **keys}))
            run = apart(train, config)
            kept = json.loads((folder / f"store/{millions}/versions/v1/manifest.json").read_text())["rows"]
            lines.append((f"{millions * MILLION:,}", f"{kept:,}", str(run), run.result))
    return pd.DataFrame(lines, columns=["rows", "rows kept", "`train`", "savings"])


def sampled() -> pd.DataFrame:
    lines = []
    with workplace() as folder:
        from leastcost import flows

        for name, memory in (("give_me_some_credit", "120MB"), ("kdd2004", "360MB")):
            task, found = tasks("suite")[name], {}
            for budget in ("4GB", memory):
                for seed in task.seeds:
                    rows, test = task.split(seed)
                    keys = {"strategy": "plain", "learner": "boosting", "memory": budget}
                    config = configure(folder, task, rows, f"{name}-{budget}-{seed}", **keys)
                    manifest = Path(flows.train(str(config)).report).with_name("manifest.json")
                    saved = task.savings(test, load_model(config).decide(test)["decision"])
                    found.setdefault(budget, []).append((json.loads(manifest.read_text())["rows"], saved))
            (every, full), (kept, thin) = (np.mean(runs, axis=0) for runs in found.values())
            lines.append((name, f"{kept:,.0f} of {every:,.0f}", thin, full))
    return pd.DataFrame(lines, columns=["data", "rows kept", "savings", "savings on all rows"])
