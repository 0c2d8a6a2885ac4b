"""Writes an archive of what the installed leastcost stores, from generated data. It never replaces one.

    uv run python tests/compatibility/make_store.py NEW_FOLDER NAME

The folder's path ends up in the manifests, so choose one that says nothing about you.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from leastcost import demo
from leastcost.flows import monitor, relabel, score, train

CONFIG = {
    "name": "loans",
    "data": {"path": "loans.parquet", "label": "defaulted", "id": "loan_id", "exclude": ["customer_id"]},
    "costs": {"approve": {"no": 0, "yes": "0.75 * amount"}, "decline": {"no": "0.1 * amount", "yes": 0}},
    "metacost": {"n_estimators": 3},
}
LOGISTIC = {"class": "sklearn.linear_model.LogisticRegression"}
STEPS = [["scale", {"class": "sklearn.preprocessing.StandardScaler"}], ["fit", LOGISTIC]]
PIPELINE = {"class": "sklearn.pipeline.Pipeline", "params": {"steps": STEPS}}
# The last two are stored inside wrappers of ours: one recodes the labels, and one hands weights on.
OWN_CLASSES = [
    LOGISTIC,
    {"class": "xgboost.XGBClassifier", "params": {"n_estimators": 5}},
    {"class": "sklearn.ensemble.BaggingClassifier", "params": {"n_estimators": 2, "estimator": PIPELINE}},
]
TIMED = CONFIG["data"] | {"time": "applied_at", "window": "30d", "where": "amount > 0"}
VERSIONS = [
    *(
        {"strategy": strategy, "learner": learner}
        for learner in ["blend", "boosting", "logistic", "forest", "tree", *OWN_CLASSES[:2]]
        for strategy in ["plain", "weights", "metacost"]
    ),
    {"strategy": "weights", "learner": OWN_CLASSES[2]},
    {"strategy": "weights", "learner": "tree", "decide": "predict"},
    {"strategy": "weights", "learner": "logistic", "weights": "balanced", "priors": {"no": 0.9, "yes": 0.1}},
    {"strategy": "plain", "learner": "logistic", "select": "linear_svc"},
    {"strategy": "auto", "learner": "logistic", "data": CONFIG["data"] | {"time": "applied_at"}},
    {"strategy": "plain", "learner": "boosting", "data": TIMED},
    {"strategy": "plain", "learner": "boosting", "data": TIMED, "recency": {"half_life": "2d"}},
    {"learner": {"scores": "debt_ratio"}},
    {"strategy": "plain", "monotone": {"yes": {"debt_ratio": "up"}}},
]
QUEUE = {
    "data": TIMED | {"incumbent": "was", "segments": ["region"]},
    "strategy": "plain",
    "learner": "boosting",
    "capacity": {"decline": 3},
    "capacity_per": "day",
    "decisions": {"keep": ["amount"], "reasons": 2, "rank": True},
    "store": "queue",
}
OWN_STORE = {"strategy": "plain", "learner": "boosting", "store": "others"}
FRAUD = OWN_STORE | {
    "name": "fraud",
    "data": {
        "path": "fraud.parquet",
        "label": "outcome",
        "id": "payment_id",
        "time": "paid_at",
        "maturity": "1d",
        "entities": ["terminal_id"],
        "tables": {"terminals": {"path": "terminals.parquet", "on": "terminal_id"}},
    },
    "costs": {"pass": {"good": 0, "fraud": "amount"}, "review": {"good": 4, "fraud": 4}},
}
OFFERS = OWN_STORE | {
    "name": "offers",
    "data": {
        "path": "offers.parquet",
        "label": "outcome",
        "id": "customer_id",
        "time": "month",
        "action": "sent",
    },
    "costs": {"none": {"stays": 0, "leaves": "6 * fee"}, "offer": {"stays": 8, "leaves": "6 * fee + 8"}},
    "learner": "blend",
    "budget": {"limit": 200, "spend": {"offer": 8}},
    "capacity_per": "month",
    "explore": "5%",
}


def payments():
    """With a note that tells something of the class."""
    paid, chargebacks, terminals = demo.payments(50, 60)
    fraud, random = paid["payment_id"].isin(chargebacks["payment_id"]), np.random.default_rng(0)
    words = pd.DataFrame(
        random.choice(["red", "tall", "old", "new", "wet", "big", "low", "far"], (len(paid), 5))
    )
    note = words.agg(" ".join, axis=1) + np.where(fraud & (random.random(len(paid)) < 0.3), " urgent", "")
    return paid.assign(note=note, outcome=np.where(fraud, "fraud", "good")), terminals


def offers():
    rows = demo.subscribers(1600)
    sent, month = np.where(rows.index % 2, "offer", "none"), rows.index // 400 * 31
    outcome = rows.pop("if_offer").where(sent == "offer", rows.pop("if_none"))
    return rows.assign(
        sent=sent, outcome=outcome, month=pd.Timestamp("2026-01-01") + pd.to_timedelta(month, "D")
    )


def store_another(folder, keys, rows):
    """Of the last 400 rows, the first half is decided for real, and the second in a dry run."""
    (config := folder / f"{keys['name']}.yaml").write_text(json.dumps(keys))
    rows[:-400].to_parquet(folder / keys["data"]["path"])
    train(config)
    for name, batch in {"real": rows[-400:-200], "dry": rows[-200:]}.items():
        batch.to_parquet(file := folder / f"{keys['name']}-{name}.parquet")
        score(config, file, file.with_suffix(""), dry_run=name == "dry")
    found = monitor(config, folder / f"{keys['name']}-real", folder / f"{keys['name']}-real.parquet")
    config.with_suffix(".json").write_text(found.model_dump_json())
    shutil.rmtree(folder / "others" / keys["name"] / "work")


def loans(rows, seed=0, first_id=0):
    """With a text column of many values, and two that tell of the label only as a pair."""
    frame = demo.loans(rows, seed, first_id)
    number = frame["loan_id"]
    till = (number + (frame["defaulted"] == "yes") * (number % 13 > 0)) % 4
    columns = {"shop": number % 270, "desk": number % 4, "till": till}
    frame["was"] = "approve"
    return frame.assign(**{name: f"{name} " + values.astype(str) for name, values in columns.items()})


if __name__ == "__main__":
    folder, archive = Path(sys.argv[1]), Path(__file__).with_name(f"{sys.argv[2]}.tar.xz")
    if archive.exists():
        sys.exit(f"{archive} was released, and stays as it is.")
    folder.mkdir(parents=True)
    loans(300).to_parquet(folder / "loans.parquet")
    rows = loans(100, seed=1, first_id=300).assign(age=19)
    config, batch = folder / "loans.yaml", str(folder / "batch.parquet")
    rows.to_parquet(batch)
    (batches := folder / "batches").mkdir()
    for number, keys in enumerate(VERSIONS, 1):
        config.write_text(json.dumps(CONFIG | keys))
        version = train(str(config)).version
        # A row counts once, so each version gets ids of its own.
        rows.assign(loan_id=rows["loan_id"] + 1000 * number).to_parquet(own := batches / f"{version}.parquet")
        score(str(config), str(own), str(folder / "decisions" / version), version)
    exploring = {"reveals": ["approve"], "explore": "5%", "score": {"input": "arrivals", "output": "arrived"}}
    config.write_text(json.dumps(CONFIG | exploring))
    (folder / "arrivals").mkdir()
    shutil.copy(batch, folder / "arrivals")
    score(str(config), version=version)
    (queue := folder / "queue.yaml").write_text(json.dumps(CONFIG | QUEUE))
    train(str(queue))
    score(str(queue), batch, str(folder / "queued"))
    monitor(str(queue), str(folder / "queued"), batch)
    shutil.rmtree(folder / "queue/loans/work")
    paid, terminals = payments()
    terminals.to_parquet(folder / "terminals.parquet")
    store_another(folder, FRAUD, paid)
    store_another(folder, OFFERS, offers())
    config.write_text(json.dumps(CONFIG))
    monitored = monitor(str(config), str(folder / "decisions"), str(batches))
    (folder / "monitored.json").write_text(monitored.model_dump_json())
    relabel(str(config), str(folder / "relabelled"))
    shutil.rmtree(folder / "store/loans/work")
    shutil.make_archive(str(archive).removesuffix(".tar.xz"), "xztar", folder)
