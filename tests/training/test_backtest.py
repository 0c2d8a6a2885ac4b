import numpy as np
import pandas as pd
import pytest
from lender import CONFIG, Lender, dated, risks_by_hand

from leastcost import DataError
from leastcost.checks.training_data import run_checks
from leastcost.labels.source import LabelledSource
from leastcost.runs.inputs import load_training_data, plans_of
from leastcost.training.backtest import Backtest

pytestmark = pytest.mark.slow

ROWS = dated(3000)


@pytest.fixture
def replay(tmp_path):
    def replay(frame=ROWS, steps=3, start=0.4, data=None, recency="none", **keys):
        lender = Lender(tmp_path)
        lender.write("training.parquet", frame)
        config = lender.configure(
            data=CONFIG["data"] | {"time": "day"} | (data or {}), recency=recency, **keys
        )
        source = LabelledSource.open(config, whole=True)
        loaded = load_training_data(config, source, run_checks(source, config))
        history = Backtest(loaded.data, loaded.frame, config, plans_of(config))
        return history.run(history.periods(steps, start), lambda _, retrain: retrain())

    return replay


def test_the_money_is_that_of_the_rows_after_the_start(replay):
    found, later = replay(), ROWS[1200:]
    constant = risks_by_hand(later, later["defaulted"] == "yes").sum()
    assert [(step.trained_rows, step.rows) for step in found.steps] == [(1200, 600), (1800, 600), (2400, 600)]
    assert found.constant_action == constant.idxmin()
    assert found.savings == pytest.approx(1 - sum(step.cost for step in found.steps) / constant.min())
    assert found.savings == pytest.approx(found.always_promoted, abs=0.01) and found.savings > 0.1


def test_no_step_learns_from_a_row_before_its_time(replay):
    """`hint` gives the label away, by a key that changes with each step. Only the future tells the key."""
    leaking = ROWS.assign(hint=[f"{day // 600} {label}" for day, label in ROWS[["day", "defaulted"]].values])
    leaking.loc[:1199, "hint"] = "none"
    assert replay(leaking, learner="boosting").savings < replay(learner="boosting").savings + 0.05
    assert replay(ROWS.assign(hint=ROWS["defaulted"]), learner="boosting").savings > 0.95


def test_later_labels_change_no_earlier_step(replay):
    changed = ROWS.assign(defaulted=ROWS["defaulted"].mask(ROWS["day"] >= 2400, "yes"))
    first, second = ([(step.cost, step.reason) for step in replay(rows).steps] for rows in (ROWS, changed))
    assert first[:2] == second[:2] and first[2] != second[2]


def test_maturity_and_window_hold_at_every_step(replay):
    found = replay(data={"maturity": 200, "window": 1000}, start=0.25)
    assert [(step.trained_rows, step.rows) for step in found.steps] == [(500, 700), (1000, 700), (1000, 700)]


def test_capacity_holds_at_every_step(replay):
    free = CONFIG["costs"] | {"review": {"no": 0, "yes": 0}}
    assert replay(costs=free).steps[0].cost == 0
    assert replay(costs=free, capacity={"review": 10}).savings < 0.6


def test_a_refused_step_keeps_the_champion_and_shows_what_the_gate_saved(replay):
    flipped = ROWS["defaulted"].map({"yes": "no", "no": "yes"})
    found = replay(ROWS.assign(defaulted=np.where(ROWS["day"] // 600 == 2, flipped, ROWS["defaulted"])))
    assert (found.steps[1].promoted, found.steps[1].version) == (False, "v1")
    assert found.steps[1].cost == found.steps[1].never_retrained_cost < found.steps[1].always_promoted_cost


def test_what_exploring_costs_is_not_put_down_to_retraining(replay):
    found = replay(steps=1, reveals=["approve"], explore="5%")
    assert found.retraining.money == 0 and found.exploration.gain.money == pytest.approx(
        -found.exploration.spent
    )


def test_exploration_frees_a_model_that_has_locked_itself_in(replay):
    rows = dated(16_000)
    east = rows["region"] == "east"
    rows.loc[east, "defaulted"] = np.where(rows["day"][east] < 2000, "yes", "no")
    costs = {"approve": {"no": 0, "yes": 2}, "decline": {"no": 1, "yes": 0}}
    found = replay(
        rows, 5, 1 / 8, recency="auto", costs=costs, learner="boosting", reveals=["approve"], explore="2%"
    )
    assert found.exploration.gain.low > 0 and found.savings > found.exploration.savings_without + 0.2


@pytest.mark.parametrize(
    ("frame", "remedy"),
    [
        (ROWS.assign(day=1), "Lower `start`"),
        (ROWS.sort_values("defaulted").assign(day=range(3000)), "Raise `start`"),
    ],
)
def test_a_history_that_cannot_be_replayed_is_refused(replay, frame, remedy):
    with pytest.raises(DataError, match=remedy):
        replay(frame)


def test_steps_that_divide_a_day_share_its_limit(replay):
    """A review is free and any other action costs 1, so the cost counts the rows that got none."""
    rows = ROWS.assign(day=pd.Timestamp("2026-01-01") + pd.to_timedelta(ROWS["day"] / 300, unit="D"))
    costs = {"pass": {"no": 1, "yes": 1.000001}, "review": {"no": 0, "yes": 0}}
    found = replay(rows, steps=4, costs=costs, capacity={"review": 10}, capacity_per="day")
    assert 55 <= 1800 - round(sum(step.cost for step in found.steps)) <= 6 * 10
