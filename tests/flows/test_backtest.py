from pathlib import Path

import pytest
from lender import CONFIG, dated, risks_by_hand
from prefect_server import artifact

from leastcost import ConfigError, load_model
from leastcost.flows import backtest, train
from leastcost.flows.deployments import deployments

ROWS = dated(3000)


@pytest.fixture
def timed(project):
    project.write("training.parquet", ROWS)
    project.configure(data=CONFIG["data"] | {"time": "day"})
    return project


def test_it_reports_the_money_writes_no_version_and_resumes(timed, caplog):
    result = backtest(str(timed.path), steps=3)
    assert timed.store.versions() == [] and len(result.steps) == 3
    assert "Never retrained" in artifact("loans-backtest") and "<img" in Path(result.report).read_text()
    assert "Step 3 of 3" in caplog.text and "earlier run" not in caplog.text

    max(Path(timed / "store").rglob("findings.json")).unlink()
    assert backtest(str(timed.path), steps=3) == result
    assert caplog.text.count("as an earlier run found") == 2


def test_its_steps_cost_what_the_train_flow_would_have(timed):
    for step in backtest(str(timed.path), steps=2, start=0.5).steps:
        timed.write("training.parquet", ROWS[: step.trained_rows])
        assert train(str(timed.path)).promoted == step.promoted
        rows = ROWS[step.trained_rows : step.trained_rows + step.rows]
        paid = risks_by_hand(rows, rows["defaulted"] == "yes")
        taken = paid.columns.get_indexer(load_model(timed.path).decide(rows)["decision"])
        assert paid.to_numpy()[range(len(rows)), taken].sum() == pytest.approx(step.cost)


def test_it_has_a_deployment_and_needs_a_time(timed):
    assert "leastcost-backtest" in [each.flow_name for each in deployments(timed.path)]
    timed.configure()
    with pytest.raises(ConfigError, match=r"Set `data\.time`"):
        backtest(str(timed.path))
