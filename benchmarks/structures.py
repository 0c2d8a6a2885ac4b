"""The default beside three simple models on generated structures, at 30, 300 and 3,000 rare rows.

    uv run python benchmarks/structures.py

It resumes from benchmarks/results/structures.csv, and rewrites the table in docs/benchmarks/savings.md.
"""

import numpy as np
import pandas as pd
from generated import MISS, STRUCTURES, Generated
from peers import boosting
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from suite import Lines, publish

from leastcost import AutoCostClassifier

# Draws for each number of rare rows. Settings were chosen on seeds from 100.
SEEDS = {30: 10, 300: 3, 3000: 1}
PEERS = {
    "logistic": LogisticRegression(max_iter=1000),
    "forest": RandomForestClassifier(random_state=0),
    "calibrated boosting": CalibratedClassifierCV(boosting()),
}
MODELS = {
    "leastcost": AutoCostClassifier([[0, MISS], [1, 0]], candidates=["plain", "weights"]),
    **{
        name: make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), peer)
        for name, peer in PEERS.items()
    },
}
results = Lines("structures", ["structure", "rare rows", "seed", "true probabilities", *MODELS])


def run() -> None:
    for rare_rows, seeds in SEEDS.items():
        for structure in STRUCTURES:
            for seed in range(seeds):
                if not results.has(structure, rare_rows, seed):
                    task = Generated.draw(structure, rare_rows, seed)
                    answers = (
                        model.fit(task.train, task.y).predict_proba(task.new)[:, 1]
                        for model in MODELS.values()
                    )
                    saved = np.round([task.savings(p) for p in [task.truth, *answers]], 5)
                    results.add([structure, rare_rows, seed, *saved])


def report() -> None:
    means = results.read().groupby(["structure", "rare rows"]).mean().drop(columns="seed")
    best = means[list(PEERS)].max(axis=1)
    table = pd.DataFrame({"best peer": best, "difference": means["leastcost"] - best})
    table["which peer"] = means[list(PEERS)].idxmax(axis=1)
    publish("savings.md", "structures", means[["true probabilities", "leastcost"]].join(table))


if __name__ == "__main__":
    run()
    report()
