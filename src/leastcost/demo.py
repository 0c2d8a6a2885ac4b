"""Synthetic loans, for the demo and the example configs. No row describes a real person."""

from importlib.resources import files
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

NOTICE = "# Made by `leastcost demo`. The data beside this file is synthetic: seeded random numbers.\n"


def loans(rows: int, seed: int = 0, first_id: int = 0) -> pd.DataFrame:
    """Synthetic loans, of which about one in fifteen defaults.

    Parameters
    ----------
    rows, seed, first_id : int
        The number of loans, the random seed, and the first `loan_id`. Later ids have later dates.

    Returns
    -------
    DataFrame
        The label is `defaulted`: "yes" or "no".

    Examples
    --------
    >>> loans(3, first_id=10)["loan_id"].tolist()
    [10, 11, 12]
    """
    rng = np.random.default_rng(seed)
    income = rng.lognormal(7.7, 0.5, rows).round(-1)
    amount = (income * rng.lognormal(-1.7, 0.6, rows)).round()
    age, debt_ratio = rng.integers(19, 76, rows), rng.beta(2, 4, rows).round(3)
    late, homeowner = rng.poisson(0.2 + debt_ratio), rng.random(rows) < age / 100
    purpose = rng.choice(["car", "home", "business", "education", "other"], rows, p=[0.3, 0.3, 0.1, 0.1, 0.2])
    log_odds = -5.4 + 0.9 * late + 5 * debt_ratio**2 + 2.5 * amount / income - 0.7 * homeowner
    log_odds += 1.2 * (purpose == "business") + 1.1 * (age < 27) * (debt_ratio > 0.3)
    ids = first_id + np.arange(rows)
    return pd.DataFrame(
        {
            "loan_id": ids,
            "customer_id": first_id + rng.integers(0, rows, rows),
            "applied_at": pd.Timestamp("2025-01-01") + pd.to_timedelta(ids * 20, unit="min"),
            "amount": amount,
            "income": np.where(rng.random(rows) < 0.04, np.nan, income),
            "age": age,
            "debt_ratio": debt_ratio,
            "late_payments": late,
            "purpose": purpose,
            "region": rng.choice(["north", "east", "south", "west"], rows),
            "homeowner": homeowner,
            "branch_notes": "synthetic",
            "defaulted": np.where(rng.random(rows) < expit(log_odds), "yes", "no"),
        }
    )


def set_up(parent: Path) -> tuple[Path, Path]:
    """A new folder with a config, labelled loans and a new batch. Gives the config and the batch."""
    names = ("leastcost-demo" if number == 1 else f"leastcost-demo-{number}" for number in count(1))
    folder = next(parent / name for name in names if not (parent / name).exists())
    (folder / "data").mkdir(parents=True)
    config, batch = folder / "loans.yaml", folder / "data" / "new_loans.parquet"
    example = (files("leastcost.configs") / "loans.yaml").read_text(encoding="utf-8")
    config.write_text(NOTICE + example.replace("name: loans", "name: synthetic-loans"), encoding="utf-8")
    loans(12_000).to_parquet(folder / "data" / "loans.parquet")
    loans(2_000, seed=1, first_id=12_000).drop(columns="defaulted").to_parquet(batch)
    return config, batch
