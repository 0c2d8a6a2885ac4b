from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from leastcost import AutoCostClassifier, ConfigError, Costs, DataError
from leastcost.demo import loans

COSTS = Costs(
    {
        "approve": {"no": 0, "yes": "0.75 * amount"},
        "decline": {"no": "0.04 * amount", "yes": 0},
        "review": {"no": 12, "yes": 12},
    }
)


def raw(rows, seed):
    frame = loans(rows, seed)
    frame["amount"] = [Decimal(f"{amount:.2f}") for amount in frame["amount"]]
    frame["born"] = [date(2025 - age, 1, 1) if age % 9 else None for age in frame.pop("age")]
    frame["applied_at"] = frame["applied_at"].dt.tz_localize("UTC")
    frame["region"] = pd.Categorical(frame["region"].where(frame["region"] != "west"))
    frame["homeowner"] = frame["homeowner"].astype("boolean").mask(frame.index % 11 == 0)
    return frame.drop(columns="defaulted"), frame["defaulted"]


def auto(**params):
    cheap = {"exclude": ["loan_id", "customer_id", "applied_at"], "learner": "logistic", "n_jobs": 1}
    return AutoCostClassifier(COSTS, **{**cheap, **params})


@pytest.fixture(scope="module")
def model():
    return auto().fit(*raw(1500, seed=0))


def test_a_raw_frame_is_decided_at_the_least_expected_cost(model):
    new, truth = raw(1000, seed=1)
    p, amount = model.predict_proba(new)[:, 1], new["amount"].astype(float)
    risks = pd.DataFrame({"approve": 0.75 * amount * p, "decline": 0.04 * amount * (1 - p), "review": 12})
    assert model.predict(new).tolist() == risks.idxmin(axis=1).tolist()
    assert p.mean() == pytest.approx((truth == "yes").mean(), abs=0.02)
    assert 1 - model.score(new, truth) < 0.9 * 12


def test_all_candidates_are_compared_and_one_is_chosen(model):
    table = model.comparison_.set_index("strategy")
    assert table.index.tolist() == ["plain", "weights", "metacost"]
    assert table.index[table["chosen"]].tolist() == [model.strategy_] == ["plain"]
    assert (table["cost"] > 0).all()
    assert table["gain_money"].iloc[1:].tolist() == pytest.approx((table["cost"].iloc[0] - table["cost"])[1:])


def test_unseen_categories_and_any_order_of_columns_or_categories_are_decided(model):
    new = raw(200, seed=1)[0]
    turned = new[new.columns[::-1]].drop(columns="loan_id").assign(extra=1)
    turned["region"] = turned["region"].cat.reorder_categories(["south", "north", "east"])
    assert np.array_equal(model.predict_proba(turned), model.predict_proba(new))
    assert set(model.predict(new.assign(purpose="yacht"))) <= set(COSTS.actions)


def test_an_arrow_table_is_read_like_its_frame(model):
    new = raw(200, seed=1)[0]
    assert np.array_equal(model.predict(pa.Table.from_pandas(new)), model.predict(new))


def test_numbers_stay_numbers_in_a_list_of_mixed_rows():
    rows = [[row / 7, "ab"[row % 2]] for row in range(100)]
    model = AutoCostClassifier(learner="logistic", candidates=["plain"]).fit(rows, np.arange(100) > 50)
    assert model.predict([[0.5, "a"], [13.5, "a"]]).tolist() == [False, True]


def test_an_empty_frame_gets_no_decisions(model):
    assert model.predict(raw(5, seed=1)[0][:0]).shape == (0,)


@pytest.mark.parametrize("column", ["debt_ratio", "amount"])
def test_a_missing_feature_or_cost_column_is_named(model, column):
    with pytest.raises(DataError, match=column):
        model.predict(raw(5, seed=1)[0].drop(columns=column))


def test_an_excluded_column_is_no_feature_but_still_prices_rows():
    frame, y = raw(300, seed=0)
    model = auto(exclude=["amount"], candidates=["plain"]).fit(frame, y)
    assert np.array_equal(model.predict_proba(frame.assign(amount=1e6)), model.predict_proba(frame))
    assert set(model.predict(frame.assign(amount=1e9))) == {"review"}


def test_a_spent_time_budget_skips_the_other_candidates():
    table = auto(time_budget=1e-9).fit(*raw(300, seed=0)).comparison_
    assert table["note"].tolist() == ["the default", *["skipped: the time budget was spent"] * 2]
    assert table["gain_money"].isna().all()


def test_weights_can_be_the_only_candidate():
    frame, y = raw(600, seed=0)
    model = auto(candidates=["weights"], learner="boosting").fit(frame, y)
    assert model.strategy_ == "weights"
    assert model.predict_proba(frame)[:, 1].mean() == pytest.approx((y == "yes").mean(), abs=0.02)


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"learner": "svm"}, ConfigError, "`learner` must be one of"),
        ({"candidates": ["metacost"]}, ConfigError, "use MetaCostClassifier"),
        ({"candidates": ["best"]}, ConfigError, "`candidates` must be a list"),
        ({"time_budget": "1m"}, ConfigError, "number of seconds"),
        ({"exclude": ["loanid"]}, DataError, "Did you mean 'loan_id'"),
    ],
)
def test_bad_parameters_are_refused(params, error, message):
    with pytest.raises(error, match=message):
        auto(**params).fit(*raw(100, seed=0))


def test_the_default_trains_on_a_class_of_two_rows():
    frame = pd.DataFrame({"x": np.arange(40.0)})
    model = AutoCostClassifier(n_jobs=1).fit(frame, np.repeat(["low", "high", "rare"], [19, 19, 2]))
    assert model.predict(frame.iloc[[3, 28]]).tolist() == ["low", "high"]
