from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pydantic import TypeAdapter, ValidationError

from leastcost.columns.times import as_times, describe_time, is_calendar, learnable
from leastcost.config.fields import Duration, span
from leastcost.errors import ConfigError, DataError

DURATION = TypeAdapter(Duration)


@pytest.mark.parametrize(
    ("column", "times", "calendar"),
    [
        (pd.Series([date(1970, 1, 2), date(1969, 12, 31)]), [1, -1], True),
        (pd.Series(pd.to_datetime(["1970-01-02 13:00+01:00"])), [1.5], True),
        (pd.Series(["1970-01-11", "1970-01-02T12:00:00Z"], dtype="category"), [10, 1.5], True),
        (pa.array([3], pa.date32()), [3], True),
        (pa.chunked_array([["10"], ["9"]]), [10, 9], False),
        (pd.Series([202401, 7]), [202401, 7], False),
    ],
)
def test_dates_are_days_since_1970_and_numbers_are_themselves(column, times, calendar):
    assert as_times(column).tolist() == times
    assert as_times(column).dtype == np.float64
    assert is_calendar(column) == calendar


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0, None], "'at' is null in 1 rows"),
        (["2026-01-31", None], "'at' is null in 1 rows"),
        ([pd.Timestamp(0), None], "'at' is null in 1 rows"),
        (["01/02/2026"], "'at' holds a value whose place in time is unclear: '01/02/2026'"),
        ([[1]], "unclear"),
    ],
)
def test_a_null_or_unclear_time_is_refused(values, message):
    with pytest.raises(DataError, match=message):
        as_times(pd.Series(values, name="at"))


@pytest.mark.parametrize(
    ("typed", "length"), [("12h", 0.5), ("90 D", 90), ("1.5w", 10.5), ("30", 30), (2, 2)]
)
def test_a_duration_keeps_its_length_through_json(typed, length):
    duration = DURATION.validate_json(DURATION.dump_json(DURATION.validate_python(typed)))
    assert span(duration, isinstance(duration, str), "data.window") == length


@pytest.mark.parametrize("typed", ["3m", "-1d", "0d", 0, "d", "", "1,5d", "5%", True, "1e999d", [1]])
def test_what_is_no_duration_is_refused(typed):
    with pytest.raises(ValidationError, match="duration"):
        DURATION.validate_python(typed)


@pytest.mark.parametrize(
    ("duration", "calendar", "remedy"), [("9d", False, "plain number"), (9.0, True, "9d")]
)
def test_a_duration_must_suit_the_time_column(duration, calendar, remedy):
    with pytest.raises(ConfigError, match=f"`data.window` is 9.*{remedy}"):
        span(duration, calendar, "data.window")


@pytest.mark.parametrize(
    ("maturity", "window", "kept"),
    [(None, None, [1, 2, 3, 4, 5]), (2, None, [1, 2, 3]), (None, 2, [4, 5]), (1, 2, [3, 4])],
)
def test_the_window_ends_where_rows_stop_being_mature(maturity, window, kept):
    times = np.arange(1.0, 7)
    assert times[learnable(times, 5, maturity, window)].tolist() == kept


def test_rounding_moves_no_row_across_a_boundary():
    times = as_times(pd.Series(pd.date_range("2026-01-01 00:07", periods=200, freq="h")))
    for now in range(20, 200):
        assert np.flatnonzero(learnable(times, times[now], 5 / 24, 2 / 24)).tolist() == [now - 6, now - 5]


def test_a_time_is_described_as_it_would_be_typed():
    described = [describe_time(*each) for each in [(31, True), (1.5, True), (202401.0, False), (0.25, False)]]
    assert described == ["1970-02-01", "1970-01-02 12:00:00", "202401", "0.25"]
