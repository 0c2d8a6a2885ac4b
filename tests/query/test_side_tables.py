import numpy as np
import pandas as pd
import pytest
from lender import TIMED, Lender, days

from leastcost import ConfigError, DataError
from leastcost.io.location import Location
from leastcost.labels.source import LabelledSource

ROWS = days(0, 3).assign(customer=lambda rows: rows["loan_id"] % 50)
CUSTOMERS = pd.DataFrame({"customer": np.arange(40), "tier": list("abcd") * 10})


@pytest.fixture
def joined(tmp_path):
    def joined(table, rows=ROWS, data=None, **keys):
        lender = Lender(tmp_path)
        lender.write("training.parquet", rows, row_group_size=64)
        lender.write("customers.parquet", table, row_group_size=16)
        tables = {"customers": {"path": "customers.parquet", "on": "customer"} | keys}
        config = lender.configure(data=TIMED | {"tables": tables} | (data or {}))
        return LabelledSource.open(config, scratch=Location.of(tmp_path / "scratch"))

    return joined


@pytest.mark.parametrize("stored_as", [int, str, float])
def test_attributes_come_by_key_and_misses_are_counted(joined, stored_as):
    source = joined(CUSTOMERS[::-1].astype({"customer": stored_as}))
    pd.testing.assert_series_equal(
        source.read().to_pandas()["tier"], ROWS.merge(CUSTOMERS, how="left")["tier"]
    )
    assert "120 of 600 rows have no match" in source.notes[0]


def test_with_a_time_they_are_as_they_stood_then(joined):
    versions = ROWS.sample(150, random_state=0)[["customer", "at", "debt"]].set_axis(
        ["customer", "since", "score"], axis=1
    )
    expected = pd.merge_asof(
        ROWS, versions.sort_values("since"), left_on="at", right_on="since", by="customer"
    )
    found = joined(versions, time="since").read().to_pandas()
    pd.testing.assert_series_equal(found["score"], expected["score"])
    assert "since" not in found


def test_a_filter_may_read_them_and_a_change_is_new_data(joined):
    source = joined(CUSTOMERS, data={"where": "tier == 'b'", "window": "1d"})
    expected = ROWS[400:].merge(CUSTOMERS).query("tier == 'b'")
    assert source.read(["loan_id", "tier"]).to_pydict() == expected[["loan_id", "tier"]].to_dict("list")
    assert joined(CUSTOMERS).fingerprint() != joined(CUSTOMERS.assign(tier="a")).fingerprint()


def test_a_key_may_have_several_columns_and_a_null_matches_nothing(joined):
    table = pd.DataFrame({"customer": [1, 1, None], "region": ["east", "north", "east"], "tier": list("abc")})
    rows = ROWS[:3].assign(customer=[1, None, 1], region=["north", "east", "south"])
    assert joined(table, rows, on=["customer", "region"]).read()["tier"].to_pylist() == ["b", None, None]


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (CUSTOMERS.iloc[[0, 7, 7]], {}, "the key '7' more than once"),
        (CUSTOMERS.iloc[[7, 7]].assign(since="2026-01-01"), {"time": "since"}, "twice at one 'since'"),
        (CUSTOMERS.assign(since=[None, "2026-01-01"] * 20), {"time": "since"}, "'since' is null"),
        (CUSTOMERS.assign(since=3), {"time": "since"}, "one holds dates"),
        (CUSTOMERS.assign(region="x"), {}, "has 'region', and so do the rows"),
        (CUSTOMERS.assign(customer=np.arange(100, 140)), {}, "600 of 600 rows have no match"),
        (CUSTOMERS.assign(customer=[f"{at:03}" for at in range(40)]), {}, "lost the zeros"),
        (CUSTOMERS, {"on": "client"}, "no column 'client'"),
    ],
)
def test_a_join_that_would_be_a_guess_is_refused(joined, table, keys, message):
    with pytest.raises(DataError, match=message):
        joined(table, **keys)


@pytest.mark.parametrize(
    "data", [{"entities": ["customer"]}, {"tables": {"t": {"path": "p", "on": "a", "time": "b"}}}]
)
def test_a_past_needs_the_time_column(joined, data):
    with pytest.raises(ConfigError, match=r"Set `data\.time`"):
        joined(CUSTOMERS, data=data | {"time": None})
