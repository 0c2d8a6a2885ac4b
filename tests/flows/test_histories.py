"""A fraud team's raw payments, chargebacks and terminals, through training, scoring and `explain`."""

import re
import shutil

import pandas as pd
import pytest
from distributed import LocalCluster
from lender import Lender
from prefect_server import artifact

from leastcost import DataError, LeastcostWarning, load_model
from leastcost.config import load_config
from leastcost.demo import payments
from leastcost.flows import backtest, score, train
from leastcost.histories import columns
from leastcost.runs.results import evaluation_of
from leastcost.scoring.explanation import explain

PAID, CHARGEBACKS, TERMINALS = payments(75, 120)
DAY = (PAID["paid_at"] - PAID["paid_at"][0].floor("D")).dt.days
LATER = PAID[DAY >= 60].reset_index(drop=True)
DATA = {
    "path": "payments.parquet",
    "label": "outcome",
    "id": "payment_id",
    "time": "paid_at",
    "outcomes": "chargebacks.parquet",
    "outcome_time": "reported_at",
    "default_label": "good",
    "maturity": "5d",
    "entities": ["card_id", "terminal_id"],
    "tables": {"terminals": {"path": "terminals.parquet", "on": "terminal_id"}},
    "segments": ["channel"],
}
KEYS = {
    "data": DATA,
    "costs": {
        "pass": {"good": 0, "fraud": "amount"},
        "flag": dict.fromkeys(["good", "fraud"], "where(channel == 'shop', 9, 8)"),
    },
    "learner": "boosting",
    "recency": "none",
    "decisions": {"reasons": 2, "keep": "channel"},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, prefect_ui):
    team = Lender(tmp_path_factory.mktemp("fraud"))
    team.configure(**KEYS)
    for name, table in {
        "payments": PAID[DAY < 60],
        "chargebacks": CHARGEBACKS,
        "terminals": TERMINALS,
    }.items():
        team.write(f"{name}.parquet", table)
    train(str(team.path))
    return team


@pytest.fixture
def team(trained, tmp_path):
    return Lender(shutil.copytree(trained.folder, tmp_path / "team"))


def test_the_past_saves_money_and_the_report_says_how_much(team):
    used = evaluation_of(team.store.find()).histories
    assert used.gain.low > 0 and "terminal_id: share of fraud" in " ".join(used.entities[1].histories)
    assert "With the past of" in artifact("loans-training")

    result, decided = team.score(team.write("batch.parquet", LATER)), team.read()
    fraud, flagged = LATER["payment_id"].isin(CHARGEBACKS["payment_id"]), decided["decision"] == "flag"
    paid = decided["cost_flag"][flagged].sum() + LATER["amount"][fraud & ~flagged].sum()
    assert paid < 0.75 * LATER["amount"][fraud].sum()
    assert not result.warnings and not list(team.folder.glob("store/*/work/**/*.parquet"))
    assert team.monitored(team / "out").segments


def test_neither_the_cut_into_batches_nor_the_way_in_changes_a_decision(team):
    whole = load_model(team.path).decide(LATER, dry_run=True)
    first, second, third = LATER[:500], LATER[500:1000], LATER[1000:]
    team.score(team.write("first.parquet", first), "out/1")
    team.score(team.write("again.parquet", first[100:]), "again")
    team.score(
        team.write("tried.parquet", second.assign(payment_id=-second["payment_id"])), "tried", dry_run=True
    )
    in_python = load_model(team.path).decide(second[::-1])[::-1]
    team.write("payments.parquet", PAID[DAY < 62])
    team.score(team.write("third.parquet", third), "out/3")
    pieces = pd.concat([team.read("out/1"), in_python, team.read("out/3")], ignore_index=True)
    pd.testing.assert_frame_equal(pieces, whole, check_exact=True)


def test_rows_that_are_overwritten_leave_the_past(team):
    expected = load_model(team.path).decide(LATER[:300], dry_run=True)
    team.score(team.write("batch.parquet", LATER[:300].assign(payment_id=lambda rows: -rows["payment_id"])))
    team.score(team.write("batch.parquet", LATER[:300]), overwrite=True)
    pd.testing.assert_frame_equal(team.read(), expected)


def test_dask_shares_out_the_entities_and_changes_nothing(team, monkeypatch):
    monkeypatch.setattr(columns, "SHARD_EVENTS", 2000)
    monkeypatch.setattr("leastcost.query.database.BATCH_ROWS", 1000)
    expected = load_model(team.path).decide(LATER, dry_run=True)
    with LocalCluster("one", 1, 2, host="127.0.0.1", dashboard_address=None) as cluster:
        team.configure(**KEYS, dask={"address": cluster.scheduler_address})
        score(str(team.path), str(team.write("batch.parquet", LATER)), team / "out")
        assert cluster.scheduler.n_tasks > 2
    pd.testing.assert_frame_equal(team.read(), expected, check_exact=True)


def test_reasons_name_the_users_column_and_explain_counts_its_rows(team):
    team.score(team.write("batch.parquet", LATER))
    decided = team.read()
    assert {*decided["reason_1"].dropna()} <= {*PAID, "channel"}
    row = LATER.loc[decided[decided["reason_1"] == "terminal_id"]["p_fraud"].idxmax()]
    told = explain(load_config(team.path), team / "out", str(row["payment_id"])).reasons[0].history
    found, rows, days = re.match(
        r"(\d+) of this terminal_id's (\d+) rows? in the last (\d*) ?known day", told
    ).groups()
    age = (row["paid_at"] - PAID["paid_at"]) / pd.Timedelta(days=1) - 5
    own = PAID["payment_id"][(PAID["terminal_id"] == row["terminal_id"]) & age.between(0, int(days or 1))]
    assert (int(found), int(rows)) == (own.isin(CHARGEBACKS["payment_id"]).sum(), len(own))

    team.configure(**KEYS | {"decisions": None})
    team.score(team / "batch.parquet", "plain")
    assert explain(load_config(team.path), team / "plain", str(row["payment_id"])).reasons[0].history == told


def test_a_stale_past_is_named_and_a_missing_one_refused(team):
    decider = load_model(team.path)
    with pytest.warns(LeastcostWarning, match="no row from 2026-03-01 .* to 2026-03-12"):
        decider.decide(PAID[DAY == 70], dry_run=True)
    with pytest.raises(DataError, match="no row from"):
        decider.decide(LATER.assign(paid_at=LATER["paid_at"] + pd.Timedelta(days=900)))
    team.write("chargebacks.parquet", CHARGEBACKS[CHARGEBACKS["reported_at"] < "2026-02-25"])
    assert "no label 'fraud' from 2026-02-2" in team.score(team.write("batch.parquet", LATER)).warnings[0]
    (team.folder / "payments.parquet").unlink()
    with pytest.raises(DataError, match=r"needs the past, which is in `data\.path`"):
        decider.decide(LATER)


def test_rows_with_no_time_no_match_or_none_at_all(team):
    decider, rows = load_model(team.path), LATER[:3].copy()
    rows.loc[0, "paid_at"], rows.loc[1, "card_id"], rows.loc[2, "terminal_id"] = None, None, 9999
    with pytest.warns(LeastcostWarning, match="1 of 3 rows have no match in the table 'terminals'"):
        problems = decider.decide(rows)["problem"]
    assert problems.isna().tolist() == [False, True, False] and "`data.entities` needs it" in problems[0]
    assert decider.decide(rows[:0]).empty and not team.score(team.write("none.parquet", rows[:0])).rows


def test_a_challenger_without_histories_faces_the_champion_with_its_own(team):
    team.write("payments.parquet", PAID)
    team.configure(**KEYS | {"data": DATA | {"entities": None, "exclude": ["card_id", "terminal_id"]}})
    result = train(str(team.path))
    assert not result.promoted and "a loss" in result.reason


def test_a_challenger_waits_until_the_batches_have_its_new_column(team):
    team.configure(**KEYS | {"learner": "logistic", "data": DATA | {"entities": "terminal_id"}})
    team.score(team.write("batch.parquet", LATER[:50]))
    team.write("payments.parquet", PAID[DAY < 60].assign(round_sum=lambda rows: rows["amount"] % 1 < 0.5))
    assert "It needs 'round_sum', which the newest batch did not have" in train(str(team.path)).reason
    team.score(team.write("next.parquet", LATER[50:100].assign(round_sum=True)), "next")
    assert not (again := train(str(team.path))).unchanged and "It needs" not in again.reason


def test_the_backtest_has_them_too(team):
    team.configure(**KEYS | {"data": DATA | {"entities": "terminal_id", "exclude": ["card_id"]}})
    assert backtest(str(team.path), steps=1, start=0.7).savings > 0.2
    assert not list(team.folder.glob("store/*/work/**/*.parquet"))
