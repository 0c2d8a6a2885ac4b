from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leastcost import Costs
from leastcost.policy.decisions import (
    best_constant,
    cheapest_for,
    least,
    realised,
    risks,
    savings,
    shift_priors,
)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def decide(costs, p, classes=("0", "1"), frame=None):
    table = Costs(costs).resolve(classes, [1] * len(classes))
    risk = risks(np.array(p, dtype=float), table.array(frame))
    return [table.actions[code] for code in least(risk)], risk


def test_rows_are_actions_and_columns_are_classes():
    actions, risk = decide([[0, 1], [10, 0]], [[0.9, 0.1]])
    assert actions == ["0"]
    assert risk[0] == pytest.approx([0.1, 9])
    assert decide([[0, 10], [1, 0]], [[0.9, 0.1]])[0] == ["1"]


def test_the_order_of_classes_and_actions_changes_nothing():
    written = {"good": {"good": 0, "bad": 5}, "bad": {"good": 1, "bad": 0}}
    turned = {"bad": {"bad": 0, "good": 1}, "good": {"bad": 5, "good": 0}}
    p = [[0.1, 0.9], [0.2, 0.8], [1 / 6, 5 / 6]]
    for costs in (written, turned):
        assert decide(costs, p, ("bad", "good"))[0] == ["good", "bad", "good"]


def test_a_row_with_a_sure_winner_and_a_row_of_equal_costs_are_decided():
    costs = {"approve": {0: "a", 1: "a"}, "decline": {0: "d", 1: "d"}}
    frame = pd.DataFrame({"a": [1, 3, 9], "d": [2, 3, 0]})
    assert decide(costs, [[0.3, 0.7]] * 3, frame=frame)[0] == ["approve", "decline", "decline"]


def test_the_least_likely_class_wins_when_missing_it_is_dear():
    actions, risk = decide([[0, 1, 10], [1, 0, 10], [1, 1, 0]], [[0.5, 0.3, 0.2]], ("a", "b", "c"))
    assert actions == ["c"]
    assert risk[0] == pytest.approx([2.3, 2.5, 0.8])


def test_the_second_class_wins_from_the_break_even_probability_on():
    p = np.array([1 / 101 - 1e-9, 1 / 101, 1 / 101 + 1e-9])
    assert decide([[0, 100], [1, 0]], np.column_stack([1 - p, p]))[0] == ["0", "1", "1"]


def test_a_tie_goes_to_the_name_that_sorts_last_even_through_rounding():
    costs = {"zebra": {0: 0.1 + 0.2, 1: 0.1 + 0.2}, "ant": {0: 0.3, 1: 0.3}}
    assert decide(costs, [[0.5, 0.5]])[0] == ["zebra"]


def test_gains_that_cancel_losses_tie_with_doing_nothing():
    costs = {"act": {0: 0.3, 1: -0.9}, "wait": {0: 0, 1: 0}}
    assert decide(costs, [[0.75, 0.25], [0.7, 0.3]])[0] == ["wait", "act"]


def test_a_row_with_an_unknown_risk_is_undecided():
    assert least(np.array([[1, np.nan], [2, 1], [1, 2]])).tolist() == [-1, 1, 0]


def test_a_known_class_takes_the_cheapest_action_of_its_own_row():
    costs = np.array([[[0, 9], [5, 0], [1, 1]], [[0, 9], [5, 3], [1, 1]], [[0, 9], [5, 0], [1, 1]]])
    assert cheapest_for(np.array([1, 1, -1]), costs).tolist() == [1, 2, -1]


def test_savings_are_measured_against_the_cheapest_constant_action():
    costs, y = np.array([[[0, 10], [1, 0]]]), np.array([0, 0, 0, 0, 1])
    assert best_constant({"b": 4, "a": 10, "c": 4}) == "c"
    assert best_constant({"b": 4, "a": 10}, limited={"b": 5}) == "a"
    assert savings(realised(np.array([0, 0, 0, 1, 1]), y, costs).sum(), 4) == 0.75


@pytest.mark.parametrize("baseline", [0, -5])
def test_savings_have_no_meaning_when_the_baseline_costs_nothing(baseline):
    assert savings(-10, baseline) is None


def test_priors_rescale_and_renormalise():
    shifted = shift_priors(np.array([[0.5, 0.5], [0.2, 0.8]]), np.array([0.9 / 0.5, 0.1 / 0.5]))
    assert shifted == pytest.approx(np.array([[0.9, 0.1], [0.18 / 0.26, 0.08 / 0.26]]))


@st.composite
def problems(draw):
    """Small whole numbers, so that ties are common and fractions give the exact answer."""
    classes = draw(st.permutations("abcd"))[: draw(st.integers(2, 4))]
    actions = draw(st.permutations("vwxyz"))[: draw(st.integers(2, 5))]
    costs = {action: {name: draw(st.integers(-4, 4)) for name in classes} for action in actions}
    odds = {name: draw(st.integers(name == classes[0], 7)) for name in classes}
    return costs, {name: Fraction(part, sum(odds.values())) for name, part in odds.items()}


def brute_force(costs, p):
    risk = {action: sum(p[name] * cost for name, cost in row.items()) for action, row in costs.items()}
    return max(action for action in risk if risk[action] == min(risk.values()))


@seeded
@given(problems(), st.booleans(), st.sampled_from([1, 1e-9, 0.1, 1 / 3, 1e12]))
def test_decisions_match_brute_force_in_any_class_order_and_at_any_scale(problem, backwards, scale):
    costs, p = problem
    classes = sorted(p, reverse=backwards)
    scaled = {action: {name: cost * scale for name, cost in row.items()} for action, row in costs.items()}
    assert decide(scaled, [[p[name] for name in classes]], classes)[0] == [brute_force(costs, p)]


@pytest.mark.parametrize("rows_of_costs", [1, 200])
def test_a_row_gets_the_same_risks_in_a_batch_of_any_size(rows_of_costs):
    rng = np.random.default_rng(0)
    p, costs = rng.dirichlet(np.ones(5), 200), rng.normal(size=(rows_of_costs, 4, 5))
    alone = [risks(p[[row]], costs[[row % rows_of_costs]]) for row in range(200)]
    assert np.array_equal(risks(p, costs), np.vstack(alone))
    assert risks(p, costs) == pytest.approx((costs * p[:, None, :]).sum(axis=2))
