"""The clouds on their emulators, and Dask on worker processes."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow.parquet as pq
import pytest
from clouds import AZURE_KEY
from distributed import Client, LocalCluster
from lender import CONFIG, loans
from prefect_server import artifact, eventually

from leastcost import load_model
from leastcost.flows import relabel, score, train
from leastcost.io.location import Location
from leastcost.scoring import batch


@pytest.fixture(scope="module")
def cluster(prefect_ui):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize("cloud", ["s3", "gs", "az"])
def test_all_may_be_in_a_cloud_that_variables_name_and_no_secret_is_kept(
    cloud, project, request, caplog, monkeypatch
):
    bucket = request.getfixturevalue(cloud)
    monkeypatch.setenv("BUCKET", bucket[5:] + "/")
    monkeypatch.setenv("SECRET", "dummy-secret@/ +")
    signed = "s3://dummy-key:${SECRET}@${BUCKET}" if cloud == "s3" else cloud + "://${BUCKET}"
    for name in ("training.parquet", "batch.parquet"):
        (Location.of(bucket) / name).write_bytes((project.folder / name).read_bytes())
    project.configure(data=CONFIG["data"] | {"path": f"{signed}/training.parquet"}, store=f"{signed}/store")
    trained = train(str(project.path))
    score(str(project.path), f"{bucket}/batch.parquet", f"{signed}/out")

    out = Location.of(f"{bucket}/out")
    expected = load_model(project.path).decide(pd.read_parquet(project / "batch.parquet"))
    pd.testing.assert_frame_equal(pq.read_table(out.path, filesystem=out.fs).to_pandas(), expected)
    assert (out / "_SUCCESS").exists() and trained.report.startswith(f"{bucket}/store")
    root = Location.of(bucket)
    kept = [root.at(info.path).read_bytes() for info in root.entries(recursive=True) if info.is_file]
    shown = caplog.text + trained.model_dump_json() + artifact("loans-training") + artifact("loans-decisions")
    assert not re.search(f"dummy-secret|{AZURE_KEY}".encode(), b"".join(kept) + shown.encode())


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
