import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from leastcost import AutoCostClassifier, ConfigError, Costs, DataError
from leastcost.config import ScoreColumns
from leastcost.training.dataset import Dataset
from leastcost.training.directions import check_directions
from leastcost.training.plan import Plan
from leastcost.training.selection import build

COSTS = [[0, 5], [1, 0]]
GRID = [-np.inf, -1e30, *np.linspace(-4, 4, 60), 1e30, np.inf]


def wavy(rows, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["debt", "income", "free"])
    frame["shop"] = random.integers(60, size=rows).astype(str)
    odds = frame["debt"] + 2 * np.sin(3 * frame["debt"]) - frame["income"] * (1 + 2 * frame["free"]) - 1
    return frame.mask(random.random(frame.shape) < 0.03), (random.random(rows) < expit(odds)).astype(int)


@pytest.mark.parametrize("learner", ["blend", "boosting"])
def test_the_final_probability_never_moves_against_a_direction(learner):
    monotone = {1: {"debt": "up"}, 0: {"income": "up"}}
    model = AutoCostClassifier(COSTS, learner=learner, candidates=["plain"], monotone=monotone).fit(
        *wavy(1200)
    )
    rows = wavy(30, seed=1)[0].replace({"shop": {"1": "new"}})
    for column, sign in {"debt": 1, "income": -1}.items():
        swept = rows.loc[rows.index.repeat(len(GRID))].assign(**{column: GRID * len(rows)})
        steps = sign * np.diff(model.predict_proba(swept)[:, 1].reshape(len(rows), -1))
        assert steps.min() >= 0 and steps.sum(axis=1).mean() > 0.2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": {1: {"dept": "up"}}}, "Did you mean 'debt'"),
        ({"monotone": {1: {"shop": "up"}}}, "not a number"),
        ({"monotone": {"yes": {"debt": "up"}}}, "names the class 'yes'"),
        ({"monotone": {"debt": "up"}}, "must give a class"),
        ({"monotone": {0: {"debt": "up"}, 1: {"debt": "up"}}}, "Both classes"),
        ({"monotone": {1: {"debt": "up"}}, "learner": "forest"}, "blend and boosting"),
    ],
)
def test_a_direction_that_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises((ConfigError, DataError), match=message):
        AutoCostClassifier(COSTS, **settings).fit(*wavy(300))


def test_scores_for_three_classes_are_calibrated_and_need_a_column_each():
    random = np.random.default_rng(0)
    p = softmax(1.5 * random.normal(size=(2500, 3)), axis=1)
    y = (random.random((len(p), 1)) > p.cumsum(axis=1)).sum(axis=1)
    frame = pd.DataFrame(100 * p**3, columns=["a", "b", "c"])
    data = Dataset.of(frame[:1000], y[:1000], Costs(None).resolve("012", np.bincount(y)))
    model = build(data, Plan(learner=ScoreColumns(scores=("a", "b", "c")))).model
    assert log_loss(y[1000:], model.probabilities(frame[1000:])) < log_loss(y[1000:], p[1000:]) + 0.03
    with pytest.raises(ConfigError, match="a column for each class"):
        check_directions(data, Plan(learner=ScoreColumns(scores="a")), frame.columns)
