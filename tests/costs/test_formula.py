import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leastcost import ConfigError
from leastcost.costs.formula import Formula

COLUMNS = {name: np.array([2.0, 10.0, np.nan]) for name in ("x", "loan amount", "größe", "a.b", "class")}
PIECES = [
    *[
        "x",
        "k",
        "1",
        "0",
        "2.5",
        "1e308",
        "+",
        "-",
        "*",
        "/",
        "//",
        "**",
        "%",
        "(",
        ")",
        ",",
        "<",
        "==",
        "and",
        "or",
        "not",
        "if",
        "else",
        ".",
        "[",
        "]",
        "'",
        "\\",
        "#",
        ":",
        "=",
        "1j",
        "@",
        "é",
    ],
    *["min(", "where(", "abs(", "col(", "'x'", "lambda", "True", " ", "\n", "\0", "\ud800", "\f"],
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k * x + 1", [7, 31]),
        ("-x ** 2 / 4", [-1, -25]),
        ("x // 3", [0, 3]),
        ("1e3 + 1_000 * x", [3000, 11000]),
        ("min(x, 5, 7) + max(x, 5)", [7, 15]),
        ("min(x,where(x>1,3,0),9)", [2, 3]),
        ("abs(5 - x)", [3, 5]),
        ("where(x > 5, 100, 1)", [1, 100]),
        ("(1 < x <= 2) + (x > 1)", [2, 1]),
        ("x > 5 and not x == 2 or x < 0", [0, 1]),
        ("x ** 0", [1, 1]),
        ('2 * col("loan amount")', [4, 20]),
        ("loan amount", [2, 10]),
        ("größe +\n größe", [4, 20]),
        ("a.b", [2, 10]),
        ("class", [2, 10]),
    ],
)
def test_a_formula_is_worked_out_row_by_row_and_never_loses_a_null(text, expected):
    np.testing.assert_array_equal(Formula.parse(text, {"k": 3}).evaluate(COLUMNS), [*expected, np.nan])


def test_where_can_give_a_cost_to_rows_whose_other_branch_is_null():
    columns = {"known": np.array([1.0, 0.0]), "x": np.array([4.0, np.nan])}
    assert Formula.parse("where(known, x, 9)").evaluate(columns).tolist() == [4, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5%", "0.05, not 5%"),
        ("5% * x", "0.05, not 5%"),
        ("1,000", "no commas"),
        ("0,75 * x", "no commas"),
        ("min(x, 1,000)", "ambiguous at 1,000"),
        ("max(x, 0,5)", "ambiguous at 0,5"),
        ("$12", "currency sign"),
        ("x ^ 2", r"power with \*\*"),
        ("2 × x", "Type the operators"),
        ("mx(x, 1)", "Did you mean 'max'"),
        ("min(x)", "calls min wrongly"),
        ("item #2", "holds a #"),
        ("1 / 0", "not a finite number"),
        (".inf", "not a finite number"),
        ("", "not a number or a formula"),
    ],
)
def test_a_mistyped_formula_is_refused_with_the_remedy(text, message):
    with pytest.raises(ConfigError, match=message):
        Formula.parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "open({path!r}, 'w')",
        "__import__('os').mkdir({path!r})",
        "(lambda: 1)()",
        "x[0]",
        "(x).real",
        "'a' * 9",
    ],
)
def test_a_formula_cannot_run_code(text, tmp_path):
    with pytest.raises(ConfigError):
        Formula.parse(text.format(path=str(tmp_path / "made")))
    assert not list(tmp_path.iterdir())


def test_length_and_depth_are_allowed_up_to_their_limits():
    assert Formula.parse("x".ljust(2000)).columns == ("x",)
    assert Formula.parse("-" * 50 + "x").evaluate(COLUMNS)[0] == 2


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=20))
@pytest.mark.filterwarnings("error", "ignore::hypothesis.errors.HypothesisWarning")
def test_any_text_is_a_formula_that_evaluates_or_a_config_error(text):
    with contextlib.suppress(ConfigError):
        formula = Formula.parse(text, {"k": 3})
        value = formula.evaluate(dict.fromkeys(formula.columns, COLUMNS["x"]))
        assert np.asarray(value).dtype == np.float64
