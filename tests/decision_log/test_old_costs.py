import numpy as np
import pandas as pd
import pytest

from leastcost import Costs
from leastcost.decision_log.upgrade.costs import as_decided
from leastcost.policy.decisions import risks

FRAME = pd.DataFrame({"a": [100.0, 0, 7e6], "b": [3.0, -5, 0.01]})
P = np.array([[0.5, 0.5], [0.999, 0.001], [1e-6, 1 - 1e-6]])


def solved(costs, input, p=P):
    """The values of the formulas for decisions on FRAME, which has since become `input`."""
    table = Costs(costs).resolve(["no", "yes"], np.ones(2))
    return table, as_decided(table, table.evaluate(input), p, risks(p, table.array(FRAME)))


@pytest.mark.parametrize(
    "costs",
    [
        {"approve": {"no": 0, "yes": "a"}, "decline": {"no": "b", "yes": 2}},
        {"approve": {"no": "b", "yes": "a"}, "review": {"no": "b", "yes": "b"}},
    ],
)
def test_the_risks_tell_each_formulas_value(costs):
    table, values = solved(costs, FRAME * np.nan)
    assert values == pytest.approx(table.evaluate(FRAME), abs=1e-6)


def test_what_the_risks_cannot_tell_is_unknown_unless_the_input_agrees_with_them():
    costs = {"approve": {"no": "b", "yes": "a"}, "decline": {"no": 0, "yes": 0}}
    _, values = solved(costs, FRAME.assign(a=[100, 1, 7e6]))
    assert np.isnan(values).all(axis=1).tolist() == [False, True, False]
    p = np.array([[0.5, 0.5], [1, 0], [1, 1e-17]])
    _, values = solved({"approve": {"no": 9, "yes": "a"}, "decline": {"no": 1, "yes": 1}}, FRAME * np.nan, p)
    assert values[:, 0] == pytest.approx([100, np.nan, np.nan], nan_ok=True)
