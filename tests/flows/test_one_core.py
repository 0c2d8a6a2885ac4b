"""The estimator and the flow are two doors to one core."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lender import CONFIG, loans
from prefect_server import newest_run, tasks_of

from leastcost import AutoCostClassifier, Costs, load_model
from leastcost.checks.training_data import run_checks
from leastcost.config import STRATEGIES, load_config
from leastcost.flows import train
from leastcost.labels.source import LabelledSource
from leastcost.runs import run
from leastcost.runs.inputs import load_training_data
from leastcost.training import strategies
from leastcost.training.splits import split

TOY = """
from leastcost.training.fit import Prepared
from leastcost.training.strategies import Strategy

STRATEGY = Strategy(lambda data, plan: Prepared(weights=1.0 + data.y), task="double the defaults")
"""


def estimator(frame, **settings):
    costs = Costs(CONFIG["costs"], CONFIG["constants"])
    model = AutoCostClassifier(costs, ["loan_id"], **settings)
    return model.fit(frame.drop(columns="defaulted"), frame["defaulted"])


def comparison(result):
    return pd.DataFrame(
        json.loads(Path(result.report).with_name("evaluation.json").read_text())["comparison"]
    )


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy.py").write_text(TOY)
    monkeypatch.setattr(strategies, "__path__", [*strategies.__path__, str(tmp_path)])
    STRATEGIES.append("toy")
    yield
    STRATEGIES.remove("toy")


def test_one_file_and_one_line_make_a_strategy_that_both_compare(project, prefect, toy):
    project.configure(strategy="auto", auto={"candidates": ["toy", "plain"]})
    tables = (
        comparison(train(str(project.path))),
        estimator(loans(600), learner="logistic", candidates=["toy", "plain"]).comparison_,
    )
    for table in tables:
        assert list(table["strategy"]) == ["plain", "toy"] and table["cost"].nunique() == 2
    tasks = tasks_of(prefect, newest_run(prefect, "leastcost-train"), "promote and report")
    assert "double the defaults (training rows)" in tasks


def test_both_choose_and_decide_alike_on_the_same_rows_and_seed(project):
    project.configure(strategy="auto", learner="boosting", seed=7)
    result, config = train(str(project.path)), load_config(project.path)
    source, frame = LabelledSource.open(config), pd.read_parquet(config.data.path)
    loaded = load_training_data(config, source, run_checks(source, config))
    training = split(loaded.data, loaded.frame, config.holdout, config.seed).training

    same_rows = estimator(frame.iloc[training.positions], learner="boosting", random_state=7)
    shown = ["strategy", "learner", "cost", "savings", "chosen", "note"]
    pd.testing.assert_frame_equal(same_rows.comparison_[shown], comparison(result)[shown])
    refitted = estimator(frame, learner="boosting", random_state=7, candidates=[result.strategy])
    decided = load_model(project.path).decide(batch := loans(500))
    assert list(refitted.predict(batch)) == list(decided["decision"])
    np.testing.assert_allclose(refitted.predict_proba(batch)[:, 1], decided["p_yes"])


def test_an_upgrade_or_force_trains_again_on_unchanged_data(project, monkeypatch):
    config = str(project.path)
    assert [train(config).version, train(config).version, train(config, force=True).version] == [
        "v1",
        "v1",
        "v2",
    ]
    monkeypatch.setattr(run, "NOT_TRAINING_CODE", run.NOT_TRAINING_CODE | {"learners"})
    monkeypatch.setattr(run, "code_key", run.code_key.__wrapped__)
    assert train(config).version == "v3"
