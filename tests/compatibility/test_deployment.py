"""A deployment that a release left in the middle of a day goes on: same money, no row decided twice."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from compatibility.make_deployment import LIMIT, PER_DAY, day
from deltalake import write_deltalake
from lender import Lender, reviews

from leastcost import load_model
from leastcost.config import load_config
from leastcost.monitoring.run import sole_run
from leastcost.scoring.explanation import explain

ARCHIVES = sorted(file.name for file in Path(__file__).parent.glob("deployment-*.tar.xz"))
PLACES = {"queue": "decisions", "table": "appended"}
# The rest of day 2, in which every loan gains by a review.
REST = day(2)[120:].drop(columns="defaulted").assign(amount=lambda rows: rows["amount"] * 100)


@pytest.fixture(params=ARCHIVES)
def folder(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(request.param)) as packed:
        packed.extractall(tmp_path, filter="data")
    return tmp_path


def lender_of(folder, name):
    shutil.copy(folder / f"{name}.yaml", (lender := Lender(folder)).path)
    return lender


def monitored(lender, name):
    with sole_run(load_config(lender.path), lender / PLACES[name]) as run:
        result = run.examine()
        run.remember()
    return result


@pytest.mark.parametrize("name", PLACES)
def test_the_money_and_the_segments_are_as_they_were_and_no_alarm_is_raised_again(folder, name):
    lender, then = lender_of(folder, name), json.loads((folder / f"{name}.json").read_text())
    now = monitored(lender, name)
    figures = ("rows", "realised", "expected", "constant_cost", "savings")
    assert [getattr(now.money, each) for each in figures] == pytest.approx(
        [then["money"][f] for f in figures]
    )
    assert {each.name: (each.rows, each.labelled) for each in now.segments[0].segments} == {
        each["name"]: (each["rows"], each["labelled"]) for each in then["segments"][0]["segments"]
    }
    assert not now.alarms and not monitored(lender, name).batches


@pytest.mark.parametrize("name", PLACES)
def test_labels_that_come_after_the_upgrade_are_counted_without_the_inputs(folder, name):
    lender = lender_of(folder, name)
    before = monitored(lender, name).money.realised
    for input in ("named", "arrivals", "table"):
        shutil.rmtree(folder / input)
    lender.write("labels/2.parquet", day(2)[["loan_id", "defaulted"]])
    parts = (pd.read_parquet(part) for part in (folder / PLACES[name]).rglob("part-*.parquet"))
    rows = pd.concat(parts).merge(day(2), on="loan_id")
    bad, amount = rows["defaulted"] == "yes", rows["amount"]
    costs = {"approve": amount * bad.map({True: 0.75, False: -0.05}), "decline": 0.1 * amount * ~bad}
    paid = sum(each[rows["decision"] == action].sum() for action, each in costs.items()) + 4 * reviews(rows)
    assert monitored(lender, name).money.realised == pytest.approx(before + paid)


def test_an_export_of_the_whole_day_repeats_what_was_decided_and_gets_the_slots_that_are_left(folder):
    lender = lender_of(folder, "queue")
    assert lender.score_new("arrivals", "decisions/arrived") == []
    morning = pd.concat([lender.read("decisions/arrived/2-early.parquet"), lender.read("decisions/2")])
    lender.write("arrivals/2.parquet", pd.concat([day(2)[:100].drop(columns="defaulted"), REST]))
    (batch,) = lender.score_new("arrivals", "decisions/arrived")
    decided = lender.read("decisions/arrived/2.parquet")
    assert batch.repeated == 100 and decided["decision"][:100].tolist() == morning["decision"].tolist()
    assert reviews(decided) + reviews(lender.read("decided.parquet")) == LIMIT
    assert reviews(load_model(lender.path).decide(REST.assign(loan_id=-REST["loan_id"]))) == 0


def test_a_table_goes_on_with_its_new_rows_and_the_slots_that_are_left(folder):
    lender = lender_of(folder, "table")
    assert lender.score_new("table", "appended") == []
    write_deltalake(
        folder / "table",
        pd.concat([day(1).drop(columns="defaulted"), REST]).reset_index(drop=True),
        mode="append",
    )
    assert [batch.rows for batch in lender.score_new("table", "appended")] == [len(REST)]
    decided = lender.read("appended")
    assert decided["loan_id"].is_unique and len(decided) == 3 * PER_DAY
    assert reviews(decided[decided["loan_id"].isin(day(2)["loan_id"])]) == LIMIT


def test_a_decision_is_explained_with_the_costs_of_its_row(folder):
    loan = day(0).iloc[7]
    found = explain(load_config(folder / "queue.yaml"), str(folder / "decisions"), str(loan["loan_id"]))
    assert found.costs["approve"] == pytest.approx(
        {"no": -0.05 * loan["amount"], "yes": 0.75 * loan["amount"]}
    )
    assert found.slot_prices["review"] > 0
