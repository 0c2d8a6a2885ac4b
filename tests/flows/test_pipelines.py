"""The flows inside another's pipeline: mappings, frames, retries, assets, refusals and the status."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lender import CONFIG, loans, paid_by_hand, reviews
from prefect import flow, task
from prefect.client.schemas.filters import LogFilter
from prefect.logging.handlers import APILogHandler
from prefect_server import artifact, eventually, newest_run

from leastcost import ConfigError, DataError, load_model
from leastcost.cli.models import rollback
from leastcost.flows import explain, models, monitor, relabel, score, train

KEYS = CONFIG | {"data": {"label": "defaulted", "id": "loan_id"}}
PAST, NEW = loans(800, seed=0, first_id=0), loans(300)


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    return project


def logs_of(prefect, run, last):
    def look():
        APILogHandler().flush()
        found = [log.message for log in prefect.read_logs(LogFilter(flow_run_id={"any_": [run.id]}))]
        return any(last in message for message in found) and found

    return eventually(look)


def test_a_frame_of_any_library_is_decided_as_its_file_is_and_only_once(here):
    assert train(KEYS, pl.from_pandas(PAST)).version == "v1" and train(KEYS, pl.from_pandas(PAST)).unchanged
    batch = NEW.drop(columns="defaulted")
    expected = load_model(KEYS).decide(batch)
    pd.testing.assert_frame_equal(score(here.path, Path("batch.parquet"), Path("out")).read(), expected)
    for frame in (batch.set_index("loan_id"), pl.from_pandas(batch), pa.table(batch)):
        pd.testing.assert_frame_equal(score(KEYS, frame).read(), expected)
    for frame in (pl.from_pandas(batch), pa.table(batch)):
        pd.testing.assert_frame_equal(load_model(KEYS).decide(frame), expected)
    found = monitor(KEYS, labels=here.write("labels.parquet", NEW[["loan_id", "defaulted"]]))
    assert found.realised_cost == pytest.approx(paid_by_hand(NEW, expected))
    assert explain(KEYS, batch["loan_id"][7]).decision == expected["decision"][7]
    assert relabel(KEYS | {"metacost": {"n_estimators": 2}}, Path("relabelled"), PAST).rows == 800
    assert not list(here.folder.glob("store/*/work/frames/*"))
    with pytest.raises(DataError, match=r"not as a polars\.LazyFrame"):
        score(KEYS, pl.from_pandas(batch).lazy())
    with pytest.raises(ConfigError, match="Pass a frame as `data`"):
        train(KEYS)
    with pytest.raises(ConfigError, match="scoring reads their past"):
        train(KEYS | {"data": KEYS["data"] | {"time": "at", "entities": ["region"]}}, PAST)


def test_a_retried_task_decides_nothing_twice_even_without_ids(here):
    keys, results = KEYS | {"data": {"label": "defaulted"}, "capacity": {"review": 9}}, []
    train(keys, PAST.drop(columns="loan_id"))

    @task(retries=1)
    def decide():
        results.append(score(keys, NEW.drop(columns=["loan_id", "defaulted"])))
        assert len(results) > 1
        return results[-1].read()

    assert reviews(flow(lambda: decide(), name="outer")()) == 9
    assert [each.batches[0].reused for each in results] == [False, True]
    assert len(list(here.folder.glob("store/_decisions/loans/frame-*"))) == 1


def test_no_row_and_no_secret_reaches_prefects_database(here, prefect, s3, s3_endpoint):
    store = (
        f"s3://key:hush-hush@{s3[5:]}/store?region=us-east-1&scheme=http&endpoint_override={s3_endpoint[7:]}"
    )
    keys, marked = KEYS | {"store": store}, {"holder": "Wilhelmina"}
    train(keys, PAST)
    assert len(score(keys, NEW.assign(**marked)).read()) == 300
    logs_of(prefect, run := newest_run(prefect, "leastcost-score"), "Finished in state")
    assert (run.parameters["config"], run.parameters["input"]) == ("<dict>", "<DataFrame>")
    with closing(sqlite3.connect(Path(os.environ["PREFECT_HOME"], "prefect.db"))) as db:
        stored = "".join(db.iterdump())
    assert str(run.id) in stored and "hush-hush" not in stored and "Wilhelmina" not in stored


def test_versions_and_outputs_are_assets_with_their_lineage(here, prefect_ui):
    train(here.path)
    score(here.path, "batch.parquet", "my decisions")

    def made_from(place):
        events = {"event": {"name": ["prefect.asset.materialization.succeeded"]}}
        found = httpx.post(f"{prefect_ui}/api/events/filter", json={"filter": events}).json()["events"]
        return [
            {
                each["prefect.resource.id"]
                for each in event["related"]
                if each["prefect.resource.role"] == "asset"
            }
            for event in found
            if event["resource"]["prefect.resource.id"].startswith(f"file://{here / place}")
        ]

    version = "store/loans/versions/v1"
    assert eventually(lambda: made_from(version)) == [{f"file://{here / 'training.parquet'}"}]
    assert eventually(lambda: made_from("my_decisions")) == [
        {f"file://{here / name}" for name in (version, "batch.parquet")}
    ]


def test_the_status_follows_every_flow_and_command(here):
    here.configure(links="https://example.com/store/")
    train(here.path)
    train(here.path, force=True)
    assert [each.version for each in models(here.path).versions] == ["v1", "v2"]
    assert "v2 is the current version" in artifact("loans-status") and "not run yet" in artifact(
        "loans-status"
    )
    assert "(<https://example.com/store/loans/versions/v2/report.html>)" in artifact("loans-status")
    score(here.path, "batch.parquet", "out")
    assert "300 rows by v2" in artifact("loans-status")
    status = monitor(here.path, "out", here.write("labels.parquet", NEW)).status
    rollback(here.path)
    assert all(
        text in artifact("loans-status") for text in ("v1 is the current", f"{status}, as of", "by v2")
    )
    assert models(here.path, "promote", "v2").current == "v2" and "v2 is the current" in artifact(
        "loans-status"
    )
    assert models(here.path, "prune", keep=1).deleted == []
    with pytest.raises(ConfigError, match="Pruning needs `keep`"):
        models(here.path, "prune")


def test_a_refusal_is_logged_once_and_still_raised(here, prefect):
    here.train()
    with pytest.raises(DataError) as refusal:
        score(here.path, NEW.drop(columns="debt"))
    assert refusal.value.cause == "The frame has no column 'debt' (read by version v1)."
    assert refusal.value.remedy.startswith("Its columns are")
    logged = "\n".join(
        logs_of(prefect, run := newest_run(prefect, "leastcost-score"), "Finished in state Failed")
    )
    assert run.state.is_failed() and logged.count(str(refusal.value)) == 1 and "Traceback" not in logged


def test_a_run_by_hand_with_nothing_new_says_where_the_last_result_is(here, prefect):
    here.train(score={"input": "in", "output": "out"})
    here.write("in/a.parquet", NEW)
    here.score_new()
    assert not score(here.path, constants={"loss_share": " 75%"}).batches
    said = logs_of(prefect, newest_run(prefect, "leastcost-score"), "Nothing is new")
    assert f"Nothing is new. The last decisions are in {here / 'out'}." in said
