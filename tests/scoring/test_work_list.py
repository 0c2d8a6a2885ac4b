"""Kept columns, ranks and reasons in the decisions table."""

import numpy as np
import pandas as pd
import pytest
from lender import loans

from leastcost import ConfigError, DataError, load_model

ALL = {"keep": ["amount", "region"], "rank": True, "reasons": 2}
RISKS = ["cost_approve", "cost_decline", "cost_review"]


@pytest.mark.parametrize(
    "keys", [{}, {"capacity": {"review": 20}}, {"reveals": ["approve"], "explore": "5%"}]
)
def test_parts_give_the_table_that_one_frame_gives(lender, keys):
    lender.configure(decisions=ALL, **keys)
    frame = loans(350)
    lender.score(lender.write("batch.parquet", frame))
    decided = load_model(lender.path).decide(frame)
    pd.testing.assert_frame_equal(lender.read(), decided)
    pd.testing.assert_frame_equal(decided[ALL["keep"]], frame[ALL["keep"]])


def test_gain_is_against_the_next_best_and_rank_orders_each_action_over_the_whole_batch(lender):
    lender.configure(decisions={"rank": True})
    lender.score(lender.write("batch.parquet", loans(350)))
    decided = lender.read()
    assert decided["gain"].to_numpy() == pytest.approx(np.diff(np.sort(decided[RISKS]))[:, 0])
    assert (decided["rank"] == decided.groupby("decision")["gain"].rank("first", ascending=False)).all()


def test_an_undecided_row_has_no_rank_and_no_reason(lender):
    lender.configure(decisions=ALL)
    decided = load_model(lender.path).decide(loans(3).assign(amount=[500, np.nan, 700]))
    assert decided.loc[1, ["decision", "gain", "rank", "reason_1", "reason_1_effect"]].isna().all()
    assert decided["rank"].count() == 2


def test_a_kept_column_must_be_there_and_never_replaces_one_of_ours(lender):
    lender.configure(decisions={"keep": "decision"})
    decider = load_model(lender.path)
    assert decider.decide(loans(2).assign(decision="theirs"))["input_decision"].tolist() == ["theirs"] * 2
    with pytest.raises(DataError, match=r"decisions\.keep"):
        decider.decide(loans(2))


@pytest.mark.parametrize("learner", ["blend", "boosting", "logistic"])
def test_the_first_reason_is_the_cause_under_its_own_name(lender, learner):
    lender.train(loans(2000, seed=0), learner=learner, decisions={"reasons": 3})
    decided = load_model(lender.path).decide(loans(200).assign(debt=np.tile([2.5, -2], 100)))
    plain = decided[decided["decision"] != "review"]
    assert set(plain["decision"]) == {"approve", "decline"} and (plain["reason_1"] == "debt").mean() > 0.95
    assert set(decided["reason_2"].dropna()) <= {"debt", "region", "amount"}
    effects = decided.filter(like="_effect").fillna(0).to_numpy()
    assert (np.diff(effects) <= 0).all() and (effects >= 0).all()


def test_an_effect_is_the_money_that_a_typical_value_would_take_from_the_lead(lender):
    costs = {"approve": {"no": 0, "yes": 100}, "decline": {"no": 20, "yes": 0}}
    lender.train(loans(2000, seed=0), costs=costs, decisions={"reasons": 1, "rank": True})
    decided = load_model(lender.path).decide(loans(2).assign(debt=[2.0, 0.0], region="north", amount=500))
    lead = decided["cost_approve"] - decided["cost_decline"]
    assert decided["reason_1_effect"][0] == pytest.approx(lead[0] - lead[1], rel=0.15)


def test_a_model_with_no_probabilities_is_refused(lender):
    lender.train(strategy="metacost")
    lender.configure(decisions={"reasons": 1})
    with pytest.raises(ConfigError, match=r"cannot honour `decisions\.reasons`"):
        load_model(lender.path)


def test_an_action_that_had_no_slot_is_not_the_next_best(lender):
    lender.configure(decisions={"rank": True}, capacity={"review": 5})
    decided = load_model(lender.path).decide(loans(350))
    denied = decided[decided["expected_cost"] > 41]
    assert len(denied) > 20
    assert denied["gain"].to_numpy() == pytest.approx((denied["cost_approve"] - denied["cost_decline"]).abs())
