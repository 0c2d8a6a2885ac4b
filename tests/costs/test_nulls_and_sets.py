import numpy as np
import pandas as pd
import pytest

from leastcost import ConfigError, Costs, DataError
from leastcost.policy.capacity import ration

ROWS = pd.DataFrame({"a": [1, np.nan, np.nan], "b": [5, 6, np.nan], "land": ["DE", "FR", None]})
ROWS["day"] = pd.to_datetime(["2026-01-01", None, "2026-03-01"])
NULL = np.nan


def values(formula):
    costs = Costs({"x": {0: formula, 1: 0}, "y": {0: 0, 1: 1}}).resolve("01", [1, 1])
    return costs.array(ROWS, strict=False)[:, 0, 0].tolist()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("coalesce(a, b, 9)", [1, 6, 9]),
        ("isnull(a) + 2 * isnull(land) + 4 * isnull(day)", [0, 5, 3]),
        ("where(isnull(a), 7, a)", [1, 7, 7]),
        ("isnull(a) or a > 5", [0, 1, 1]),
        ("not isnull(a) and a > 0", [1, 0, 0]),
        ('land in ["DE", "AT"]', [1, 0, NULL]),
        ('land not in ("DE")', [0, 1, NULL]),
        ("b in (4, 5)", [1, 0, NULL]),
        ('coalesce(land, "DE") == "DE"', [1, 0, 1]),
        ('coalesce(day, "2027-01-01") > "2026-02-01"', [0, 1, 1]),
    ],
)
def test_nulls_and_sets(formula, expected):
    assert values(formula) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a is null", "isnull"),
        ("land in []", "one or more"),
        ('land in "DE"', "list"),
        ("coalesce(land, 1) == 1", "one kind"),
    ],
)
def test_a_slip_gets_its_remedy(formula, message):
    with pytest.raises((ConfigError, DataError), match=message):
        values(formula)


def test_a_cost_that_rules_an_action_out_leaves_the_assignment_right():
    random = np.random.default_rng(0)
    risks = np.column_stack([random.uniform(1, 2, (500, 2)), np.ones(500)])
    risks[:3, :2] = 1e18
    risks[3:9, 2] = 1e18
    best = np.argsort(risks[:, 2] - risks[:, :2].min(axis=1))[:20]
    assert set(np.flatnonzero(ration([risks], {2: 20}).decide(risks) == 2)) == set(best)


def test_a_cost_too_large_to_sum_is_refused():
    with pytest.raises(ConfigError, match="1e18 will do"):
        Costs([[0, 1e308], [1, 0]])
