"""Tables as the data and the input, and MLflow beside the store."""

import errno
import json
import shutil
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lender import CONFIG, loans, reviews
from prefect_server import free_port
from tables import KINDS

from leastcost import load_model
from leastcost.cli.models import rollback
from leastcost.flows import monitor, score, train
from leastcost.io import locks


def rows(first, count=100):
    return pa.table(loans(count, seed=first, first_id=first)).replace_schema_metadata()


@pytest.mark.parametrize("kind", KINDS)
def test_each_appended_row_is_decided_once_through_compactions_and_deletes(project, kind):
    (project.folder / "old").mkdir()
    old, table = KINDS[kind](project.folder / "old", rows(5000, 1200)), KINDS[kind](project.folder, rows(0))
    project.configure(data=CONFIG["data"] | {"path": old.path}, score={"input": table.path, "output": "out"})
    train(config := str(project.path))
    assert project.store.current().manifest.snapshots == {old.path: old.snapshot}

    assert (score(config).rows, score(config).rows) == (100, 0)
    table.append(pa.concat_tables([rows(100), rows(0, 5)]))
    assert score(config).rows == 100
    table.compact()
    assert score(config).rows == 0
    table.append(rows(200))
    table.delete("loan_id < 10 or loan_id >= 290")
    table.compact()
    assert score(config).rows == 90
    (project.folder / "out/.table.json").unlink()
    assert score(config).rows == 0
    assert sorted(project.read()["loan_id"]) == list(range(290))
    shutil.rmtree(project.folder / "out" / f"snapshot-{table.snapshot}")
    assert score(config).rows == 90
    assert sum(batch.labels.matched for batch in monitor(config, labels=table.path).batches) == 280


def test_mlflow_follows_the_store_catches_up_after_an_outage_and_decides_in_a_new_process(project):
    from mlflow import MlflowClient

    keys = {"decisions": {"reasons": 1}}
    project.configure(**keys, mlflow={"uri": f"http://me:secret@127.0.0.1:{free_port()}"})
    (warning,) = train(str(project.path)).warnings
    assert "MLflow was not updated" in warning and "secret" not in warning
    project.configure(**keys, mlflow={"uri": "sqlite:///mlflow.db", "experiment": "risk"})
    project.write("training.parquet", loans(2000, seed=0, first_id=0))
    result = train(str(project.path))
    assert result.promoted and not result.warnings

    client = MlflowClient(*[uri := f"sqlite:///{project / 'mlflow.db'}"] * 2)
    champion = client.get_model_version_by_alias("loans", "champion")
    run = client.get_run(champion.run_id)
    assert champion.tags["leastcost.version"] == "v2" and run.data.metrics["savings"] == result.savings
    assert json.loads(run.data.params["constants"]) == CONFIG["constants"]
    assert {each.path for each in client.list_artifacts(champion.run_id)} == {"model", "report.html"}
    rollback(project.path)
    assert len(client.search_model_versions()) == 2

    client.delete_experiment(run.info.experiment_id)
    project.configure(
        **keys, capacity={"review": 5}, mlflow={"uri": "sqlite:///mlflow.db", "experiment": "risk"}
    )
    score(project.path, project / "batch.parquet", project / "out", constants={"loss_share": 0.1})
    expected = load_model(project.path).decide(pd.read_parquet(project / "batch.parquet"))
    shutil.rmtree(project / "store")
    program = (
        f"import mlflow, pandas; mlflow.set_tracking_uri({uri!r})\n"
        "model = mlflow.pyfunc.load_model('models:/loans@champion')\n"
        "model.predict(pandas.read_parquet('batch.parquet')).to_parquet('decided')"
    )
    subprocess.run([sys.executable, "-c", program], cwd=project.folder, check=True)
    served = project.read("decided")
    pd.testing.assert_frame_equal(served.drop(columns="problem"), expected.drop(columns="problem"))
    assert set(served["model_version"]) == {"v1"} and reviews(served) == 5
    assert served["problem"].tolist() == [None] * 300


def test_a_stale_nfs_handle_is_retried_at_the_lock_and_in_a_read(project, monkeypatch):
    def stale_once(owner, name):
        real = getattr(owner, name)

        def stale(*_, **__):
            monkeypatch.setattr(owner, name, real)
            faults.append(name)
            raise OSError(errno.ESTALE, "Stale file handle")

        monkeypatch.setattr(owner, name, stale)

    faults = []
    stale_once(locks, "_lock_file")
    stale_once(pq.ParquetFile, "iter_batches")
    assert train(str(project.path)).promoted and len(faults) == 2
