"""A small lender for tests: generated loans, a config and stored versions."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.times import as_times, read_periods
from leastcost.config import load_config
from leastcost.costs.names import class_positions
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.io.tables.formats import read_table
from leastcost.monitoring import run as monitoring
from leastcost.policy.demand import DEMAND, Demand, Volumes
from leastcost.reference import movement
from leastcost.reference.profile import Reference
from leastcost.runs.inputs import plans_of
from leastcost.scoring.batch import score_batch
from leastcost.scoring.run import ScoringRun
from leastcost.scoring.scheduled.appended import Appended
from leastcost.scoring.scheduled.arrivals import Arrivals, raise_faults, sole_run
from leastcost.store.versions import Provenance, Store
from leastcost.training.dataset import Dataset
from leastcost.training.fit import Prepared, fit

CONFIG = {
    "name": "loans",
    "data": {"path": "training.parquet", "label": "defaulted", "id": "loan_id"},
    "constants": {"loss_share": 0.75},
    "costs": {
        "approve": {"no": 0, "yes": "loss_share * amount"},
        "decline": {"no": "0.2 * amount", "yes": 0},
        "review": {"no": 40, "yes": 40},
    },
    "strategy": "plain",
    "learner": "logistic",
}
TIMED = CONFIG["data"] | {"time": "at", "exclude": ["at"]}


def loans(rows, seed=1, first_id=2**60):
    random = np.random.default_rng(seed)
    debt, region = random.normal(size=rows), random.choice(["north", "south", "east"], rows)
    defaulted = random.random(rows) < 1 / (1 + np.exp(2 - 1.5 * debt - (region == "east")))
    return pd.DataFrame(
        {
            "loan_id": first_id + np.arange(rows),
            "debt": debt,
            "region": region,
            "amount": random.uniform(100, 1000, rows),
            "defaulted": np.where(defaulted, "yes", "no"),
        }
    )


def dated(rows, seed=0, first=0):
    return loans(rows, seed, first).assign(day=first + np.arange(rows))


def days(first, count, seed=1):
    """200 rows a day, evenly spread."""
    rows = 200 * count
    at = pd.Timestamp("2026-01-01") + pd.to_timedelta(first + np.arange(rows) / 200, unit="D")
    return loans(rows, seed, 200 * first).assign(at=at.round("s"))


def reviews(decided):
    return (decided["decision"] == "review").sum()


def paid_by_hand(frame, decided, loss_share=0.75):
    """What the decisions cost, given the rows' true classes."""
    rows = decided[["loan_id", "decision"]].merge(frame, on="loan_id")
    costs = risks_by_hand(rows, rows["defaulted"] == "yes", loss_share)
    return costs.to_numpy()[range(len(rows)), costs.columns.get_indexer(rows["decision"])].sum()


def risks_by_hand(frame, p_yes, loss_share=0.75):
    amount, p = frame["amount"].to_numpy(), np.asarray(p_yes)
    return pd.DataFrame(
        {"approve": p * loss_share * amount, "decline": (1 - p) * 0.2 * amount, "review": 40.0}
    )


@dataclass
class Lender:
    folder: Path

    @property
    def path(self):
        return self.folder / "loans.yaml"

    @property
    def store(self):
        return Store.of(load_config(self.path))

    def __truediv__(self, name):
        return str(self.folder / name)

    def configure(self, **keys):
        self.path.write_text(json.dumps(CONFIG | keys))
        return load_config(self.path)

    def train(self, frame=None, **keys):
        config = self.configure(**keys)
        everyone = loans(600, seed=0) if frame is None else frame
        frame = everyone[everyone["defaulted"].notna()]
        y = (frame["defaulted"] == "yes").to_numpy().astype(int)
        counts = {"no": int((y == 0).sum()), "yes": int(y.sum())}
        table = config.cost_table().resolve(list(counts), list(counts.values()))
        rows = Dataset.of(frame, y, table, exclude=["loan_id", "defaulted", *config.data.exclude])
        return self.store_fit(config, rows, everyone)

    def store_fit(self, config, rows, everyone):
        table, counts = rows.table, dict(zip(rows.table.classes, rows.counts.tolist(), strict=True))
        (plan,), labels = plans_of(config), rows.y if config.strategy == "metacost" else None
        model = fit(rows, plan, Prepared(labels=labels, from_costs=labels is not None)).model
        p, costs = model.probabilities(everyone) if model.has_probabilities else None, table.array(everyone)
        y = class_positions(everyone["defaulted"], table.classes)
        reference = Reference.build(model, everyone, y, None, p, model.answer(everyone, costs), costs)
        if config.data.time in everyone:
            time, ones = as_times(everyone[config.data.time]), np.ones(len(y))
            found = movement.measure(reference, model, everyone, y, ones, costs, time)
            reference = reference.model_copy(update={"movement": found})
        record = Provenance(
            config=config.model_dump(mode="json"),
            run_key="",
            data_fingerprint="",
            rows=len(rows),
            trained_on="all rows",
            strategy=config.strategy,
            learner=plan.learner_name,
            savings=None,
            id_column=config.data.id,
            class_counts=counts,
            seen_all=True,
            snapshots={},
            overridden={},
            logged=0,
        )
        store = Store.of(config)
        files = {"reference.json": reference.model_dump_json().encode()}
        if (per := config.capacity_per) != "batch":
            columns, ones = pa.table(everyone), np.ones(len(everyone))
            volumes = Volumes.of(per, *read_periods(columns["at"], per, "at"), ones)
            limited = [table.actions.index(action) for action in config.capacity]
            files[DEMAND] = Demand.learn(
                volumes, columns.select(table.columns), p, costs, ones, limited
            ).dump()
        version = store.add(model, files, record)
        return store.promote(version.name, "It is the newest.")

    def write(self, name, frame, **options):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.to_parquet(path, index=False, **options)
        return path

    def scorer(self, constants=None, **options):
        config = load_config(self.path, constants and {"constants": constants})
        return ScoringRun.find(config, other_constants=bool(constants), **options)

    def score(self, input, output="out", overwrite=False, **options):
        to = Location.of(output if "://" in output else self.folder / output)
        return score_batch(self.scorer(**options), Source.open(input), to, overwrite)

    def score_new(self, input="in", output="out", overwrite=False, **options):
        """What a scheduled run does, for a folder or a table."""
        input, output = Location.of(self.folder / input), Location.of(self.folder / output)
        run = self.scorer(scheduled_to=output, **options)
        with sole_run(run, input, output):
            if snapshot := read_table(input):
                new = Appended.find(run, input, snapshot, output)
                batches = [score_batch(run, new.rows, new.output)] if new.rows else []
                new.remember()
                return batches
            arrivals = Arrivals.find(input, output, overwrite)
            batches = [arrival.score(run) for arrival in arrivals.pending]
        raise_faults([*batches, *arrivals.faults])
        return batches

    def account(self, labels, decisions="out"):
        """The result of `monitor`."""
        path = self.write("labels.parquet", labels[["loan_id", "defaulted"]])
        return self.monitored(self / decisions, str(path))

    def monitored(self, decisions="", labels=""):
        with monitoring.sole_run(load_config(self.path), decisions, labels) as run:
            result = run.examine()
            run.remember()
        return result

    def read(self, output="out"):
        return pd.read_parquet(self.folder / output)
