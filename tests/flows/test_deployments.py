"""`leastcost serve` and a process worker, each a process of its own, against the real server."""

import re
import shutil
import signal

import pytest
from command import read_until, started
from lender import CONFIG, Lender, loans
from playwright.sync_api import expect, sync_playwright
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter
from prefect_server import eventually

from leastcost.flows import monitor, score, train
from leastcost.flows.deployments import deployments
from leastcost.io.location import Location

BROWSER_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def lender_named(name, folder, **keys):
    lender = Lender(folder / name)
    lender.write("training.parquet", loans(1200, seed=0, first_id=0))
    lender.configure(name=name, **keys)
    return lender


def ended_runs(prefect, flow, name):
    deployment = prefect.read_deployment_by_name(f"leastcost-{flow}/{name}")
    runs = prefect.read_flow_runs(deployment_filter=DeploymentFilter(id={"any_": [deployment.id]}))
    return [run for run in runs if run.state.is_final()]


@pytest.fixture(scope="module")
def served(tmp_path_factory, prefect_ui):
    folder, every_minute = tmp_path_factory.mktemp("served"), {"cron": "* * * * *"}
    keys = {
        "form": {},
        "breach": {"monitor": {"retrain": True}},
        "timed": {"score": {"input": "in", "output": "out", "schedule": every_minute}},
    }
    lenders = {name: lender_named(name, folder, **keys[name]) for name in keys}
    lenders["timed"].train(name="timed", **keys["timed"])
    lenders["timed"].write("in/monday.parquet", loans(100))
    line = "leastcost serve " + " ".join(f"{name}/loans.yaml" for name in lenders)
    with started(line, folder, PREFECT_RUNNER_POLL_FREQUENCY="2") as process:
        assert prefect_ui in read_until(process, "Prefect UI")
        yield lenders
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=120)


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS).new_page()


def submit(page):
    """A server whose SQLite database is busy answers 503."""
    with page.expect_response("**/create_flow_run", timeout=60_000) as answer:
        page.get_by_role("button", name="Submit").click()
    return answer.value.ok


def test_runs_start_from_forms_a_refusal_reads_plainly_and_a_link_opens_the_report(
    served, prefect, prefect_ui, page
):
    named = DeploymentFilter(name={"any_": ["form"]})
    eventually(lambda: len(prefect.read_deployments(deployment_filter=named)) == 6)
    training, explaining = (
        prefect.read_deployment_by_name(f"leastcost-{each}/form") for each in ("train", "explain")
    )
    page.goto(f"{prefect_ui}/v2/deployments/deployment/{explaining.id}/run")
    page.get_by_label(re.compile("^id", re.IGNORECASE)).fill("7")
    eventually(lambda: submit(page))
    page.goto(f"{prefect_ui}/v2/deployments/deployment/{training.id}/run")
    page.get_by_role("button", name="Select strategy").click()
    page.get_by_role("option", name="weights").click()
    page.get_by_label(re.compile("loss_share")).fill("50%")
    eventually(lambda: submit(page))

    (refused,) = eventually(lambda: ended_runs(prefect, "explain", "form"))
    page.goto(f"{prefect_ui}/v2/runs/flow-run/{refused.id}")
    logs = page.get_by_role("tabpanel")
    expect(logs.get_by_text("Finished in state Failed")).to_be_visible()
    assert logs.inner_text().count("There are no decisions in") == 1 and "Traceback" not in logs.inner_text()

    (run,) = eventually(lambda: ended_runs(prefect, "train", "form"))
    assert run.state.is_completed(), run.state.message
    page.goto(f"{prefect_ui}/v2/runs/flow-run/{run.id}")
    page.get_by_role("tab", name="Task Runs").click()
    expect(page.get_by_text("compute weights (all rows)").first).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("form-training").first.click()
    page.get_by_role("link", name="Open the full report").first.click()
    eventually(lambda: page.wait_for_timeout(100) or page.context.pages[-1].url.endswith("/v1/report.html"))
    expect(page.context.pages[-1].get_by_text("against a cost-blind model").first).to_be_visible()
    config = served["form"].store.current().manifest.config
    assert (config["strategy"], config["constants"]) == ("weights", {"loss_share": 0.5})
    assert training.global_concurrency_limit.limit == 1


def test_a_breach_starts_a_retraining(served, prefect):
    lender, drifted = served["breach"], loans(1200, seed=4)
    eventually(prefect.read_automations)
    train(str(lender.path))
    drifted = lender.write("training.parquet", drifted.assign(debt=drifted["debt"] + 2))
    score(str(lender.path), str(drifted), lender / "out")
    assert ended_runs(prefect, "train", "breach") == []
    assert monitor(str(lender.path), lender / "out").breached

    (run,) = eventually(lambda: ended_runs(prefect, "train", "breach"))
    assert run.state.is_completed(), run.state.message
    assert lender.store.current().name == "v2"


def test_a_process_worker_runs_a_deployment_with_s3_and_dask_from_its_pool(tmp_path, prefect, s3):
    from prefect.workers.process import ProcessWorker

    template = ProcessWorker.get_default_base_job_template()
    prefect.create_work_pool(WorkPoolCreate(name="pool", type="process", base_job_template=template))
    keys = {
        "data": CONFIG["data"] | {"path": f"{s3}/rows.parquet"},
        "store": f"{s3}/store",
        "strategy": "metacost",
    }
    lender = lender_named(
        "pooled", tmp_path, **keys, metacost={"n_estimators": 10}, learner="tree", dask={"workers": 1}
    )
    Location.of(keys["data"]["path"]).write_bytes((lender.folder / "training.parquet").read_bytes())
    training, *_ = (deployment.apply() for deployment in deployments(lender.path, work_pool="pool"))
    prefect.create_flow_run_from_deployment(training)
    with started("prefect worker start --pool pool --run-once", tmp_path) as worker:
        said = worker.communicate(timeout=300)[0]
    assert [run.state.is_completed() for run in ended_runs(prefect, "train", "pooled")] == [True], said
    assert lender.store.current().name == "v1" and "Dask" in said


def test_a_schedule_fires_and_decides_what_has_arrived(served, prefect):
    run, *_ = eventually(lambda: ended_runs(prefect, "score", "timed"), seconds=240)
    assert run.auto_scheduled and run.state.is_completed(), run.state.message
    assert len(served["timed"].read("out/monday.parquet")) == 100
