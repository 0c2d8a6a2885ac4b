import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import fit_features

from leastcost.columns.values import to_frame
from leastcost.errors import DataError
from leastcost.features.matrix import Features

pytestmark = pytest.mark.filterwarnings("error")
nan, inf = np.nan, np.inf


def rows(values):
    return pa.table({"x": values}) if isinstance(values, pa.Array | list) else pd.DataFrame({"x": values})


def matrix(trained, given=None):
    features = Features.load(json.loads(json.dumps(fit_features(rows(trained)).dump(), allow_nan=False)))
    return features.transform(rows(trained if given is None else given))


def objects(*values):
    return pd.Series(values, dtype=object)


def test_a_raw_frame_becomes_a_matrix_in_order_of_name():
    table = pa.table(
        {
            "wait": [timedelta(minutes=1), None, timedelta(seconds=2)],
            "shop": ["b", "a", "b"],
            "open": [True, False, None],
            "at": [time(0, 1), time(1), None],
            "label": [0, 1, 0],
        }
    )
    features = fit_features(to_frame(table), exclude=["label"])
    assert features.kinds == {"at": "time", "open": "boolean", "shop": "category", "wait": "duration"}
    assert features.cardinalities == (0, 0, 2, 0)
    for given in (table, table.select([4, 3, 2, 1, 0]), to_frame(table), table.to_pandas()):
        X = features.transform(given)
        assert X.dtype == np.float32
        assert_array_equal(X, [[60, 1, 0, 60], [3600, 0, 1, nan], [nan, nan, 0, 2]])
    assert features.transform(table[:0]).shape == (0, 4)
    assert features.unseen(table[:0]) == {}


def test_a_decimal_column_is_read_as_numbers():
    assert_array_equal(matrix([Decimal("1.25"), None, Decimal("-3.00")]), [[1.25], [nan], [-3]])


@pytest.mark.parametrize(
    "given",
    [
        [1, 0, None],
        [1.0, -0.0, nan],
        pa.array([1, 0, None], pa.uint8()),
        pa.array([1, 0, None], pa.float32()),
        pa.array([1, 0, None]).dictionary_encode(),
        [Decimal("1.00"), Decimal(0), None],
        ["1", "0", None],
        pa.array(["1", "0", None], pa.string_view()),
        pd.array([1, 0, None], "Int64"),
        pd.arrays.SparseArray([1, 0, nan]),
        objects("1", 0.0, pd.NA),
        objects(Decimal(1), 0.0, None),
    ],
    ids=str,
)
@pytest.mark.parametrize("trained", [[0, 1, 1], ["0", "0", "1"], [False, True]], ids=str)
def test_the_same_values_give_the_same_matrix_in_any_type(trained, given):
    assert_array_equal(matrix(trained, given), [[1], [0], [nan]])


def test_numbers_and_booleans_find_the_text_they_were_trained_as():
    assert_array_equal(matrix(["01", "01", "2.50", "x"], [2.5, 1.0, 7.0]), [[1], [0], [nan]])
    assert_array_equal(matrix(["False", "True"], [True]), [[1]])
    assert_array_equal(matrix(["2024-01-01", "2024-01-02", "never"], [datetime(2024, 1, 2)]), [[1]])
    assert_array_equal(matrix([False, True], ["true", " False", ""]), [[1], [0], [nan]])


@pytest.mark.parametrize("type_", [pa.null(), pa.string(), pa.int32(), pa.date32(), pa.list_(pa.int8())])
@pytest.mark.parametrize("trained", [[1, 2], ["a", "b"], [date(2024, 1, 1), date(2024, 2, 2)]], ids=str)
def test_a_batch_of_nulls_is_accepted_in_any_type(trained, type_):
    assert np.isnan(matrix(trained, pa.nulls(2, type_))).all()
    assert np.isnan(matrix(trained, [nan, nan])).all()


def test_dictionary_order_changes_nothing_and_unseen_values_are_counted():
    features = fit_features(rows(pd.Categorical(["a", "b", "b"], ["a", "b", "unused"])))
    batch = rows(pd.Categorical(["a", "b", "new", "unused", None], ["new", "unused", "b", "a"]))
    assert_array_equal(features.transform(batch), [[1], [0], [nan], [nan], [nan]])
    assert features.unseen(batch) == {"x": 2}


def test_a_categorical_of_numbers_is_a_category():
    assert_array_equal(matrix(pd.Categorical([30, 10, 30]), [10, 30]), [[1], [0]])


def test_many_values_each_get_a_code_and_a_frequency():
    trained = ["top"] * 9 + [f"v{i:03}" for i in range(300)] * 2
    features = fit_features(rows(trained))
    batch = rows(["top", "v000", "v299", "new", None])
    assert (features.sources, features.cardinalities) == (("x", "x"), (302, 0))
    expected = [[0, np.log(9)], [1, np.log(2)], [300, np.log(2)], [301, 0], [nan, nan]]
    assert_allclose(matrix(trained, batch["x"].to_pylist()), expected, rtol=1e-6)
    assert features.unseen(batch) == {"x": 1}


def test_very_many_distinct_values_keep_the_model_small():
    text = pa.array(np.arange(400_000) // 2).cast(pa.string())
    assert len(json.dumps(fit_features(rows(text)).dump())) < 700_000


def test_dates_give_the_time_and_the_calendar_parts_that_vary():
    trained = [datetime(2024, 1, 1), datetime(2024, 2, 1, 6, 30), None]
    features = fit_features(rows(trained))
    assert features.encoders["x"].parts == ("time", "month", "weekday", "hour")
    assert features.sources == ("x",) * 4
    assert_allclose(matrix(trained), [[0, 1, 0, 0], [31 + 6.5 / 24, 2, 3, 6.5], [nan] * 4], rtol=1e-6)
    nanoseconds = pa.array([datetime(2024, 1, 3)], pa.timestamp("ns", "UTC"))
    for given in ([date(2024, 1, 3)], ["2024-01-03"], ["2024-01-03T01:00:00+01:00"], nanoseconds):
        assert_array_equal(matrix(trained, given), [[2, 1, 2, 0]])


def test_calendar_parts_are_taken_in_the_zone_of_training():
    paris = pd.to_datetime(["2024-07-01 09:00", "2024-07-01 15:00"]).tz_localize("Europe/Paris")
    assert_array_equal(matrix(paris, paris.tz_convert("America/Lima")), [[0, 9], [0.25, 15]])
    with pytest.raises(DataError, match=r"'x'.*Europe/Paris"):
        matrix(paris, paris.tz_localize(None))


def test_an_infinite_date_is_the_end_of_the_calendar():
    days = pa.array([0, 1, 2**31 - 1], pa.date32())
    assert matrix(days)[:, 0].tolist() == [-1, 0, (date(9999, 12, 31) - date(1970, 1, 2)).days]


def test_datetimes_among_dates_keep_their_time():
    assert matrix(objects(date(2024, 1, 1), datetime(2024, 1, 1, 6)))[:, 0].tolist() == [0, 0.25]


def test_binned_numbers_are_a_category():
    assert_array_equal(matrix(pd.cut([1, 9, 8], 2)), [[1], [0], [0]])


def test_infinities_lie_just_past_the_training_range():
    assert_array_equal(matrix([0, 10, inf, -inf]), [[0], [10], [11], [-1]])
    assert_array_equal(matrix([inf, -inf]), [[1], [-1]])


@pytest.mark.parametrize(
    "values",
    [
        [1e300, 2e300, 3e300],
        [1e-300, 2e-300, 3e-300],
        [-1.7e308, 0, 1.7e308],
        [1.0, 2.0, 1e300],
        [1e9 + 0.25, 1e9 + 0.5, 1e9 + 0.75],
        [2**62, 2**62 + 1, 2**62 + 2],
        [10**12 + i for i in range(200)],
    ],
    ids=lambda values: str(values[:3]),
)
def test_extreme_values_stay_finite_and_in_order(values):
    column = matrix(values)[:, 0]
    assert np.isfinite(column**2).all()
    assert (np.diff(column) > 0).all()


def test_useless_columns_are_left_out_with_a_note():
    n = 60
    table = pa.table(
        {
            "constant": [1] * n,
            "empty": [nan] * n,
            "nested": [[i] for i in range(n)],
            "raw": [bytes([i]) for i in range(n)],
            "serial": [f"r{i}" for i in range(n)],
            "present": [1, None] * (n // 2),
        }
    )
    features = fit_features(to_frame(table))
    assert features.columns == ("present",)
    reasons = ["same value", "no values", "is nested", "is binary", "looks like an id"]
    for name, reason, note in zip(table.column_names, reasons, features.notes, strict=False):
        assert repr(name) in note
        assert reason in note
    assert len(features.notes) == 5
    with pytest.raises(DataError, match="No column can serve"):
        fit_features(table, exclude=["present"])


def test_column_names_need_not_be_text():
    frame = pd.DataFrame(np.arange(36).reshape(3, 12))
    assert_array_equal(fit_features(frame, exclude=[11]).transform(frame), frame.to_numpy()[:, :11])


def test_mixed_objects_are_text():
    assert_array_equal(matrix(objects(1, "a", 1.0, "1", None)), [[0], [1], [0], [0], [nan]])


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ([1, 2], ["many"], "'x' is string here, but was a number.*many"),
        ([1, 2], [date(2024, 1, 1)], "'x' is date32.* number"),
        ([1, 2], [[1]], "'x' is list"),
        (["a", "b"], [1], "'x' is int64 here, but was a category"),
        ([date(2024, 1, 1), date(2024, 1, 2)], [19_000], "'x' is int64 here, but was a date"),
        ([timedelta(1), timedelta(2)], [5], "'x' is int64 here, but was a duration"),
    ],
)
def test_a_type_that_cannot_be_reconciled_is_named(trained, given, message):
    with pytest.raises(DataError, match=message):
        matrix(trained, given)


def test_missing_and_repeated_columns_are_named():
    features = fit_features(pd.DataFrame({"amount": [1, 2]}))
    with pytest.raises(DataError, match=r"no column 'amount'.*'Amount'"):
        features.transform(pd.DataFrame({"Amount": [1]}))
    with pytest.raises(DataError, match="more than one column named 'amount'"):
        features.transform(pd.DataFrame([[1, 2]], columns=["amount", "amount"]))


def test_blocks_and_chunks_change_nothing(monkeypatch):
    monkeypatch.setattr("leastcost.features.matrix.BLOCK_VALUES", 1)
    table = pa.table({"n": range(3000), "t": ["a", "b", "c"] * 1000})
    X = fit_features(table).transform(pa.concat_tables([table[:700], table[700:]]))
    assert_array_equal(X, np.column_stack([np.arange(3000), np.arange(3000) % 3]))
