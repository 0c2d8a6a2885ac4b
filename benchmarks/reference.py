"""A published MetaCost experiment on samples of kdd2004, repeated 20 times, beside the default.

    uv run python benchmarks/reference.py

The table goes to docs/benchmarks/savings.md.
"""

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import train_test_split
from suite import Task, publish, tasks

from leastcost import AutoCostClassifier, MetaCostClassifier

SAMPLES, ROWS = 20, 10_000
COSTS = [[0, 100], [1, 0]]


def measure(task: Task, seed: int) -> list[dict]:
    sample = task.frame.sample(ROWS, random_state=seed)
    X, X_test, y, y_test = train_test_split(
        task.features(sample), task.codes(sample), test_size=0.3, random_state=seed
    )
    logistic = LogisticRegression(solver="newton-cg")
    models = {
        "plain": logistic,
        "MetaCost, equal costs": MetaCostClassifier(logistic, None, random_state=seed),
        "`class_weight={0: 1, 1: 100}`": LogisticRegression(solver="newton-cg", class_weight={0: 1, 1: 100}),
        "MetaCost": MetaCostClassifier(logistic, COSTS, random_state=seed),
        "leastcost's default": AutoCostClassifier(COSTS, candidates=("plain", "weights")),
    }
    rows = []
    for name, model in models.items():
        passed, alarms, misses, caught = confusion_matrix(y_test, model.fit(X, y).predict(X_test)).ravel()
        rows.append(
            {
                "method": name,
                "true negatives": passed,
                "false alarms": alarms,
                "misses": misses,
                "true positives": caught,
                "cost": COSTS[1][0] * alarms + COSTS[0][1] * misses,
                "ROC AUC": roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]),
            }
        )
    print(f"sample {seed}: costs", *(row["cost"] for row in rows), flush=True)
    return rows


def spread(values: pd.Series) -> str:
    digits = {"ROC AUC": 3, "cost": 0}.get(values.name, 1)
    return f"{values.mean():,.{digits}f} ± {values.std():,.{digits}f}"


def main() -> None:
    task = tasks("suite")["kdd2004"]
    found = pd.DataFrame(row for seed in range(SAMPLES) for row in measure(task, seed))
    table = {
        name: rows.drop(columns="method").apply(spread) for name, rows in found.groupby("method", sort=False)
    }
    publish("savings.md", "reference", pd.DataFrame(table).T.rename_axis("method"))


if __name__ == "__main__":
    main()
