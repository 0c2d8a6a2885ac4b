import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lender import CONFIG, dated, loans, risks_by_hand
from prefect import flow
from prefect_server import artifact, newest_run, tasks_of

from leastcost import ConfigError, DataError, demo, load_model
from leastcost.flows import score, train

EXAMPLES = sorted(file.name for file in files("leastcost.configs").iterdir() if file.name.endswith(".yaml"))
FEW = {"n_estimators": 5}


def stored(result, name):
    return Path(result.report).parent / name


def test_auto_runs_each_step_as_a_task_and_shows_its_figures(project, prefect):
    project.configure(strategy="auto", metacost=FEW)
    result = train(project.path.as_posix())

    assert (result.version, result.promoted, result.strategy) == ("v1", True, "plain")
    assert result.savings > max(0.1, result.outcome.blind_savings)
    assert tasks_of(prefect, newest_run(prefect, "leastcost-train"), "promote and report")[1:8] == [
        "check data",
        "load rows",
        "fit (plain logistic, training rows)",
        "compute weights (training rows)",
        "fit (weights logistic, training rows)",
        "try on folds (metacost logistic)",
        "compare strategies",
    ]
    defaults = (pd.read_parquet(project / "training.parquet")["defaulted"] == "yes").sum()
    assert str(defaults) in artifact("loans-labels")
    assert all(word in artifact("loans-training") for word in ("metacost", "review", "report.html"))
    comparison = json.loads(stored(result, "evaluation.json").read_text())["comparison"]
    assert all(entry["gain"]["low"] < entry["gain"]["high"] for entry in comparison[1:])


def test_the_flows_run_inside_a_users_flow(project, prefect):
    @flow
    def nightly():
        trained = train(str(project.path))
        return score(str(project.path), project / "batch.parquet", project / "out", trained.version)

    assert nightly().rows == 300
    decisions, batch = project.read(), pd.read_parquet(project / "batch.parquet")
    assert decisions["loan_id"].equals(batch["loan_id"])
    assert list(decisions["decision"]) == list(risks_by_hand(batch, decisions["p_yes"]).idxmin(axis=1))
    assert newest_run(prefect, "leastcost-score").parent_task_run_id is not None


def test_savings_are_those_of_the_newest_rows(project):
    frame = loans(1200).assign(day=np.arange(1200)).sample(frac=1, random_state=0)
    project.write("training.parquet", frame)
    project.configure(data=CONFIG["data"] | {"time": "day"})
    outcome = train(str(project.path)).outcome

    newest = frame[frame["day"] >= 900]
    constant = risks_by_hand(newest, newest["defaulted"] == "yes").sum()
    assert (outcome.rows, outcome.constant_action) == (300, constant.idxmin())
    assert outcome.constant_cost == pytest.approx(constant.min())


def test_weights_are_stored_and_counted_once(project):
    project.configure(strategy="weights", weights="balanced")
    result, frame = train(str(project.path)), pd.read_parquet(project / "training.parquet")

    expected = len(frame) / 2 / frame.groupby("defaulted")["defaulted"].transform("size")
    np.testing.assert_allclose(pd.read_parquet(stored(result, "weights.parquet"))["weight"], expected)
    p = load_model(project.path).decide(frame)["p_yes"]
    assert p.mean() == pytest.approx((frame["defaulted"] == "yes").mean(), abs=0.02)


def test_metacost_stores_its_labels_reuses_its_resamples_and_cannot_be_repriced(project, caplog):
    project.configure(strategy="metacost", metacost=FEW)
    relabelled = pd.read_parquet(stored(train(str(project.path)), "relabelled.parquet"))
    assert list(relabelled["relabel"]) == list(risks_by_hand(relabelled, relabelled["p_yes"]).idxmin(axis=1))
    assert load_model(project.path).decide(loans(5))["expected_cost"].isna().all()
    with pytest.raises(ConfigError, match="cannot be repriced"):
        score(str(project.path), project / "batch.parquet", project / "out", constants={"loss_share": 0.5})

    assert "Reusing" not in caplog.text
    train(str(project.path), constants={"loss_share": 0.5})
    assert "Reusing the earlier relabelling of all rows" in caplog.text


def test_failed_checks_give_their_figures_and_store_no_version(project):
    frame = loans(400)
    project.write("training.parquet", frame.assign(defaulted=frame["defaulted"].mask(frame.index < 7)))
    with pytest.raises(DataError, match=r"\b7\b"):
        train(str(project.path))
    assert project.store.versions() == []


@pytest.mark.parametrize("costs", [CONFIG["costs"], "balanced"], ids=["costs by row", "constant costs"])
def test_an_unchanged_rerun_makes_no_version_and_shuffled_labels_are_not_promoted(project, costs):
    project.configure(costs=costs)
    first, again = train(str(project.path)), train(str(project.path))
    assert (again.version, again.unchanged, again.savings) == ("v1", True, first.savings)

    frame = loans(1200, seed=5)
    shuffled = project.write("bad.parquet", frame.assign(defaulted=frame["defaulted"].to_numpy()[::-1]))
    bad = train(str(project.path), data=str(shuffled))
    assert (bad.version, bad.promoted, bad.current) == ("v2", False, "v1")
    assert "no better than chance" in bad.reason


@pytest.mark.parametrize("sampled_by", ["the user", "the memory budget"])
def test_a_sampled_file_gives_true_probabilities(project, sampled_by):
    frame = loans(12_000)
    share = float((frame["defaulted"] == "yes").mean())
    if sampled_by == "the user":
        project.write("training.parquet", frame[(frame["defaulted"] == "yes") | (frame.index % 4 == 0)])
        project.configure(priors={"no": 1 - share, "yes": share})
    else:
        project.write("training.parquet", frame)
        project.configure(memory="5MB")
    report = Path(train(str(project.path)).report).read_text()

    assert project.store.current().manifest.rows < 7000
    assert load_model(project.path).decide(frame)["p_yes"].mean() == pytest.approx(share, abs=0.015)
    assert "corrected" in report


def test_reported_savings_honour_capacity(project):
    project.configure(capacity={"review": "5%"})
    evaluation = json.loads(stored(train(str(project.path)), "evaluation.json").read_text())
    assert sum(evaluation["diagnostics"]["confusion_rows"][evaluation["actions"].index("review")]) == 15


def test_a_class_of_two_rows_trains_with_every_strategy(project):
    frame = loans(300)
    frame.loc[:1, "defaulted"] = "fled"
    project.write("training.parquet", frame)
    project.configure(costs="balanced", constants={}, strategy="auto", learner="boosting")
    train(str(project.path))
    assert "p_fled" in load_model(project.path).decide(frame)


def test_no_data_is_hashed_for_a_cache_or_sent_to_the_server(project, prefect, monkeypatch):
    import httpx

    sizes, send = [], httpx.Client.send
    monkeypatch.setattr(
        httpx.Client, "send", lambda c, r, **k: sizes.append(len(r.read())) or send(c, r, **k)
    )
    size = project.write("training.parquet", loans(60_000)).stat().st_size
    train(str(project.path))

    run = newest_run(prefect, "leastcost-train")
    tasks_of(prefect, run, "promote and report")
    assert 0 < sum(sizes) < size / 10
    assert all(task.cache_key is None for task in prefect.read_task_runs() if task.flow_run_id == run.id)


def test_hostile_names_stay_text_and_inside_the_store(project):
    evil, name = "../<script>alert(1)</script>$x_{'", 'Prêts "<b>" $HOME'
    frame = loans(600).rename(columns={"debt": evil}).replace({"defaulted": {"yes": evil}})
    project.write("training.parquet", frame)
    project.configure(name=name, constants={}, costs={"ok": {"no": 0, evil: 5}, evil: {"no": 1, evil: 0}})
    result = train(str(project.path))

    assert Path(result.report) == project.folder / "store" / name / "versions" / "v1" / "report.html"
    assert "<script>" not in Path(result.report).read_text()
    score(str(project.path), project / "training.parquet", project / "out")
    assert set(project.read()["decision"]) == {"ok", evil}


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_config_trains_and_scores(project, example):
    config = project.folder / example
    config.write_text((files("leastcost.configs") / example).read_text())
    data = project.write("data/loans.parquet", demo.loans(1500))
    result = train(str(config))
    assert result.outcome.cost < result.outcome.constant_cost
    assert score(str(config), str(data), project / "out").rows == 1500


def test_the_reports_operating_point_is_that_of_the_decisions(project):
    evaluation = json.loads(stored(train(str(project.path)), "evaluation.json").read_text())
    counts = np.array(evaluation["diagnostics"]["confusion_rows"])
    not_approved = 1 - counts[evaluation["actions"].index("approve")] / counts.sum(axis=0)
    assert evaluation["diagnostics"]["rankings"][0]["operating"] == pytest.approx(not_approved)


@pytest.mark.parametrize("strategy", ["plain", "metacost"])
def test_a_learner_that_needs_more_rows_has_the_class_named(project, strategy):
    frame = loans(300).drop(columns="region")
    frame.loc[:1, "defaulted"] = "fled"
    project.write("training.parquet", frame)
    learner = {"class": "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis"}
    project.configure(costs="balanced", constants={}, strategy=strategy, learner=learner)
    with pytest.raises(DataError, match=r"'fled' has only \d .* at least 20 rows"):
        train(str(project.path))


def test_newest_rows_that_contradict_the_older_ones_get_a_warning(project):
    frame = dated(3000, 0, 0).assign(branch=lambda rows: np.where(rows["day"] < 2600, "old", "new"))
    frame.loc[frame["branch"] == "new", "defaulted"] = "yes"
    project.write("training.parquet", frame)
    project.configure(data=CONFIG["data"] | {"time": "day"})
    assert any(
        "What predicts the class has moved" in warning for warning in train(str(project.path)).warnings
    )
