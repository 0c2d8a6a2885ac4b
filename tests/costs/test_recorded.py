import numpy as np
import pandas as pd
import pytest

from leastcost import Costs
from leastcost.decision_log.recorded import agree, solve_formulas
from leastcost.policy.decisions import risks

FRAME = pd.DataFrame({"a": [100.0, 0, 7e6], "b": [3.0, -5, 0.01]})
P = np.array([[0.5, 0.5], [0.999, 0.001], [1e-6, 1 - 1e-6]])


def recorded(costs, p=P):
    table = Costs(costs).resolve(["no", "yes"], np.ones(2))
    return table, risks(p, table.array(FRAME))


@pytest.mark.parametrize(
    "costs",
    [
        {"approve": {"no": 0, "yes": "a"}, "decline": {"no": "b", "yes": 2}},
        {"approve": {"no": "b", "yes": "a"}, "review": {"no": "b", "yes": "b"}},
    ],
)
def test_the_risks_tell_each_formulas_value(costs):
    table, risk = recorded(costs)
    assert solve_formulas(table, P, risk) == pytest.approx(table.evaluate(FRAME), abs=1e-6)
    assert agree(P, table.array(FRAME.assign(a=[100, 1, 7e6])), risk).tolist() == [True, False, True]


def test_what_the_risks_cannot_tell_is_unknown():
    table, risk = recorded({"approve": {"no": "b", "yes": "a"}, "decline": {"no": 0, "yes": 0}})
    assert np.isnan(solve_formulas(table, P, risk)).all()
    p = np.array([[0.5, 0.5], [1, 0], [1, 1e-17]])
    table, risk = recorded({"approve": {"no": 9, "yes": "a"}, "decline": {"no": 1, "yes": 1}}, p)
    assert solve_formulas(table, p, risk)[:, 0] == pytest.approx([100, np.nan, np.nan], nan_ok=True)
