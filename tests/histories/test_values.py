"""The aggregates, against plain pandas, however the past is spread over files, labels and the batch."""

import json

import numpy as np
import pandas as pd
import pytest

from leastcost import DataError
from leastcost.config import load_config
from leastcost.features.aggregates import MEASURES, Aggregate, Histories
from leastcost.histories import columns
from leastcost.histories.columns import past_of, with_histories
from leastcost.io.location import Location
from leastcost.io.source import Source

SUBJECTS = {"rate": "bad", "since class": "bad", "last class": "bad", "relative": "amount"}
START, DAY = pd.Timestamp("2026-01-01"), pd.Timedelta(days=1)


def events(seed, rows=120):
    """Many rows share a time, some have no card, and outcomes come early, late, corrected or never."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "at": START + random.integers(0, 60, rows) * DAY / 3,
            "card": random.choice(["a", "b", "c", None, " "], rows),
            "amount": np.where(random.random(rows) < 0.1, np.nan, random.normal(50, 40, rows)),
            "y": random.choice(["good", "bad", None], rows),
        }
    )
    outcomes = frame[["id", "at"]].sample(rows, replace=True, random_state=seed)
    outcomes["known"] = outcomes.pop("at") + random.permutation(rows) * DAY / 15 + pd.Timedelta(seconds=1)
    return frame, outcomes.assign(y=random.choice(["good", "bad"], rows))


def by_hand(frame, outcomes, row, window, maturity):
    if not isinstance(row.card, str) or row.card == " ":
        return dict.fromkeys(MEASURES, np.nan)
    earlier = frame[(frame["card"] == row.card) & (frame["at"] < row.at)]
    earlier = earlier.assign(age=(row.at - earlier["at"]) / DAY).set_index("id")
    recent, mature = earlier[earlier["age"] <= window], earlier[earlier["age"] >= maturity]
    mature, told = mature[mature["age"] < maturity + window], outcomes[outcomes["known"] <= row.at]
    told = told[told["id"].isin(mature.index)].sort_values("known")
    now = told.groupby("id")["y"].last().reindex(mature.index).fillna(mature["y"])
    # Each class that a row has had since it became mature.
    young = told["known"].to_numpy() <= (mature["at"] + maturity * DAY)[told["id"]].to_numpy()
    at_maturity = told[young].groupby("id")["y"].last().reindex(mature.index).fillna(mature["y"])
    ever = pd.concat([at_maturity.dropna(), told[~young].set_index("id")["y"]])
    since_bad, since_any = (mature["age"][each.index].min() for each in (ever[ever == "bad"], ever))
    return {
        "rows": len(recent),
        "since row": recent["age"].min(),
        "labelled": now.count(),
        "rate": (now.dropna() == "bad").mean(),
        "since class": since_bad,
        "last class": float(since_bad == since_any) if len(ever) else np.nan,
        "relative": np.arcsinh(row.amount) - np.arcsinh(recent["amount"]).mean(),
    }


@pytest.fixture
def made(tmp_path):
    def made(stored, batch, outcomes=None, window=3, maturity=1.0, calendar=True, **keys):
        data = {"path": "rows.parquet", "label": "y", "id": "id", "time": "at", "entities": "card"} | keys
        if outcomes is not None:
            outcomes.to_parquet(tmp_path / "outcomes.parquet", row_group_size=20)
            data |= {"outcomes": "outcomes.parquet", "outcome_time": "known"}
        (tmp_path / "c.yaml").write_text(json.dumps({"name": "n", "data": data, "costs": "balanced"}))
        stored.to_parquet(tmp_path / "rows.parquet", row_group_size=10)
        batch.to_parquet(tmp_path / "batch.parquet", row_group_size=7)
        aggregates = tuple(
            Aggregate("card", each, window, calendar, SUBJECTS.get(each, "")) for each in MEASURES
        )
        histories, scratch = Histories(aggregates, maturity), Location.of(tmp_path / "scratch")
        source = Source.open(tmp_path / "batch.parquet")
        with past_of(source, histories, load_config(tmp_path / "c.yaml"), scratch) as past:
            parts = with_histories(source, past, scratch).parts(15)
        found = pd.concat([part.read(histories.columns).to_pandas() for part in parts])
        return found.set_axis(list(MEASURES), axis=1).set_axis(batch.index)

    return made


@pytest.mark.parametrize(("seed", "window", "maturity"), [(0, 3, 1), (1, 1, 0), (2, 7, 2)])
def test_the_values_are_those_of_plain_pandas(made, seed, window, maturity, monkeypatch):
    monkeypatch.setattr(columns, "SHARD_EVENTS", 30)
    monkeypatch.setattr("leastcost.query.database.BATCH_ROWS", 16)
    frame, outcomes = events(seed)
    batch = frame[frame["at"] > START + 11 * DAY]
    expected = pd.DataFrame([by_hand(frame, outcomes, row, window, maturity) for row in batch.itertuples()])
    found = made(frame.sort_values("at"), batch.drop(columns="y"), outcomes, window, maturity)
    np.testing.assert_allclose(found, expected[list(MEASURES)].astype(float), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_no_later_row_and_no_immature_label_changes_a_value(made, seed):
    frame, outcomes = events(seed)
    now = START + (8 + seed) * DAY
    batch, young = frame[frame["at"] <= now].drop(columns="y"), frame["at"] > now - DAY
    then = frame.assign(y=frame["y"].mask(young, "bad"))[frame["at"] <= now]
    known = outcomes[(outcomes["known"] <= now) & ~outcomes["id"].isin(frame["id"][young])]
    pd.testing.assert_frame_equal(made(then, batch, known), made(frame, batch, outcomes), check_exact=True)


@pytest.mark.parametrize("id", ["id", None])
def test_a_row_counts_once_wherever_it_is(made, id):
    frame = events(0)[0].sort_values("at")
    frame.loc[frame["at"] > START + 12 * DAY, "y"] = None
    batch = frame[frame["at"] > START + 12 * DAY].drop(columns="y")
    apart, both = (made(stored, batch, id=id) for stored in (frame.drop(batch.index), frame))
    pd.testing.assert_frame_equal(apart, both, check_exact=True)


def test_a_batchs_own_labels_are_not_believed(made):
    frame = events(0)[0]
    stored, batch = frame[frame["at"] < START + 5 * DAY], frame[frame["at"] >= START + 5 * DAY]
    pd.testing.assert_frame_equal(made(stored, batch), made(stored, batch.drop(columns="y")))


def test_an_outcome_with_only_a_date_is_unknown_during_that_day(made):
    at = START + pd.to_timedelta([0, 2.5, 3], unit="D")
    frame = pd.DataFrame({"id": [0, 1, 2], "at": at, "card": 7, "amount": 1})
    outcomes = pd.DataFrame({"id": [0], "y": "bad", "known": (START + 2 * DAY).date()})
    found = made(frame, frame, outcomes, default_label="good", maturity=1.0)
    np.testing.assert_array_equal(found["rate"], [np.nan, 0, 1])


def test_times_may_be_numbers_but_not_change_their_kind(made):
    frame = events(0)[0]
    numbered = frame.assign(at=(frame["at"] - START) // (DAY / 3))
    counts = ["rows", "labelled", "rate", "relative"]
    found = made(numbered, numbered, window=9, maturity=3.0, calendar=False)
    pd.testing.assert_frame_equal(found[counts], made(frame, frame)[counts])
    with pytest.raises(DataError, match="'at' holds numbers"):
        made(frame, numbered)
