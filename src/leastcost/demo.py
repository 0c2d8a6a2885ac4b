"""Synthetic loans, payments and subscribers, for the demo and manual. No row describes a real person."""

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


def payments(days: int, per_day: int = 200, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Synthetic card payments. Fraud comes from terminals that are broken into, and from stolen cards.

    Parameters
    ----------
    days, per_day, seed : int
        The number of days from 1 January 2026, the payments of each, and the random seed.

    Returns
    -------
    payments, chargebacks, terminals : DataFrame
        A chargeback is reported within five days of its payment. No other payment has a label.

    Examples
    --------
    >>> [len(table.columns) for table in payments(2)]
    [5, 3, 2]
    """
    random, rows, cards, terminals = np.random.default_rng(seed), days * per_day, 2 * per_day, per_day // 2
    day, card, terminal = (
        np.sort(random.uniform(0, days, rows)),
        *random.integers([cards, terminals], size=(rows, 2)).T,
    )
    online = np.arange(terminals) % 4 == 0
    broken = (day + random.uniform(0, 400, terminals)[terminal]) % np.where(online, 200, 400)[terminal] < 20
    stolen = ((day + random.uniform(0, 400, cards)[card]) % 400 < 6) & (random.random(rows) < 0.6)
    fraud = stolen | (broken & (random.random(rows) < 0.8))
    amount = random.lognormal(3.5, 0.8, cards)[card] * random.lognormal(0, 0.3, rows) * np.where(stolen, 5, 1)
    paid_at = (pd.Timestamp("2026-01-01") + pd.to_timedelta(day, unit="D")).floor("s")
    paid = {"payment_id": np.arange(rows), "paid_at": paid_at, "card_id": card, "terminal_id": terminal}
    reported_at = (paid_at + pd.to_timedelta(random.uniform(1, 5, rows), unit="D")).floor("s")
    return (
        pd.DataFrame(paid | {"amount": amount.round(2)}),
        pd.DataFrame({"payment_id": np.arange(rows), "outcome": "fraud", "reported_at": reported_at})[fraud],
        pd.DataFrame({"terminal_id": np.arange(terminals), "channel": np.where(online, "online", "shop")}),
    )


def subscribers(rows: int, seed: int = 0, first_id: int = 0) -> pd.DataFrame:
    """Synthetic subscribers, with what each would do under either action. Real data shows only one.

    Parameters
    ----------
    rows, seed, first_id : int
        The number of subscribers, the random seed, and the first `customer_id`.

    Returns
    -------
    DataFrame
        `if_none` and `if_offer` are "stays" or "leaves". An offer keeps 60% of the leavers on a monthly plan.

    Examples
    --------
    >>> subscribers(3).columns.tolist()
    ['customer_id', 'plan', 'fee', 'complaints', 'usage', 'if_none', 'if_offer']
    """
    random = np.random.default_rng(seed)
    monthly, complaints, usage = (
        random.random(rows) < 0.6,
        random.poisson(0.8, rows),
        random.normal(size=rows),
    )
    risk, luck = expit(-1.9 + 0.7 * complaints - 0.9 * usage), random.random(rows)
    return pd.DataFrame(
        {
            "customer_id": first_id + np.arange(rows),
            "plan": np.where(monthly, "monthly", "yearly"),
            "fee": random.uniform(10, 40, rows).round(),
            "complaints": complaints,
            "usage": usage.round(2),
            "if_none": np.where(luck < risk, "leaves", "stays"),
            "if_offer": np.where(luck < risk * np.where(monthly, 0.4, 1), "leaves", "stays"),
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
