import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from leastcost import Costs
from leastcost.costs.names import class_positions
from leastcost.metrics.steps import Steps
from leastcost.policy.decisions import least, risks
from leastcost.training.dataset import Dataset
from leastcost.training.fit import Prepared, fit
from leastcost.training.plan import Plan

pytestmark = pytest.mark.slow

TABLE = Costs({"none": {0: 0, 1: 100}, "offer": {0: 10, 1: 50}}).resolve(["0", "1"], [1, 1])
SEASONS = [
    "chicago_food",
    "electricity",
    "hotel_bookings",
    "kicked_cars",
    "lending_club",
    "no_shows",
    "rain_australia",
    "sba_loans",
]


def steps(table, p, costs, y):
    return Steps.of(table, least(risks(p, costs)), risks(p, costs), p, costs, y)


def customers(rows, seed, kept=0.0, truth=lambda odds: odds):
    odds = (random := np.random.default_rng(seed)).normal(-1.8, 1.1, rows)
    p = np.column_stack([expit(-odds), expit(odds)])
    offered = least(risks(p, TABLE.array()))
    return steps(
        TABLE, p, TABLE.array(), 1 * (random.random(rows) < expit(truth(odds)) * (1 - kept * offered))
    )


@pytest.mark.parametrize("seed", range(5))
def test_an_offer_that_keeps_leavers_shows_also_over_small_batches(seed):
    step = sum((customers(1000, 100 * seed + at, kept=0.6) for at in range(12)), Steps()).find()
    assert (step.action, step.name) == ("offer", "1") and step.found == pytest.approx(
        0.4 * step.expected, rel=0.2
    )


@pytest.mark.parametrize(
    "truth", [lambda x: x, lambda x: x - 1.5, lambda x: 0 * x, lambda x: -x, lambda x: 2 * x]
)
@pytest.mark.parametrize("rows", [300, 12_000, 300_000])
def test_drift_is_no_effect(truth, rows):
    assert customers(rows, 0, truth=truth).find() is None


@pytest.mark.parametrize("season", SEASONS)
def test_real_seasons_raise_no_alarm_even_under_a_stale_model(shared_data, season):
    spec = json.loads((shared_data / "seasons" / "tasks.json").read_text())[season]
    frame = pd.read_parquet(shared_data / "seasons" / spec["file"])
    table, first = (
        (costs := Costs(spec["costs"])).resolve(costs.classes, [1, 1]),
        frame[frame["period"] == 0][-5000:],
    )
    exclude = [spec["label"], "row_id", "date", *spec["exclude"]]
    data = Dataset.of(first, class_positions(first[spec["label"]], table.classes), table, exclude)
    model, total = fit(data, Plan(learner="boosting", rough=True), Prepared()).model, Steps()
    for _, rows in frame[frame["period"] > 0].groupby("period"):
        y = class_positions(rows[spec["label"]], table.classes)
        total += (own := steps(table, model.probabilities(rows), table.array(rows), y))
        assert own.find() is None and total.find() is None
