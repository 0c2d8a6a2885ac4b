import numpy as np
import pandas as pd
import pytest
from lender import CONFIG, loans, risks_by_hand

from leastcost import load_model
from leastcost.errors import ConfigError, DataError, StoreError
from leastcost.scoring import decider

COLUMNS = [
    *("loan_id", "decision", "expected_cost", "p_no", "p_yes"),
    *("cost_approve", "cost_decline", "cost_review", "model_version", "problem"),
]


@pytest.mark.parametrize("loss_share", [0.75, 0.1])
def test_each_row_takes_its_cheapest_action_under_the_costs_as_they_are_now(lender, loss_share):
    lender.configure(constants={"loss_share": loss_share})
    frame = loans(300).set_axis(range(600, 300, -1))
    decided = load_model(lender.path).decide(frame)
    risks = risks_by_hand(frame, decided["p_yes"], loss_share)
    assert list(decided.columns) == COLUMNS
    pd.testing.assert_series_equal(decided["loan_id"], frame["loan_id"])
    assert decided["decision"].tolist() == risks.idxmin(axis=1).tolist()
    np.testing.assert_allclose(decided[COLUMNS[5:8]], risks)
    np.testing.assert_allclose(decided["expected_cost"], risks.min(axis=1))
    assert set(decided["model_version"]) == {"v1"}
    assert decided["problem"].isna().all()


def test_slicing_a_frame_changes_nothing(lender, monkeypatch):
    lender.configure(capacity={"review": 7})
    model, frame = load_model(lender.path), loans(100)
    whole = model.decide(frame)
    monkeypatch.setattr(decider, "MOST_CELLS", 6 * 30)
    pd.testing.assert_frame_equal(model.decide(frame), whole, rtol=1e-5)


def test_a_named_version_is_used(lender):
    lender.train()
    assert [load_model(lender.path).version, load_model(lender.path, "v1").version] == ["v2", "v1"]


def test_balanced_costs_come_from_the_training_counts(lender):
    counts = loans(600, seed=0)["defaulted"].value_counts()
    lender.configure(costs="balanced")
    decided = load_model(lender.path).decide(loans(20))
    np.testing.assert_allclose(decided["cost_no"], decided["p_yes"] * 600 / (2 * counts["yes"]))


def test_capacity_goes_to_the_rows_that_gain_most(lender):
    lender.configure(capacity={"review": "5%"})
    frame = loans(200)
    decided = load_model(lender.path).decide(frame)
    gain = risks_by_hand(frame, decided["p_yes"])[["approve", "decline"]].min(axis=1) - 40
    assert (gain > 0).sum() > 10
    assert set(decided.index[decided["decision"] == "review"]) == set(gain.nlargest(10).index)


def test_a_row_without_a_cost_stays_in_place_and_names_the_column(lender):
    frame = loans(4).assign(amount=[100, None, np.inf, 100], debt=[0, 0, 0, None])
    decided = load_model(lender.path).decide(frame)
    assert decided["decision"].isna().tolist() == [False, True, True, False]
    assert decided["expected_cost"].isna().tolist() == [False, True, True, False]
    assert decided["problem"][1].startswith("'amount' is null")
    assert decided["problem"][2].startswith("'amount' is infinite")


def test_a_division_by_zero_names_the_columns(lender):
    lender.configure(costs=CONFIG["costs"] | {"review": {"no": "1 / debt", "yes": 1}})
    problem = load_model(lender.path).decide(loans(1).assign(debt=0.0))["problem"][0]
    assert "not finite" in problem
    assert "'debt'" in problem


def test_an_id_named_like_an_output_is_kept(lender):
    lender.configure(data=CONFIG["data"] | {"id": "decision"})
    frame = loans(5).rename(columns={"loan_id": "decision"})
    decided = load_model(lender.path).decide(frame)
    assert list(decided.columns) == ["input_decision", *COLUMNS[1:]]
    assert decided["input_decision"].tolist() == frame["decision"].tolist()


@pytest.mark.parametrize("column", ["loan_id", "debt", "amount"])
def test_a_missing_column_is_named(lender, column):
    with pytest.raises(DataError, match=f"'{column}'"):
        load_model(lender.path).decide(loans(5).drop(columns=column))


def test_an_empty_frame_gives_the_right_columns(lender):
    decided = load_model(lender.path).decide(loans(0))
    assert (list(decided.columns), len(decided)) == (COLUMNS, 0)


def test_a_model_that_embeds_its_costs_gives_no_numbers_and_refuses_other_costs_and_capacity(lender):
    lender.train(strategy="metacost")
    decided = load_model(lender.path).decide(loans(50).assign(amount=[None, *[500] * 49]))
    assert decided["decision"].isna().tolist() == [True] + [False] * 49
    assert decided[COLUMNS[2:8]].isna().all(axis=None)
    lender.configure(constants={"loss_share": 0.5})
    with pytest.raises(ConfigError, match=r"cannot be repriced.*metacost"):
        load_model(lender.path)
    lender.configure(capacity={"review": 5})
    with pytest.raises(ConfigError, match="no honest probabilities"):
        load_model(lender.path)


def test_a_model_that_names_a_class_is_repriced_but_refuses_capacity(lender):
    lender.train(decide="predict")
    lender.configure(costs={"act": {"no": 0, "yes": 0}, "wait": {"no": 1, "yes": 1}})
    assert set(load_model(lender.path).decide(loans(50))["decision"]) == {"act"}
    lender.configure(capacity={"review": 5})
    with pytest.raises(ConfigError, match="no honest probabilities"):
        load_model(lender.path)


def test_a_damaged_model_is_refused(lender):
    file = lender.folder / "store/loans/versions/v1/model.npz"
    file.write_bytes(file.read_bytes()[::-1])
    with pytest.raises(StoreError, match=r"model\.npz is damaged"):
        load_model(lender.path)
