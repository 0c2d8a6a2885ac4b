"""Offers that keep subscribers: from a past campaign, month after month, with the key and without it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from lender import Lender
from prefect_server import artifact

from leastcost import ConfigError, DataError, load_model
from leastcost.config import load_config
from leastcost.demo import subscribers
from leastcost.flows import backtest, train
from leastcost.report import monitoring, scoring
from leastcost.runs.results import evaluation_of
from leastcost.scoring.explanation import explain
from leastcost.scoring.summary import ScoreResult

DATA = {"path": "rows", "label": "outcome", "id": "customer_id", "time": "month", "segments": "plan"}
KEYS = {
    "data": DATA | {"action": "sent", "incumbent": "sent"},
    "constants": {"offer": 8},
    "costs": {
        "none": {"stays": 0, "leaves": "6 * fee"},
        "offer": {"stays": "offer", "leaves": "6 * fee + offer"},
    },
    "recency": "none",
    "explore": "2%",
    "decisions": {"reasons": 2},
}


def month(number, rows=6000):
    """The same customers come each month."""
    return subscribers(rows, number).assign(month=pd.Timestamp(2026, number, 1))


def inputs(rows):
    return rows.drop(columns=["if_none", "if_offer"])


def after(rows, actions):
    return inputs(rows).assign(outcome=np.where(actions == "offer", rows["if_offer"], rows["if_none"]))


def paid(rows, actions):
    return ((after(rows, actions)["outcome"] == "leaves") * 6 * rows["fee"] + 8 * (actions == "offer")).sum()


def act(team, rows, name):
    """Decides a month, and files what followed with no word of the actions."""
    team.score(team.write(f"in/{name}.parquet", inputs(rows)), f"out/{name}")
    decided = team.read(f"out/{name}")
    team.write(f"rows/{name}.parquet", after(rows, decided["decision"]))
    return decided


@pytest.fixture(scope="module")
def trained(tmp_path_factory, prefect_ui):
    team = Lender(tmp_path_factory.mktemp("offers"))
    team.configure(**KEYS)
    for number in range(1, 5):
        rows, sent = month(number, 2000), np.random.default_rng(10 + number).choice(["none", "offer"], 2000)
        team.write(f"rows/{number}.parquet", after(rows, sent).assign(sent=sent))
    train(str(team.path))
    return team


@pytest.fixture
def team(trained, tmp_path):
    return Lender(shutil.copytree(trained.folder, tmp_path / "team"))


def test_the_report_has_each_effect_and_the_gain_by_share_treated(team):
    found = evaluation_of(team.store.find())
    (effect,), truth = found.effects.effects, month(4, 2000)
    change = abs((truth["if_offer"] == "leaves").mean() - (truth["if_none"] == "leaves").mean())
    assert (
        min(map(abs, ends := (effect.shares["leaves"].low, effect.shares["leaves"].high)))
        < change
        < max(map(abs, ends))
    )
    assert found.outcome.incumbent.gain.money > 0 and found.effects.curve[-1][1].money == pytest.approx(
        effect.gain.money
    )
    assert (
        "Gain against the share of rows treated" in artifact("loans-training")
        and found.segments[0].segments[0].saved
    )


def test_the_loop_measures_its_gain_and_retraining_keeps_the_offers(team):
    team.configure(**KEYS | {"explore": "4%"})
    decided = act(team, rows := month(5, 20_000), "5")
    offered = decided["decision"] == "offer"
    np.testing.assert_array_equal(
        decided["p_leaves"], decided["p_leaves_if_offer"].where(offered, decided["p_leaves_if_none"])
    )
    found = team.monitored(team / "out", team / "rows/5.parquet")
    gain = paid(rows, found.estimate.constant_action) - paid(rows, decided["decision"])
    assert found.estimate.saved_interval[0] < gain < found.estimate.saved_interval[1] and not found.breached
    assert found.realised_cost == paid(rows, decided["decision"]) and found.money.constant_cost is None
    assert found.savings > 0 and "doubly robust" in monitoring.report(found).blocks[0]

    result = train(str(team.path))
    assert result.promoted and result.outcome.coverage.no_chance < 100
    assert "is missing" not in " ".join(result.warnings)
    again = load_model(team.path).decide(inputs(rows).assign(month=pd.Timestamp(2026, 6, 1)))
    assert paid(rows, again["decision"]) < 1.02 * paid(rows, decided["decision"])
    assert (again["explored"] & decided["explored"]).sum() < 0.5 * decided["explored"].sum()


def test_with_no_control_group_only_the_cost_is_told(team):
    team.configure(**KEYS | {"explore": 0})
    decided, found = act(team, month(5), "5"), team.monitored(team / "out", team / "rows/5.parquet")
    assert (found.status, found.savings, found.estimate, found.breached) == ("unknown", None, None, False)
    assert found.realised_cost == paid(month(5), decided["decision"]) and "`explore`" in monitoring.headline(
        found
    )
    assert train(str(team.path)).outcome.rows == 0 and "is not measured" in artifact("loans-training")


def test_reasons_explain_and_new_prices(team):
    decided, config = act(team, month(5, 500), "5"), load_config(team.path)
    yearly = decided[
        (month(5, 500)["plan"] == "yearly") & ~decided["explored"] & (decided["decision"] == "none")
    ]
    assert yearly["reason_1"].mode()[0] == "plan"
    found = explain(config, team / "out", str(yearly["customer_id"].iloc[0]))
    assert found.probabilities_if["none"] == found.probabilities and not found.flips
    assert (
        team.score(team / "in/5.parquet", "dear", constants={"offer": 40}).actions["offer"]
        < 0.5 * (decided["decision"] == "offer").sum()
    )
    team.configure(**KEYS | {"costs": KEYS["costs"] | {"call": {"stays": 1, "leaves": 1}}})
    with pytest.raises(ConfigError, match="knows the effects of 'none', 'offer'"):
        load_model(team.path)
    with pytest.raises(DataError, match="No past row got 'call'"):
        train(str(team.path))


def test_a_months_budget_holds_over_batches_reruns_and_python(team):
    team.configure(**KEYS, budget={"limit": 2000, "spend": {"offer": "0.2 * fee"}}, capacity_per="month")
    train(str(team.path))
    assert "Savings against the budget" in artifact("loans-training")
    rows = inputs(month(5, 2000))
    first = team.score(team.write("a.parquet", rows[:1000]), "out/a")
    second = load_model(team.path).decide(rows[1000:])
    assert (
        team.score(team.write("a.parquet", rows[1:1000]), "out/a", overwrite=True).budget.spent
        > 0.9 * first.budget.spent
    )
    spent = 0.2 * rows["fee"][1:] @ (np.append(team.read("out/a")["decision"], second["decision"]) == "offer")
    assert 1900 < spent <= 2000 + 1e-9
    told = scoring.report(ScoreResult.of("n", "v", team.store.location, [first])).blocks[0].rows
    assert "One more unit of money would save" in told[2] and "slots" not in " ".join(told)
    with pytest.raises(DataError, match="spend of 'offer' is negative or null in 1 rows"):
        load_model(team.path).decide(rows[:1].assign(fee=-1))


def test_the_backtest_counts_doubly_robust_money(team):
    found = backtest(str(team.path), steps=2, start=0.5)
    assert found.coverage.of_actions and 0.02 < found.savings < 0.3


def test_without_the_key_nothing_learns_the_effect_away_or_calls_it_a_loss(tmp_path, prefect_ui):
    team, costs = (
        Lender(tmp_path),
        {"none": {"stays": 0, "leaves": 100}, "offer": {"stays": 10, "leaves": 50}},
    )
    team.configure(data=DATA | {"segments": None, "exclude": ["sent"]}, costs=costs, recency="none")
    for number in (1, 2):
        team.write(f"rows/{number}.parquet", after(month(number), "none").assign(sent=None))
    train(str(team.path))
    rows = month(3, 40_000).query("plan == 'monthly'")[:12_000].reset_index(drop=True)
    act(team, rows, "3")
    found = team.monitored(team / "out", team / "rows/3.parquet")
    assert [each.topic for each in found.alarms[0].breaches if each.topic != "drift"] == ["action_effect"]
    assert (found.status, found.savings) == ("unknown", None) and "`data.action`" in monitoring.headline(
        found
    )
    assert not (result := train(str(team.path))).promoted and "Set `data.action`" in result.reason


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"strategy": "metacost"}, "needs probabilities"),
        ({"learner": "forest"}, "Use blend, boosting or logistic"),
        ({"reveals": "offer"}, "hides the outcome"),
        ({"monotone": {"leaves": {"fee": "up"}}}, "cannot go with"),
        ({"budget": {"limit": 5, "spend": {"offer": -1}}}, "cannot be negative"),
        ({"budget": {"limit": 5, "spend": {"offer": None}}}, "Expected a number or a formula"),
        ({"budget": {"limit": 5, "spend": {"offer": 1, "none": 1}}}, "Leave one action"),
        ({"budget": {"limit": 5, "spend": {"ofer": 1}}}, "Did you mean 'offer'"),
    ],
)
def test_a_pair_that_cannot_work_is_refused_with_its_reason(tmp_path, keys, message):
    with pytest.raises(ConfigError, match=message):
        Lender(tmp_path).configure(**KEYS | keys)
