from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from leastcost import Costs, DataError
from leastcost.model import Model
from leastcost.policy.decisions import least, risks
from leastcost.runs.actions import with_chances
from leastcost.store.plain import from_files, to_files
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import Decisions, measure
from leastcost.training.plan import Plan
from leastcost.training.policy import decide
from leastcost.training.selection import build

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.slow]
COSTS = {"a": [0, 10, "value"], "b": [2, 12, "value + 2"], "c": [3, 13, "value + 3"]}
TABLE = Costs({a: dict(enumerate(row)) for a, row in COSTS.items()}).resolve(["0", "1", "2"], [1, 1, 1])


def trial(rows, seed=0, leaning=0.0):
    """`b` helps where u is high, and `c` in the north. Also the true probabilities."""
    random = np.random.default_rng(seed)
    u, x, north = *random.normal(size=(2, rows)), random.random(rows) < 0.4
    worst = x[:, None] - 0.5 - 2 * np.column_stack([0 * u, u > 0.3, north])
    p = softmax(np.stack([0 * worst, 0 * worst - 1, worst], axis=2), axis=2)
    taken = (random.gumbel(size=(rows, 3)) + leaning * np.outer(x, [0, 1, 1])).argmax(axis=1)
    y = (np.log(p[np.arange(rows), taken]) + random.gumbel(size=(rows, 3))).argmax(axis=1)
    frame = pd.DataFrame(
        {"u": u, "x": x, "region": np.where(north, "north", "south"), "value": random.uniform(20, 60, rows)}
    )
    return frame, Dataset.of(frame, y, TABLE, taken=taken, chance=np.full(rows, 1 / 3)), p


@pytest.mark.parametrize(("learner", "leaning"), [("blend", 0), ("boosting", 1), ("logistic", 0)])
def test_any_number_of_actions_and_classes_with_costs_by_row(learner, leaning):
    data, (frame, new, truth) = trial(3000, leaning=leaning)[1], trial(5000, 1)
    data, notes, warnings = with_chances(data, np.full(len(data), np.nan), 0)
    assert "not drawn at random" in warnings[0] if leaning else "count as drawn at random" in notes[0]
    model = build(data, Plan(learner=learner)).model
    p = Model.load(from_files(*to_files(model.dump()).values())).probabilities(frame)
    np.testing.assert_allclose(p.sum(axis=2), 1)
    np.testing.assert_allclose(p[:50], model.probabilities(frame[:50]), atol=1e-9)
    true = risks(truth, new.costs)
    ours, best = true[np.arange(5000), least(risks(p, new.costs))].sum(), true.min(axis=1).sum()
    assert ours - best < 0.3 * (true.sum(axis=0).min() - best) and model.probabilities(frame[:0]).shape == (
        0,
        3,
        3,
    )


def test_the_estimate_covers_the_true_gain_though_the_forecast_is_wrong():
    hits = []
    for seed in range(60):
        _, data, truth = trial(1500, seed)
        true, actions = risks(truth, data.costs), least(risks(truth, data.costs))
        outcome = measure(data, Decisions(actions, np.full(truth.shape, 1 / 3)), None, 0)
        gain = (true[:, TABLE.actions.index(outcome.constant_action)] - true.min(axis=1)).sum()
        hits.append(outcome.over_constant.low < gain < outcome.over_constant.high)
    assert np.mean(hits) >= 0.9


def test_no_figure_speaks_for_rows_where_an_action_had_no_chance():
    frame, data, truth = trial(3000)
    data = with_chances(
        replace(data, taken=np.where(frame["x"] > 0.5, 1, data.taken)), np.full(3000, np.nan), 0
    )[0]
    assert (data.chance[frame["x"] > 0.7] == 0).mean() > 0.95 and (
        data.chance[frame["x"] < 0.3] > 0
    ).mean() > 0.95
    flipped = replace(data, y=np.where(data.chance > 0, data.y, 2 - data.y))
    first, second = (
        measure(each, Decisions(decide(data, truth), truth), None, 0) for each in (data, flipped)
    )
    assert (first.cost, first.over_constant) == (second.cost, second.over_constant)
    assert first.rows == np.count_nonzero(data.chance) == 3000 - first.coverage.no_chance


def test_a_budget_buys_nearly_what_the_truth_would():
    table = Costs({"none": {0: 0, 1: 100}, "offer": {0: 5, 1: 105}}).resolve(["0", "1"], [1, 1])
    x, price = (random := np.random.default_rng(0)).normal(size=(60_000, 4)), random.uniform(2, 8, 60_000)
    leaves = np.outer(1 / (1 + np.exp(1.5 - x[:, 0])), [1, 1]) * np.where(x[:, [1]] > 0, [1, 0.4], [1, 0.9])
    taken, truth = random.integers(2, size=60_000), np.stack([1 - leaves, leaves], axis=2)
    y = 1 * (random.random(60_000) < leaves[np.arange(60_000), taken])
    keys = {"capacity": {"offer": "100%"}, "money": 10_000, "spends": np.outer(price, [0, 1])}
    data = Dataset.of(pd.DataFrame(x), y, table, taken=taken, chance=np.full(60_000, 0.5), **keys)
    old, new = data.take(slice(30_000)), data.take(slice(30_000, None))
    p, gains = (
        build(old, Plan(learner="boosting")).model.predictor.probabilities(new.X),
        -np.diff(risks(truth, data.costs))[30_000:, 0],
    )
    assert gains @ decide(new, p) > 0.92 * gains @ decide(new, truth[30_000:])


def test_an_action_that_only_the_holdout_got_is_refused_by_name():
    data = trial(300)[1]
    with pytest.raises(DataError, match="got 'c', so its effect is unknown"):
        build(data.take(data.taken < 2), Plan(learner="logistic"))
