from datetime import date

import numpy as np
import pandas as pd
import pytest

from leastcost import ConfigError, DataError
from leastcost.costs.formula import Formula
from leastcost.costs.table import Costs

FRAME = pd.DataFrame(
    {
        "country": ["DE", "FR", None],
        "home": pd.Categorical(["DE", "IT", "DE"]),
        "year": pd.Series(["2025", "2026", None], dtype=object, index=[7, 7, 3]),
        "day": [date(2026, 1, 1), date(2026, 2, 1), None],
        "due": ["2026-01-15", "2026-01-15", "2026-01-15"],
        "at": pd.to_datetime(["2026-01-31 23:30", "2026-02-01 00:30", None]).tz_localize("Europe/Berlin"),
        "nothing": [None] * 3,
        "amount": [1.0, 2.0, 3.0],
    },
    index=[7, 7, 3],
)


def costs(formula, frame=FRAME):
    table = Costs({"a": {"no": formula, "yes": 0}, "b": {"no": 0, "yes": 1}}).resolve(["no", "yes"], [1, 1])
    return table.array(frame, strict=False)[:, 0, 0]


@pytest.mark.parametrize("arrow", [False, True])
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ('where(country == "DE", 5, 7) * amount', [5, 14]),
        ("'DE' != country", [0, 1]),
        ('country == "de"', [0, 0]),
        ("country == home", [1, 0]),
        ("year >= 2026", [0, 1]),
        ('"2026-01-01" < day <= "2026-02-01"', [0, 1]),
        ("day > due", [0, 1]),
        ("day < at", [1, 0]),
        ('at >= "2026-02-01"', [0, 1]),
        ('at >= "2026-02-01T00:00Z"', [0, 0]),
        ('nothing == "DE"', [np.nan, np.nan]),
    ],
)
def test_text_and_dates_are_compared_and_a_null_stays_null(formula, expected, arrow):
    frame = FRAME.convert_dtypes(dtype_backend="pyarrow") if arrow else FRAME
    np.testing.assert_array_equal(costs(formula, frame), [*expected, np.nan])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ('amount == "1"', "without quotes"),
        ("country > 1", "'country', which holds text such as 'DE'"),
        ("day > 2026", "Write a date in quotes"),
        ('day > "01/02/2026"', "'day' with '01/02/2026'"),
        ('(country == "DE") * country', "holds values such as 'DE'"),
    ],
)
def test_sides_that_cannot_be_compared_are_refused_with_the_remedy(formula, message):
    with pytest.raises(DataError, match=message):
        costs(formula)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ('"amount" > 0', "not a column"),
        ("day > 2026-01-31", "Put a date in quotes"),
        ("a > 0 AND b > 0", "lower case"),
        ("(a > 0) & (b > 0)", "Join conditions"),
        ('country IN ["DE", "FR"]', "lower case"),
        ("country == “DE”", "straight quotes"),
        ("flag == True", "a condition by itself"),
    ],
)
def test_a_condition_in_another_language_is_refused_with_the_remedy(formula, message):
    with pytest.raises(ConfigError, match=message):
        Formula.parse(formula)
