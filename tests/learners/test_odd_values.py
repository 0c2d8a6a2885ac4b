"""Values that say nothing about a row must not move its forecast."""

import numpy as np
import pandas as pd
import pytest
from samples import dataset, fit_features, risky

from leastcost.training.plan import Plan
from leastcost.training.selection import build


def forecast(learner, frame, y, rows, **plan):
    return build(dataset(frame, y), Plan(learner=learner, **plan)).model.probabilities(rows)[:, 1]


@pytest.mark.parametrize("learner", ["logistic", "boosting", "tree"])
@pytest.mark.parametrize("absurd", [999_999_999, -9999, 1e300])
def test_a_few_absurd_values_count_as_nulls(learner, absurd):
    frame, y = risky(1000)
    spoilt, nulled = (
        frame.assign(x=frame["x"].mask(frame.index % 50 == 0, each)) for each in (absurd, np.nan)
    )
    np.testing.assert_allclose(forecast(learner, spoilt, y, spoilt), forecast(learner, nulled, y, nulled))
    assert "20 values such as" in fit_features(spoilt).notes[0]


def test_an_absurd_value_that_training_never_met_is_null_unless_its_column_has_a_direction():
    rows = pd.DataFrame({"x": [np.nan, 999_999_999, 4], "noise": 0.0})
    null, absurd, large = forecast("logistic", *risky(1000), rows)
    assert absurd == null != large
    null, absurd, large = forecast("boosting", *risky(1000), rows, monotone={"1": {"x": "up"}})
    assert absurd >= large


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).lognormal(3, 3, 1000),
        np.r_[np.zeros(949), 0.01, np.linspace(50, 5000, 50)],
        np.r_[np.zeros(990), np.full(10, 1e9)],
    ],
    ids=["a long tail", "mostly zero", "two values"],
)
def test_ordinary_skew_is_not_absurd(values):
    frame = pd.DataFrame({"x": values})
    assert not np.isnan(fit_features(frame).transform(frame)).any()


@pytest.mark.parametrize("learner", ["boosting", "tree", "forest"])
def test_a_new_merchant_is_not_scored_like_those_that_sort_last(learner):
    merchants, new = np.arange(2400) % 800, pd.DataFrame({"merchant": ["new"]})
    found = [
        forecast(
            learner, pd.DataFrame({"merchant": [f"m{code:03}" for code in codes]}), merchants >= 600, new
        )
        for codes in (merchants, 799 - merchants)
    ]
    assert found[0] == pytest.approx(found[1], abs=0.02)
