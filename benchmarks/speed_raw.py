"""Raw data: histories beside pandas, a long archive, and wide tables. The rows are generated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import Measured, apart, timed, workplace
from speed_scoring import _flow

from leastcost import demo

ENTITIES, WINDOWS, MATURITY = ("card_id", "terminal_id"), (1, 7, 30), 5
DATA = {"path": "rows", "label": "outcome", "id": "payment_id", "time": "paid_at"}
CONFIG = {
    "name": "fraud",
    "data": DATA | {"maturity": f"{MATURITY}d", "entities": ENTITIES},
    "costs": {"pass": {"good": 0, "fraud": "amount"}, "review": {"good": 4, "fraud": 4}},
    "strategy": "plain",
    "learner": "boosting",
}


def payments(days: int, per_day: int) -> pd.DataFrame:
    paid, chargebacks, _ = demo.payments(days, per_day)
    fraud = paid["payment_id"].isin(chargebacks["payment_id"])
    return paid.assign(outcome=pd.Categorical.from_codes(fraud * 1, ["good", "fraud"]))


def write(folder: Path, rows: pd.DataFrame, **keys: object) -> Path:
    (folder / "rows").mkdir(parents=True, exist_ok=True)
    for week, part in rows.groupby((rows["paid_at"] - pd.Timestamp("2026-01-01")).dt.days // 7):
        part.to_parquet(folder / "rows" / f"{week}.parquet", index=False)
    (config := folder / "fraud.yaml").write_text(json.dumps(CONFIG | keys))
    return config


def _ours(path: Path) -> Measured:
    from leastcost.config import load_config
    from leastcost.features.aggregates import Aggregate, Histories
    from leastcost.histories.columns import past_of, with_histories
    from leastcost.io.location import Location
    from leastcost.io.source import Source

    measures = {"rows": "", "relative": "amount", "labelled": "", "rate": "fraud"}
    wanted = [
        Aggregate(e, m, w, True, subject)
        for e in ENTITIES
        for m, subject in measures.items()
        for w in WINDOWS
    ]
    config, scratch = load_config(path), Location.of(path.parent / "scratch")

    def make() -> float:
        with past_of(
            rows := Source.open(config.data.path), Histories(tuple(wanted), MATURITY), config, scratch
        ) as past:
            made = with_histories(rows, past, scratch)
        return sum(table[0].to_numpy().sum(dtype=float) for table in made.batches([wanted[1].name]))

    return timed(make)


def _pandas(path: Path) -> Measured:
    """Grouped rolling windows, with no Python for each group. A delayed window is a difference of two."""

    def make() -> float:
        rows, made = pd.read_parquet(path.parent / "rows"), {}
        rows = rows.assign(amount=np.arcsinh(rows["amount"]), fraud=(rows["outcome"] == "fraud") * 1.0)
        for entity in ENTITIES:
            ordered = rows.sort_values([entity, "paid_at"])

            def rolled(days: int, column: str, closed: str, ordered=ordered, entity=entity) -> np.ndarray:
                window = ordered.groupby(entity).rolling(f"{days}D", on="paid_at", closed=closed)[column]
                return np.nan_to_num([window.count().to_numpy(), window.sum().to_numpy()])

            young = rolled(MATURITY, "fraud", "right")
            for days in WINDOWS:
                (count, total), (labelled, frauds) = (
                    rolled(days, "amount", "left"),
                    rolled(MATURITY + days, "fraud", "right") - young,
                )
                with np.errstate(all="ignore"):
                    values = count, ordered["amount"].to_numpy() - total / count, labelled, frauds / labelled
                made |= {
                    f"{entity} {days} {at}": pd.Series(each, ordered.index, "float32")
                    for at, each in enumerate(values)
                }
        (table := pd.DataFrame(made).sort_index()).to_parquet(path.parent / "made.parquet")
        return table["card_id 7 0"].to_numpy().sum(dtype=float)

    return timed(make)


def histories() -> pd.DataFrame:
    lines = []
    for millions in (2, 20):
        with workplace() as folder:
            config = write(folder, payments(100, 10_000 * millions))
            ours, theirs = apart(_ours, config), apart(_pandas, config)
        assert ours.result == theirs.result
        lines.append((f"{millions},000,000", str(ours), str(theirs), f"{theirs.seconds / ours.seconds:.1f}×"))
    return pd.DataFrame(lines, columns=["events", "leastcost", "pandas", "speed"])


def _train(config: Path) -> Measured:
    from leastcost import flows

    return timed(lambda: flows.train(config).version)


def archive() -> pd.DataFrame:
    rows, lines = payments(1201, 2000), []
    day = (rows["paid_at"] - pd.Timestamp("2026-01-01")).dt.days
    with workplace() as folder:
        apart(_train, config := write(folder, rows[day.between(1080, 1199)]))
        rows[day == 1200].drop(columns="outcome").to_parquet(batch := folder / "batch.parquet")
        for days in (120, 1200):
            write(folder, rows[day.between(1200 - days, 1199)])
            seconds = min(
                apart(_flow, config, batch, folder / f"out-{days}-{run}").seconds for run in range(3)
            )
            lines.append((f"{days:,} days, {2000 * days:,} rows", seconds))
    return pd.DataFrame(
        [(name, f"{each:.1f} s", f"{each / lines[0][1]:.1f}×") for name, each in lines],
        columns=["archive", "`score`", "ratio"],
    )


def wide() -> pd.DataFrame:
    lines, X = [], np.random.default_rng(0).normal(size=(2000, 2001))
    label = np.where(X[:, :5].sum(axis=1) + X[:, -1] > 3, "bad", "good")
    with workplace() as folder:
        for learner in ("logistic", "boosting"):
            runs = []
            for columns in (200, 2000):
                name = f"{learner}-{columns}"
                pd.DataFrame(X[:, :columns]).add_prefix("x").assign(y=label).to_parquet(folder / name)
                keys = {
                    "name": name,
                    "data": {"path": name, "label": "y"},
                    "costs": "balanced",
                    "learner": learner,
                }
                (config := folder / f"{name}.yaml").write_text(json.dumps(keys))
                runs.append(apart(_train, config))
            lines.append((learner, *map(str, runs), f"{runs[1].seconds / runs[0].seconds:.1f}×"))
    return pd.DataFrame(lines, columns=["learner", "200 columns", "2,000 columns", "time"])
