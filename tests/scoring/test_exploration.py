import pandas as pd
import pytest
from lender import CONFIG, loans

from leastcost import ConfigError, load_model
from leastcost.report.render.text import render
from leastcost.report.scoring import report
from leastcost.scoring import batch
from leastcost.scoring.summary import ScoreResult

KEYS = {"reveals": ["approve"], "explore": "2%"}
ROWS = loans(3000).drop(columns="defaulted")


@pytest.mark.parametrize("more", [{}, {"reveals": "review", "capacity": {"review": 100}}])
def test_parts_order_and_load_model_all_explore_the_same_rows(lender, monkeypatch, more):
    monkeypatch.setattr(batch, "PART_ROWS", 1000)
    lender.configure(**KEYS | more)
    summary = lender.score(str(lender.write("new.parquet", ROWS, row_group_size=1000)))
    decided, shuffled = lender.read(), ROWS.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(load_model(lender.path).decide(shuffled).sort_index(), decided)

    explored, spent = decided[decided["explored"]], summary.explored
    assert spent.rows == len(explored) > 0 and spent.budget == pytest.approx(0.02 * summary.constant_cost)
    assert summary.actions["review"] <= 100 or not more
    assert f"Explored {len(explored)} rows" in render(report(ScoreResult.of("", "v1", "", [summary])))


def test_the_summary_has_what_the_explored_rows_cost_beyond_the_cheapest_action(lender):
    lender.configure(**KEYS)
    summary, decided = lender.score(str(lender.write("new.parquet", ROWS))), lender.read()
    regret = decided["expected_cost"] - decided.filter(regex="^cost_").min(axis=1)
    assert summary.explored.spent == pytest.approx(regret.sum()) and (regret > 0).equals(decided["explored"])
    lender.configure(**KEYS, seed=1)
    assert not load_model(lender.path).decide(ROWS)["explored"].equals(decided["explored"])


def test_reveals_alone_adds_no_column(lender):
    lender.configure(reveals=["approve"])
    assert not {"explored", "propensity"} & set(load_model(lender.path).decide(ROWS))


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"explore": "1%"}, "Set `reveals`"),
        (KEYS | {"data": CONFIG["data"] | {"id": None}}, r"Set `data\.id`"),
        (KEYS | {"strategy": "metacost"}, "needs probabilities"),
        (KEYS | {"explore": 1}, "That is 100%"),
        ({"reveals": []}, "Name the actions"),
        ({"propensity": "chance"}, "Move it under `data`"),
        ({"reveals": ["aprove"]}, "Did you mean 'approve'"),
        ({"data": CONFIG["data"] | {"propensity": "chance"}}, "Set `reveals`"),
    ],
)
def test_exploration_that_cannot_work_is_refused_with_the_reason(lender, keys, reason):
    with pytest.raises(ConfigError, match=reason):
        lender.configure(**keys)


def test_a_stored_model_without_probabilities_cannot_explore(lender):
    lender.train(decide="predict")
    lender.configure(**KEYS)
    with pytest.raises(ConfigError, match="cannot honour `explore`"):
        load_model(lender.path)


def test_an_empty_batch_and_a_null_id_explore_nothing(lender):
    lender.configure(**KEYS | {"reveals": ["approve", "review"], "capacity": {"review": 10}})
    assert lender.score(str(lender.write("none.parquet", ROWS[:0]))).explored.rows == 0
    assert list(lender.read())[-2:] == ["explored", "propensity"]
    decided = load_model(lender.path).decide(ROWS.assign(loan_id=None))
    assert decided["propensity"].equals((decided["decision"] != "decline") * 1.0)
