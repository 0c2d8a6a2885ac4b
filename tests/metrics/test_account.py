import numpy as np
import pytest

from leastcost.metrics.account import Account
from leastcost.metrics.evidence import Evidence
from leastcost.metrics.segments import Segments

COSTS = np.array([[[0.0, 10], [1, 0]]])
RIVALS = {"approve": 0, "decline": 1}


def four_rows(propensity):
    """Two approved rows, and two to be declined, of which one was explored and is bad."""
    forecast = np.array([[1, 0], [1, 0], [0.5, 0.5], [0.5, 0.5]])
    return Evidence(
        np.array([0, 0, 1, -1]), COSTS, np.ones(4), np.array([1, 1, propensity, propensity]), forecast
    )


def test_an_explored_row_stands_for_others_but_what_it_cost_counts_once():
    rows, unexplored = four_rows(0.5), np.array([0, 0, 1, 1])
    # Declining costs the forecast, 0.5 + 0.5, and the surprise of -0.5 twice.
    assert rows.cost(unexplored).tolist() == [0, 0, -0.5, 0.5]
    found = Account.of(rows, np.array([0, 0, 0, 1]), unexplored, RIVALS).estimate("decline")
    assert (found.rows, found.cost, found.constant_cost) == (4, 10, 2)


def test_no_estimate_saves_more_than_everything_where_nothing_gains():
    actions = np.array([0, 0, 1, 1])
    found = Account.of(four_rows(0.25), actions, actions, RIVALS).estimate("decline")
    assert (found.cost, found.cost_interval[0], found.savings, found.savings_interval[1]) == (0, 0, 1, 1)


def test_gains_may_save_more_than_the_baseline_costs():
    rows, actions = Evidence(np.array([0, 1]), COSTS - [0.5, 0], np.ones(2), np.ones(2)), np.array([0, 1])
    assert Account.of(rows, actions, actions, RIVALS).money().savings == 1 - -0.5 / 0.5


def test_the_stored_sums_of_a_format_4_segment_keep_their_money():
    weight = {"rows": 100, "total": 100, "squares": 100}
    # 20 rows cost us 1, and those and 30 more cost the baseline 1.
    sums = {"decided": weight, "labelled": weight, "money": {"decline": {"sums": [20, 50, 20, 20, 50]}}}
    (found,) = Segments.model_validate({"sums": {"a": sums}}).table("s", "decline").segments
    assert (found.savings.value, found.saved.value) == pytest.approx((0.6, 30))
    assert found.savings.high - 0.6 == pytest.approx(1.984 * np.sqrt(0.6 * 0.4 / 50), rel=1e-3)
