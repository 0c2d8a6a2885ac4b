"""A small lender for tests: generated loans, a config and stored versions."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leastcost.config import load_config
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.reference.profile import Reference
from leastcost.runs.inputs import plans_of
from leastcost.scoring.batch import score_batch
from leastcost.scoring.run import ScoringRun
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
        rows = Dataset.of(frame, y, table, exclude=["loan_id", "defaulted"])
        (plan,), labels = plans_of(config), y if config.strategy == "metacost" else None
        model = fit(rows, plan, Prepared(labels=labels, from_costs=labels is not None)).model
        p, costs = model.probabilities(everyone) if model.has_probabilities else None, table.array(everyone)
        y = np.where(everyone["defaulted"].isna(), -1, everyone["defaulted"] == "yes")
        reference = Reference.build(model, everyone, y, None, p, model.answer(everyone, costs), costs)
        record = Provenance(
            config=config.model_dump(mode="json"),
            run_key="",
            data_fingerprint="",
            rows=len(frame),
            trained_on="all rows",
            strategy=config.strategy,
            learner=plan.learner_name,
            savings=None,
            id_column=config.data.id,
            class_counts=counts,
            seen_all=True,
            snapshots={},
        )
        store = Store.of(config)
        version = store.add(model, {"reference.json": reference.model_dump_json().encode()}, record)
        return store.promote(version.name, "It is the newest.")

    def write(self, name, frame, **options):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.to_parquet(path, index=False, **options)
        return path

    def scorer(self):
        return ScoringRun.find(load_config(self.path))

    def score(self, input, output="out", overwrite=False):
        to = Location.of(output if "://" in output else self.folder / output)
        return score_batch(self.scorer(), Source.open(input), to, overwrite)

    def read(self, output="out"):
        return pd.read_parquet(self.folder / output)
