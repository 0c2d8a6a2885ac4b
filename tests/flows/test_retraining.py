"""A second training, against the champion in the store."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lender import CONFIG, dated, loans
from prefect import get_client
from prefect_server import artifact, eventually

from leastcost import load_model
from leastcost.flows import monitor, score, train

TIMED = CONFIG["data"] | {"time": "day"}


def retrain(project, frame=None, **options):
    if frame is not None:
        project.write("training.parquet", frame)
    return train(str(project.path), **options)


def events(prefect, name):
    found = prefect.request("POST", "/events/filter", json={"filter": {"event": {"name": [name]}}})
    return [event["payload"] for event in found.json()["events"]]


def test_a_bad_month_is_refused_with_an_event_and_a_good_one_is_promoted(project, prefect):
    project.configure(data=TIMED)
    first = retrain(project, old := dated(12_000))
    assert first.warnings == [] and "chosen on forward folds" in Path(first.report).read_text()
    assert len(load_model(project.path).decide(loans(5))) == 5

    month = dated(700, 1, 12_000)
    bad = retrain(project, pd.concat([old, month.assign(defaulted=month["defaulted"].to_numpy()[::-1])]))
    assert bad.outcome.over_constant.low > 0
    assert not bad.promoted and "700 rows that are new since v1" in bad.reason
    sent = {"version": "v2", "current": "v1", "reason": bad.reason, "refusals": 1}
    assert eventually(lambda: sent in events(prefect, "leastcost.train.refused"))

    assert retrain(project, pd.concat([old, month])).promoted


@pytest.mark.parametrize("data", [CONFIG["data"], CONFIG["data"] | {"id": None}], ids=["id", "no id"])
def test_rows_written_twice_count_once(project, data):
    frame = loans(1200) if data["id"] else loans(1200).drop(columns="loan_id")
    project.configure(data=data, learner="boosting")
    once, twice = retrain(project, frame), retrain(project, pd.concat([frame, frame]))
    assert twice.savings == once.savings and "1,200 rows are copies" in twice.warnings[0]


def test_the_champion_stays_when_its_strongest_column_is_lost(project):
    retrain(project)
    lost = retrain(project, loans(3000, seed=2).drop(columns="debt"), promote="better")
    assert not lost.promoted and "'debt'" in lost.reason and "models promote" in lost.reason


@pytest.mark.parametrize("label", ["late", "defaulted"], ids=["another column", "another meaning"])
def test_another_model_under_the_same_name_is_refused(project, label):
    retrain(project)
    frame = pd.read_parquet(project / "training.parquet")
    other = frame.pop("defaulted").map({"yes": "no", "no": "yes"})
    project.configure(data=CONFIG["data"] | {"label": label})
    assert retrain(project, frame.assign(**{label: other})).current == "v1"


def test_a_champion_that_cannot_be_repriced_gives_way(project):
    project.configure(strategy="metacost", metacost={"n_estimators": 5})
    retrain(project)
    tried = retrain(project, constants={"loss_share": 0.3})
    assert not tried.promoted and "write them into the config" in tried.reason
    assert len(load_model(project.path).decide(loans(5))) == 5

    project.configure(
        strategy="metacost", metacost={"n_estimators": 5}, constants=CONFIG["constants"] | {"loss_share": 0.3}
    )
    repriced = retrain(project)
    assert repriced.promoted and "cannot serve" in repriced.reason


def test_an_override_is_told_and_asks_for_no_retraining(project):
    retrain(project, learner="boosting")
    assert "where the config has logistic" in artifact("loans-training")
    assert score(str(project.path), project / "batch.parquet", project / "out").warnings == []


def with_refund(rows):
    return rows.assign(refund=rows["amount"] * (rows["defaulted"] == "yes") * (rows["loan_id"] % 10 > 0))


def test_a_column_that_is_filled_in_later_is_refused_and_one_that_comes_in_time_is_not(project):
    retrain(project, old := loans(3000, seed=0, first_id=0))
    later = loans(1000, seed=1, first_id=3000)
    assert "'refund'" in retrain(project, with_refund(old)).reason and retrain(project).unchanged

    score(
        str(project.path),
        str(project.write("batch.parquet", with_refund(later).drop(columns="defaulted"))),
        project / "out",
    )
    assert retrain(project).promoted


def test_a_leak_in_a_first_version_is_in_its_headline_and_decisions_show_it(project):
    first = retrain(project, with_refund(old := loans(3000, seed=0, first_id=0)))
    assert "That hangs on <bdi>&#39;refund" in Path(first.report).read_text()

    later = loans(1000, seed=1, first_id=3000)
    score(
        str(project.path),
        str(project.write("batch.parquet", later.assign(refund=0.0).drop(columns="defaulted"))),
        project / "out",
    )
    assert "'refund' changed after" in retrain(project, with_refund(pd.concat([old, later]))).reason
    project.configure(data=CONFIG["data"] | {"exclude": ["refund"]})
    assert retrain(project).promoted


def test_savings_under_different_costs_are_never_compared(project):
    first, cheaper = retrain(project), retrain(project, constants={"loss_share": 0.12})
    assert cheaper.savings < first.savings and cheaper.promoted and "other costs" in cheaper.reason


def test_a_rolling_window_beyond_the_memory_budget_is_judged_on_its_new_rows(project):
    project.configure(data=TIMED | {"window": 12_000}, memory="5MB")
    retrain(project, dated(15_000)[:12_000])
    moved = retrain(project, dated(15_000))
    assert project.store.current().manifest.rows < 7000
    assert moved.promoted and "rows that neither saw" in moved.reason


def test_tolerated_null_labels_are_counted_in_the_warnings(project):
    frame = loans(10_000)
    project.configure(checks={"null_labels": 1})
    result = retrain(project, frame.assign(defaulted=frame["defaulted"].where(frame.index < 400)))
    assert any("9,600 of 10,000 rows" in warning for warning in result.warnings)


def test_an_unchanged_rerun_says_which_version_is_current(project):
    old = pd.read_parquet(project / "training.parquet")
    retrain(project)
    retrain(project, pd.concat([old, loans(500, seed=3)]))
    project.store.promote("v1", "By hand.")
    assert retrain(project).current == "v1"
    assert "v1 is current" in artifact("loans-training") and "Promoted" not in artifact("loans-training")


def test_scoring_warns_that_a_training_key_was_edited(project):
    retrain(project)
    project.configure(learner="boosting")
    (warning,) = score(str(project.path), project / "batch.parquet", project / "out").warnings
    assert "learner" in warning and "v1" in warning


def test_training_and_monitoring_share_the_outcomes_of_a_live_system(project):
    rows = dated(3000)
    project.write("archive/a.parquet", rows[:1000].drop(columns="defaulted"))
    batch = project.write("live/b.parquet", rows[1000:].drop(columns="defaulted"))
    project.write("outcomes/a.parquet", rows[["loan_id", "defaulted"]])
    keys = {"path": ["archive", "live"], "outcomes": "outcomes", "maturity": 500, "where": "amount > 200"}
    project.configure(data=TIMED | keys)
    report = Path(retrain(project).report).read_text()

    kept = rows[rows["amount"] > 200]
    assert project.store.current().manifest.rows == np.sum(kept["day"] <= kept["day"].max() - 500)
    assert f"left out {len(rows) - len(kept):,} of 3,000 rows" in report
    score(str(project.path), str(batch), project / "out")
    (judged,) = monitor(str(project.path), project / "out").batches
    assert 1400 < judged.labels.matched <= 1501


def test_what_a_refit_learned_from_the_newest_rows_is_no_breach(project):
    rows = dated(8000)
    rows.loc[(rows["day"] >= 6000) & (rows["debt"] < 1.5), "defaulted"] = "no"
    project.configure(data=TIMED, learner="boosting")
    retrain(project, rows)
    score(str(project.path), str(project.write("batch.parquet", loans(3000, seed=5))), project / "out")
    assert not monitor(str(project.path), project / "out").breached


def test_a_variable_in_the_data_is_filled_in_and_a_mistyped_uri_shows_no_secret(project, monkeypatch, caplog):
    monkeypatch.setenv("BUCKET", str(project.folder))
    project.write("other.parquet", loans(500))
    assert train(str(project.path), data="${BUCKET}/other.parquet").promoted
    state = train(str(project.path), data="s3:/user:hunter2@bucket/loans", return_state=True)
    with get_client(sync_client=True) as client:
        stored = client.read_flow_run(state.state_details.flow_run_id).model_dump_json()
    assert "s3://" in state.message and "hunter2" not in stored + caplog.text


def test_a_customer_who_comes_back_is_a_new_row_to_the_gate(project):
    project.configure(data=TIMED)
    months = [loans(1500, seed, first_id=0).assign(day=seed * 1500 + np.arange(1500)) for seed in range(2)]
    retrain(project, months[0])
    result = retrain(project, pd.concat(months))
    assert "On 749 rows that neither saw" in result.reason and not any(
        "repeats" in each for each in result.warnings
    )
