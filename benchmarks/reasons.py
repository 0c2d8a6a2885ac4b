"""How faithful the reasons are, beside the `shap` package, and what they add to the time of scoring.

    uv run --with shap python benchmarks/reasons.py [faithfulness] [speed]

The tables go to docs/benchmarks/decisions.md.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from generated import MISS, Generated
from measuring import apart, workplace
from speed_scoring import TASK, _flow, _train
from suite import publish, tasks

from leastcost import load_model

ROWS, BACKGROUND = 100, 30
# The columns that each structure's true risk reads.
CAUSES = {"difference": 2, "thresholds": 3, "interactions": 4, "informative nulls": 3, "noise columns": 3}


def compare(folder: Path, rows: pd.DataFrame, new: pd.DataFrame, data: dict, costs: dict) -> pd.DataFrame:
    """For rows that get the rarer action: each way's first reason, and the lead that resetting it takes."""
    import shap

    from leastcost.flows import train

    folder.mkdir()
    rows.to_parquet(folder / "rows.parquet")
    keys = {"data": data | {"path": "rows.parquet"}, "costs": costs, "decisions": {"reasons": 1}}
    (config := folder / "config.yaml").write_text(
        json.dumps({"name": "reasons", "strategy": "plain", **keys})
    )
    train(str(config))
    decider = load_model(config)
    model, decided = decider.model, decider.decide(new)
    rare = decided["decision"].value_counts().index[-1]
    flagged = new[decided["decision"] == rare].head(ROWS)
    X, background = (
        model.features.transform(each) for each in (flagged, rows.sample(BACKGROUND, random_state=0))
    )
    by_row = np.broadcast_to(decider.costs.array(flagged), (len(X), 2, 2))
    action, sources = decider.costs.actions.index(rare), np.array(model.features.sources)

    def risk(some: np.ndarray) -> np.ndarray:
        return model.predictor.probabilities(some)[:, 1]

    leads = by_row[:, 1 - action] - by_row[:, action]
    slope = leads[:, 1] - leads[:, 0]
    falls = pd.DataFrame(
        {
            name: slope
            * (risk(X) - np.mean([risk(np.where(sources == name, b, X)) for b in background], axis=0))
            for name in model.features.columns
        }
    )
    explainer = shap.PermutationExplainer(risk, shap.maskers.Independent(background), seed=0)
    values = explainer(X, max_evals=max(200, 4 * X.shape[1] + 2), silent=True).values * slope[:, None]
    first = {
        "leastcost": decided.loc[flagged.index, "reason_1"].fillna(falls.columns[0]).to_numpy(),
        "shap": pd.DataFrame(values.T).groupby(sources).sum().idxmax().to_numpy(),
        "best": falls.idxmax(axis=1).to_numpy(),
    }
    moved = {
        way: falls.to_numpy()[range(len(X)), falls.columns.get_indexer(names)] for way, names in first.items()
    }
    return pd.concat({"name": pd.DataFrame(first), "moved": pd.DataFrame(moved)}, axis=1)


def faithfulness(folder: Path) -> None:
    lines = {}

    def line(found: pd.DataFrame, is_cause: Callable[[str], bool] | None = None) -> dict[str, float]:
        ways, moved = ("leastcost", "shap"), found["moved"].sum()
        causes = {f"true cause, {way}": found["name", way].map(is_cause).mean() for way in ways if is_cause}
        return {
            f"lead removed, {way}": moved[way] / moved["best"] if moved["best"] > 0 else np.nan
            for way in ways
        } | causes

    for name, causes in CAUSES.items():
        drawn = Generated.draw(name, rare_rows=300, seed=0)
        costs = {"pass": {"0": 0, "1": MISS}, "flag": {"0": 1, "1": 0}}
        found = compare(folder / name, drawn.train.assign(y=drawn.y), drawn.new, {"label": "y"}, costs)
        lines[f"generated: {name}"] = line(found, lambda column, causes=causes: int(column[1:]) < causes)
    for name in ("give_me_some_credit", "bank_marketing", "german_credit", "kdd2004"):
        task = tasks("suite")[name]
        data = {key: task.spec[key] for key in ("label", "exclude")}
        lines[name] = line(compare(folder / name, *task.split(0), data, task.spec["costs"]))
    publish("decisions.md", "faithfulness", pd.DataFrame(lines).T.rename_axis("data"), ".2f")


def speed(folder: Path) -> None:
    frame, lines = tasks("suite")[TASK].frame, []
    for learner in ("blend", "boosting"):
        plain = apart(_train, folder, TASK, learner)
        asking = plain.with_name("asking.yaml")
        asking.write_text(json.dumps(json.loads(plain.read_text()) | {"decisions": {"reasons": 3}}))
        for rows in (500_000, 2_000_000):
            frame.sample(rows, replace=True, random_state=0).to_parquet(folder / "in.parquet", index=False)
            without, given = (
                apart(_flow, config, folder / "in.parquet", folder / f"out-{time.time_ns()}")
                for config in (plain, asking)
            )
            lines.append(
                (learner, f"{rows:,}", str(without), str(given), f"{given.seconds / without.seconds:.1f}×")
            )
    table = pd.DataFrame(lines, columns=["learner", "rows", "no reasons", "three reasons", "ratio"])
    publish("decisions.md", "speed", table.set_index("learner"))


if __name__ == "__main__":
    with workplace() as scratch:
        for part in (faithfulness, speed):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(scratch)
