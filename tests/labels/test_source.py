import json
import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leastcost.checks.training_data import run_checks
from leastcost.config import Config, load_config
from leastcost.errors import ConfigError, DataError
from leastcost.io.location import Location
from leastcost.io.overlap import check_apart
from leastcost.io.parquet import DataFile
from leastcost.io.source import Source
from leastcost.labels.source import LabelledSource
from leastcost.runs.sample import load_rows
from leastcost.scoring.places import protected


def loans(rows=100):
    """One a day from 1 January 2026."""
    ids = np.arange(rows)
    return pd.DataFrame(
        {
            "id": ids,
            "at": pd.Timestamp("2026-01-01") + pd.to_timedelta(ids, "D"),
            "amount": ids * 10.0,
            "country": np.where(ids % 4, "DE", "FR"),
            "bad": ids % 2,
        }
    )


@pytest.fixture
def write(tmp_path):
    def write(name, rows, **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(rows), tmp_path / name, **options)

    return write


@pytest.fixture
def configure(tmp_path):
    def configure(keys=None, **data):
        data = {"path": "rows", "label": "bad", "id": "id", "time": "at"} | data
        config = {"name": "loans", "data": data, "costs": "balanced"} | (keys or {})
        (tmp_path / "loans.yaml").write_text(json.dumps(config))
        return load_config(tmp_path / "loans.yaml")

    return configure


@pytest.fixture
def history(configure):
    return lambda keys=None, **data: LabelledSource.open(configure(keys, **data))


@pytest.fixture
def files_read(monkeypatch):
    names, batches = set(), DataFile.batches
    monkeypatch.setattr(DataFile, "batches", lambda f, s: names.add(f.location.name) or batches(f, s))
    return names


def ids(source):
    return source.read(["id"])["id"].to_pylist()


def test_without_the_keys_it_is_the_source(write, history, tmp_path):
    write("rows/a.parquet", loans())
    plain, source = history(), Source.open(tmp_path / "rows")
    assert (plain.fingerprint(), plain.rows, plain.notes) == (source.fingerprint(), 100, [])
    assert plain.read().equals(source.read())


def test_a_file_that_several_paths_reach_is_read_once(write, history, tmp_path):
    write("rows/a.parquet", loans()[:2])
    write("more/b.parquet", loans()[2:4])
    (tmp_path / "link").symlink_to(tmp_path / "rows")
    assert ids(history(path=["more", "rows", "rows/*.parquet", "link"])) == [2, 3, 0, 1]


def test_an_outcome_wins_over_the_stored_label_and_rows_without_either_are_counted(write, history):
    write("rows/a.parquet", {"id": [1, 2, 3, 4, 5, 6, None], "bad": [0, 0, None, None, 1, 1, None]})
    write("late/a.parquet", {"id": ["1", "3", "3", "5", "5", "6", None], "bad": [1, 0, 0, 0, 1, None, 1]})
    joined = history(outcomes="late", time=None)
    assert joined.read().to_pydict() == {"id": [1, 2, 3, 6], "bad": [1, 0, 0, 1]}
    assert joined.notes == [
        "`data.outcomes` labelled 2 rows, and 2 rows keep their own label. "
        "It left out 2 rows with no outcome yet and 1 whose outcomes disagree. "
        "1 of the 6 outcomes have the id of no row."
    ]


@pytest.mark.parametrize(
    ("stored", "late", "joined"),
    [
        (pa.array([None, None], pa.float64()), [True], [True]),
        ([float("nan"), 0.0], [1], [1.0, 0.0]),
        ([float("nan"), 0.0], ["1"], ["1", "0"]),
        (["0", "0"], [1.0], ["1", "0"]),
        ([False, False], [True], [True, False]),
        (pa.array(["no", "no"]).dictionary_encode(), pa.array(["yes"]).dictionary_encode(), ["yes", "no"]),
    ],
)
def test_the_joined_label_has_a_type_that_holds_both_sides(write, history, stored, late, joined):
    write("rows/a.parquet", {"id": [1, 2], "bad": stored})
    write("late/a.parquet", {"id": [1.0], "bad": late})
    labels = history(outcomes="late", time=None).read(["bad"])["bad"].to_pylist()
    assert list(map(repr, labels)) == list(map(repr, joined))


@pytest.mark.filterwarnings("error::leastcost.errors.LeastcostWarning")
def test_checks_and_loading_see_only_labelled_rows(write, configure):
    write("rows/a.parquet", loans(300).drop(columns="bad"), row_group_size=70)
    write("late/a.parquet", loans(200)[["id", "bad"]][::-1])
    config = configure(outcomes="late", where="amount >= 100")
    joined = LabelledSource.open(config)
    report = run_checks(joined, config)
    report.raise_if_failed()
    assert report.counts == {"0": 95, "1": 95}
    frame = load_rows(joined, joined.schema.names, "bad", report, 10**9, 0)[0]
    pd.testing.assert_frame_equal(frame, loans(200)[10:].reset_index(drop=True))


def test_outcomes_are_joined_alike_under_the_smallest_budget(write, history):
    write("rows/a.parquet", loans(300).drop(columns="bad"), row_group_size=70)
    write("late/a.parquet", loans(200)[["id", "bad"]])
    tight, roomy = history({"memory": "8kB"}, outcomes="late"), history(outcomes="late")
    assert tight.read(["id", "bad"]).to_pydict() == loans(200)[["id", "bad"]].to_dict("list")
    assert (tight.notes, tight.fingerprint()) == (roomy.notes, roomy.fingerprint())


def test_outcomes_that_match_no_id_are_refused_with_counts_and_examples(write, history):
    write("rows/a.parquet", loans())
    write("late/a.parquet", {"id": ["L-1", "L-2"], "bad": [0, 1]})
    with pytest.raises(DataError, match=r"None of the 2 outcomes .* 100 rows .* like 0 .* like 'L-1'"):
        history(outcomes="late")


def test_outcomes_may_so_far_match_only_young_rows(write, history):
    write("rows/a.parquet", loans())
    write("late/a.parquet", {"id": [99], "bad": [0]})
    assert history(outcomes="late", maturity="1w").rows == 93


@pytest.mark.parametrize("group_rows", [7, 1000])
@pytest.mark.parametrize(
    "spell",
    [
        lambda at: at,
        lambda at: at.dt.date,
        lambda at: at.dt.tz_localize("Asia/Tokyo").dt.as_unit("ns"),
        lambda at: at.dt.strftime("%Y-%m-%d"),
    ],
)
def test_the_window_holds_the_newest_mature_rows(write, history, spell, group_rows):
    write("rows/a.parquet", loans().assign(at=spell(loans()["at"])), row_group_size=group_rows)
    kept = history(maturity="10d", window="3w")
    assert ids(kept) == list(range(69, 90))
    assert "left out 10 rows after 2026-03-3" in kept.notes[0]
    assert "`data.window` left out 69 rows" in kept.notes[1]


def test_rows_without_an_outcome_still_tell_the_time_and_whole_ignores_it(write, configure):
    write("rows/a.parquet", loans().drop(columns="bad"))
    write("late/a.parquet", loans(95)[["id", "bad"]])
    config = configure(outcomes="late", time="amount", maturity=100, window=30, where="id > 1")
    assert ids(LabelledSource.open(config)) == [87, 88, 89]
    assert ids(LabelledSource.open(config, whole=True)) == list(range(2, 95))


def test_where_can_leave_out_a_null_or_absurd_time(write, history):
    write("rows/a.parquet", {"id": [1, 2, 3, 4], "at": [date(2026, 1, 1), date(2026, 2, 1), None, date.max]})
    with pytest.raises(DataError, match="'at' is null in 1 rows"):
        history(maturity="1d")
    kept = history(maturity="1d", where='at < "2100-01-01"')
    assert ids(kept) == [1]
    assert kept.notes[0] == "`data.where` left out 2 of 4 rows, 1 of them because the condition is null."


@pytest.mark.parametrize(
    ("keys", "read", "rows"),
    [
        ({"where": "250 < amount <= 300"}, {1}, 5),
        ({"where": 'at >= "2026-04-01" or amount == 0'}, {0, 3}, 11),
        ({"where": 'part == "9" and country != "FR"'}, {1}, 19),
        ({"where": "not part < 10"}, {2, 3}, 50),
        ({"window": "10d"}, {3}, 10),
        ({"maturity": "30d", "window": "10d"}, {2, 3}, 10),
    ],
)
def test_files_that_statistics_or_folders_rule_out_are_not_read(write, history, files_read, keys, read, rows):
    for i in range(4):
        write(f"rows/part={8 + i}/{i}", loans()[25 * i : 25 * i + 25])
    kept = history(**keys)
    assert len(kept.read()) == kept.rows == rows
    assert files_read == set(map(str, read))
    assert "of 4 files" in kept.notes[-1]


@pytest.mark.parametrize(
    "where",
    [
        "x > 3",
        "3 >= x",
        "x == 4 or x != 5",
        "not x > 3",
        "x > y",
        "x - y > 0 and y < 6",
        "where(y > 4, x, 1) == 1",
        "digits > 4",
        "digits == x",
        'digits >= "5"',
        "price <= 0.3",
        "narrow > 0.3",
        "flag",
        "not flag and x < 9",
        '"2026-01-03" < day <= "2026-01-07 12:00"',
        'zoned == "2026-01-04"',
        'coded == "c" or coded > "j"',
    ],
)
def test_skipping_never_changes_which_rows_are_kept(write, history, where):
    n = np.arange(48) // 4
    gaps = np.arange(48) % 7 == 0
    days = pd.Series(pd.Timestamp("2026-01-01") + pd.to_timedelta(n, "D"))
    rows = {
        "id": np.arange(48),
        "x": np.where(gaps, np.nan, n),
        "y": pa.array(n[::-1], mask=gaps[::-1]),
        "digits": n.astype(str),
        "price": [Decimal(int(i)) / 10 for i in n],
        "narrow": (n / 10).astype(np.float32),
        "flag": pa.array(n > 5, mask=gaps),
        "day": days.dt.date,
        "zoned": days.dt.tz_localize("America/Lima"),
        "coded": pa.array([chr(97 + i) for i in n], mask=gaps).dictionary_encode(),
    }
    write("rows/a.parquet", rows, write_statistics=False)
    expected = ids(history(where=where))
    assert 0 < len(expected) < 48
    for size in (1, 3, 10):
        write("rows/a.parquet", rows, row_group_size=size)
        assert ids(history(where=where)) == expected


def test_a_file_outside_the_window_cannot_be_in_conflict(write, history):
    write("rows/a.parquet", loans()[:50].assign(amount="much").drop(columns="bad"))
    write("rows/b.parquet", loans()[50:])
    kept = history(window="5d")
    kept.require(["bad"], "the label")
    assert kept.read()["amount"].to_pylist() == [950, 960, 970, 980, 990]


def test_parts_hold_every_row_once_and_survive_pickling(write, history):
    write("rows/a.parquet", loans().drop(columns="bad"), row_group_size=10)
    write("late/a.parquet", loans(80)[["id", "bad"]])
    kept = history(outcomes="late", where='country == "DE"')
    parts = pickle.loads(pickle.dumps(kept)).parts(20)
    assert [part.rows for part in parts] == [15, 15, 15, 15]
    assert pa.concat_tables(part.read() for part in parts).equals(kept.read())


def test_the_fingerprint_follows_the_outcomes_and_the_newest_time(write, history):
    write("rows/a.parquet", loans()[:90])
    write("late/a.parquet", {"id": [1], "bad": [0]})
    prints = [history(outcomes="late", maturity="30d").fingerprint() for _ in range(2)]
    write("late/a.parquet", {"id": [1], "bad": [1]})
    prints.append(history(outcomes="late", maturity="30d").fingerprint())
    write("rows/b.parquet", loans()[90:])
    prints.append(history(outcomes="late", maturity="30d").fingerprint())
    assert prints[0] == prints[1]
    assert len(set(prints)) == 3


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({"where": "amount < 0", "window": "9d"}, DataError, "None of the 100 rows.*left out 100 of 100"),
        ({"maturity": "52w"}, DataError, "None of the 100 rows.*`data.maturity` left out 100"),
        ({"where": "amuont > 0"}, DataError, "`data.where` .*Did you mean 'amount'"),
        ({"where": "country == DE"}, DataError, "put it in quotes"),
        ({"window": "9d", "time": "when"}, DataError, "no column 'when'"),
        ({"window": 9}, ConfigError, "Add a unit"),
        ({"window": "9d", "time": None}, ConfigError, "data.window: .*Set `data.time`"),
        ({"outcomes": "late", "id": None}, ConfigError, "data.outcomes: .*Set `data.id`"),
        ({"outcomes": "late", "where": "bad < 2"}, ConfigError, "data.where: This reads the label"),
        ({"where": "1 > 0"}, ConfigError, "data.where: This reads no column"),
        ({"where": 'country = "DE"'}, ConfigError, "data.where: .*Compare with =="),
        ({"path": []}, ConfigError, "data.path: The list is empty"),
    ],
)
def test_a_key_that_cannot_work_is_refused_with_the_remedy(write, history, keys, error, message):
    write("rows/a.parquet", loans())
    with pytest.raises(error, match=message):
        history(**keys)


def test_the_keys_survive_json_and_show_no_credentials(configure):
    secret = "s3://key:hunter2@bucket/loans"
    config = configure(path=["rows", secret], outcomes=secret, maturity="90d", window=7, where="amount > 0")
    assert Config.model_validate_json(config.model_dump_json()).data == config.data
    assert "hunter2" not in repr(config)


@pytest.mark.parametrize("folder", ["more", "late"])
def test_no_decisions_are_written_among_any_path_or_the_outcomes(configure, tmp_path, folder):
    config = configure(path=["rows", "more"], outcomes="late")
    with pytest.raises(ConfigError, match="overlaps"):
        check_apart(Location.of(tmp_path / folder / "out"), protected(config))
