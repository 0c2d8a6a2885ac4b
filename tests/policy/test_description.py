import pandas as pd
import pytest

from leastcost import Costs
from leastcost.policy.description import describe, oddities


def table(costs, classes="01", constants=None):
    return Costs(costs, constants).resolve(classes, [1] * len(classes))


def test_a_table_and_its_transpose_read_differently():
    assert describe(table([[0, 1], [10, 0]])) == [
        "Deciding '0' costs 0 when the class is '0' and costs 1 when the class is '1'.",
        "Deciding '1' costs 10 when the class is '0' and costs 0 when the class is '1'.",
        "Break-even: decide '0' while the probability of '1' is below 90.9%, and '1' from 90.9%.",
    ]
    assert describe(table([[0, 10], [1, 0]]))[-1].endswith("below 9.09%, and '1' from 9.09%.")


def test_a_third_action_gets_its_own_band():
    costs = {"pass": {0: 0, 1: 100}, "block": {0: 20, 1: 0}, "review": {0: 5, 1: 5}}
    assert describe(table(costs))[-1].endswith("below 5%, and 'review' from 5%, and 'block' from 75%.")


def test_formulas_gains_and_constants_are_read_back_with_a_typical_break_even():
    priced = table({"a": {0: -10, 1: "share * amount"}, "b": {0: 0, 1: 0}}, constants={"share": 0.5})
    first, _, constants, rule = describe(priced, priced.array(pd.DataFrame({"amount": [10, 180, 900]})))
    assert "gains 10 when the class is '0' and costs share * amount" in first
    assert constants == "In these costs, share is 0.5."
    assert "depends on 'amount'" in rule
    assert rule.endswith("'b' from 10%.")


def test_a_break_even_near_certainty_is_not_rounded_to_it():
    assert "below 99.999%" in describe(table([[0, 1], [99_999, 0]]))[-1]


def test_an_action_that_always_wins_is_named():
    lopsided = table([[0, 0], [1, 5]])
    (warning,) = oddities(lopsided, lopsided.array())
    assert warning.startswith("'0' always wins")


@pytest.mark.parametrize(("classes", "limit"), [("01", 1 / 2), ("012", 2 / 3)])
@pytest.mark.parametrize("step", [-0.01, 0.01])
def test_an_action_that_a_mix_of_the_others_beats_can_never_win(classes, limit, step):
    costs = {action: {name: int(name != action) for name in classes} for action in classes}
    priced = table({**costs, "review": dict.fromkeys(classes, limit + step)}, classes)
    warnings = [warning.partition(":")[0] for warning in oddities(priced, priced.array())]
    assert warnings == ["'review' can never win"] * (step > 0)
