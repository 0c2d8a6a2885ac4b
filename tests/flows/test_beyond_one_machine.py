"""S3 on a moto server, and Dask on worker processes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from lender import CONFIG, loans
from prefect_server import eventually

from leastcost import load_model
from leastcost.data.location import Location
from leastcost.flows import relabel, score, train
from leastcost.scoring import batch


@pytest.fixture(scope="module")
def cluster(prefect_ui):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_data_store_input_and_output_may_all_be_on_s3(project, s3, caplog):
    signed = s3.replace("://", "://dummy-key:dummy-secret@")
    for name in ("training.parquet", "batch.parquet"):
        (Location.of(s3) / name).write_bytes((project.folder / name).read_bytes())
    project.configure(data=CONFIG["data"] | {"path": f"{signed}/training.parquet"}, store=f"{signed}/store")
    trained = train(str(project.path))
    score(str(project.path), f"{s3}/batch.parquet", f"{s3}/out")

    out = Location.of(f"{s3}/out")
    expected = load_model(project.path).decide(pd.read_parquet(project / "batch.parquet"))
    pd.testing.assert_frame_equal(pq.read_table(out.path, filesystem=out.fs).to_pandas(), expected)
    assert (out / "_SUCCESS").exists() and trained.report.startswith(f"{s3}/store")
    manifest = (project.store.current().location / "manifest.json").read_bytes().decode()
    assert "dummy-secret" not in manifest + caplog.text + trained.model_dump_json()


def test_resamples_on_workers_give_the_labels_of_one_process(project, cluster):
    keys = {"strategy": "metacost", "learner": "boosting", "metacost": {"n_estimators": 12}}
    project.configure(**keys)
    relabel(str(project.path), project / "alone")
    project.configure(**keys, store="other", dask={"address": cluster.scheduler.address})
    before = cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    relabel(str(project.path), project / "shared")

    assert cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) == before + 3
    pd.testing.assert_frame_equal(project.read("shared"), project.read("alone"), check_exact=True)


def test_a_worker_killed_while_scoring_changes_nothing(project, cluster, monkeypatch):
    monkeypatch.setattr(batch, "PART_ROWS", 100)
    project.train(decisions={"reasons": 2, "keep": "amount"})
    input = project.write("batch.parquet", loans(3000), row_group_size=100)
    project.score(input, "alone")
    project.configure(decisions={"reasons": 2, "keep": "amount"}, dask={"address": cluster.scheduler.address})
    victim = next(iter(cluster.run(os.getpid).values()))

    def kill():
        eventually(lambda: list(project.folder.glob(".shared.leastcost/*/receipt-*")))
        os.kill(victim, signal.SIGKILL)
        return (project.folder / "shared").exists()

    with ThreadPoolExecutor(1) as pool:
        was_finished = pool.submit(kill)
        score(str(project.path), str(input), project / "shared")
    assert not was_finished.result()
    pd.testing.assert_frame_equal(project.read("shared"), project.read("alone"), check_exact=True)
