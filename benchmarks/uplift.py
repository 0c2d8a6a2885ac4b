"""Offers on generated customers, whose true effects are known, beside the peers.

    uv run python benchmarks/uplift.py [--seeds 0 1 2 3 4] [--rows 5000 50000]

A leaver costs 100 and an offer 4. It resumes from benchmarks/results/uplift.csv, and rewrites the table in
docs/benchmarks/actions.md.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.special import expit
from suite import Lines, publish
from uplift_peers import PEERS

from leastcost import Costs
from leastcost.model import Model
from leastcost.runs.actions import with_chances
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import decisions_of, measure
from leastcost.training.plan import Plan
from leastcost.training.selection import build

TABLE = Costs({"none": {0: 0, 1: 100}, "offer": {0: 4, 1: 104}}).resolve(["0", "1"], [1, 1])
CASES = ["no effect", "constant", "follows the risk", "unlike the risk", "harms some", "not random"]
OURS = "leastcost"
RESULTS = Lines(
    "uplift", ["method", "case", "rows", "seed", "gain", "possible", "baseline", "covered", "seconds"]
)
NEW_ROWS, HOLDOUTS = 40_000, 8


def customers(case: str, rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    """Their columns, their actions, whether each left, and the true chances of that [row, action]."""
    random = np.random.default_rng([seed, rows])
    x = random.normal(size=(10, rows))
    x[3], x[7] = x[3] > 0, np.exp(x[7])
    risk = 0.07 + 0.8 * expit(-2.2 + 0.9 * x[0] - 0.6 * np.abs(x[1]) + 0.6 * x[2] * x[3] + 0.5 * (x[4] > 0.5))
    treated = {
        "no effect": risk,
        "constant": risk - 0.06,
        "follows the risk": 0.75 * risk,
        "unlike the risk": risk * (1 - 0.7 * (x[5] > 0.3) * (x[6] > -0.8)),
        "harms some": risk * np.exp(-0.5 * np.tanh(x[5] + 0.5 * x[1])).clip(None, 0.98 / risk),
        "not random": risk * (1 - 0.5 * expit(2 * x[5])),
    }[case]
    chance = 0.05 + 0.9 * expit(1.2 * x[0] + 0.8 * x[2] - 0.5) if case == "not random" else 0.5
    taken, p = (random.random(rows) < chance) * 1, np.column_stack([risk, treated])
    return pd.DataFrame(x.T).add_prefix("x"), taken, (random.random(rows) < p[np.arange(rows), taken]) * 1, p


def dataset(frame: pd.DataFrame, taken: np.ndarray, y: np.ndarray) -> Dataset:
    """As `train` loads it where no propensity is on record."""
    return with_chances(Dataset.of(frame, y, TABLE, taken=taken), np.full(len(y), np.nan), 0)[0]


def covered(model: Model, new: tuple, risks: np.ndarray) -> float:
    """The share of holdouts of 5,000 new rows whose interval has the true gain of the rows it counts."""
    whole, hits = dataset(*new[:3]).encoded(model.features, new[0]), []
    for rows in np.array_split(np.arange(NEW_ROWS), HOLDOUTS):
        holdout = whole.take(rows)
        outcome = measure(holdout, decided := decisions_of(model.predictor, holdout), None, 0)
        true = (risks[rows, TABLE.actions.index(outcome.constant_action)] - risks[rows, decided.actions]) @ (
            holdout.chance > 0
        )
        hits.append(outcome.over_constant.low - 1e-6 <= true <= outcome.over_constant.high + 1e-6)
    return float(np.mean(hits))


def run(method: str, case: str, rows: int, seed: int) -> list[object]:
    (frame, taken, y, _), new = customers(case, rows, seed), customers(case, NEW_ROWS, 1000 + seed)
    risks, started, share = 100 * new[3] + [0, 4], time.perf_counter(), np.nan
    if method == OURS:
        model = build(dataset(frame, taken, y), Plan()).model
        seconds, p = time.perf_counter() - started, model.probabilities(new[0])[:, :, 1]
        share = covered(model, new, risks)
    else:
        p = PEERS[method](frame.to_numpy(), taken, y, new[0].to_numpy())
        seconds = time.perf_counter() - started
    baseline, paid = (
        risks.mean(axis=0).min(),
        risks[np.arange(NEW_ROWS), (100 * p + [0, 4]).argmin(axis=1)].mean(),
    )
    figures = baseline - paid, baseline - risks.min(axis=1).mean(), baseline, share
    return [method, case, rows, seed, *np.round(figures, 4), round(seconds, 1)]


def report() -> None:
    results = RESULTS.read().query("seed < 5")
    gains = results.pivot_table("gain", ["case", "rows"], "method", sort=False)
    ours = results[results["method"] == OURS].groupby(["case", "rows"], sort=False)
    table, peers = ours[["possible"]].mean().assign(**{OURS: gains[OURS]}), gains.drop(columns=OURS)
    allowed = np.maximum(0.03 * table["possible"], 0.002 * ours["baseline"].mean())
    table = table.assign(
        **{"best peer": peers.max(axis=1), "which": peers.idxmax(axis=1), "may be behind by": allowed}
    )
    publish("actions.md", "generated", table.assign(covered=ours["covered"].mean().map("{:.0%}".format)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="*", type=int, default=range(5))
    parser.add_argument("--rows", nargs="*", type=int, default=[5000, 50_000])
    arguments = parser.parse_args()
    for line in (
        (m, c, r, s) for r in arguments.rows for s in arguments.seeds for c in CASES for m in (OURS, *PEERS)
    ):
        if not RESULTS.has(*line):
            RESULTS.add(run(*line))
    report()
