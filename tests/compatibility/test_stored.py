"""What each release stored still opens and decides as it did."""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import sklearn

from leastcost import StoreError, load_model
from leastcost.config import load_config
from leastcost.flows import relabel
from leastcost.io.location import Location
from leastcost.io.records import FORMAT
from leastcost.monitoring.run import MonitorRun
from leastcost.runs.results import evaluation_of, reference_checks
from leastcost.runs.status import ModelStatus
from leastcost.scoring.explanation import explain
from leastcost.scoring.scheduled.arrivals import Arrivals
from leastcost.store import plain
from leastcost.store.versions import Store

ARCHIVES = sorted(file.name for file in Path(__file__).parent.glob("format-*.tar.xz"))
# The first archive has no monitoring records and no relabelled data.
COMPLETE = [name for name in ARCHIVES if name != "format-1.tar.xz"]


@pytest.fixture
def folder(archive, tmp_path):
    with tarfile.open(Path(__file__).with_name(archive)) as packed:
        packed.extractall(tmp_path, filter="data")
    return tmp_path


def store_in(folder):
    return Store.of(load_config(folder / "loans.yaml"))


def batches_in(folder, file=""):
    """Before format 5, all versions decided the same rows."""
    return folder / "batches" / file if (folder / "batches").exists() else folder / "batch.parquet"


def loadable(store):
    """A user's own class needs the release of scikit-learn that stored it, which the lowest versions have."""
    same = sklearn.__version__.startswith("1.9.")
    return [version for version in store.versions() if same or b'"skops"' not in version.read(plain.TREE)]


def key_paths(tree, path=()):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from key_paths(value, (*path, key))


def test_every_format_has_an_archive():
    assert {int(name.partition(".")[0].split("-")[1]) for name in ARCHIVES} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("archive", ARCHIVES)
def test_every_version_opens_whole_and_decides_as_before(folder):
    store = store_in(folder)
    strategies = {evaluation_of(version).strategy for version in store.versions()}
    assert strategies == {"plain", "weights", "metacost"}
    assert store.history() and reference_checks(store)
    opening = loadable(store)
    for version in store.versions():
        version.verify()
        if version not in opening:
            with pytest.raises(StoreError, match=r"pip install 'scikit-learn==1\.9\.\*'"):
                version.model()
            continue
        batch = pd.read_parquet(batches_in(folder, f"{version.name}.parquet"))
        decided = load_model(folder / "loans.yaml", version.name).decide(batch)
        before = pd.read_parquet(folder / "decisions" / version.name)
        pd.testing.assert_frame_equal(decided[before.columns], before, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("archive", ARCHIVES)
@pytest.mark.slow
def test_a_model_is_still_written_under_the_names_that_were_released(folder):
    for version in loadable(store_in(folder)):
        released = json.loads(version.read(plain.TREE))["tree"]
        today = json.loads(plain.to_files(version.model().dump())[plain.TREE])["tree"]
        assert set(key_paths(released)) <= set(key_paths(today))


@pytest.mark.parametrize("archive", ARCHIVES)
def test_a_stored_config_has_every_key_with_its_default(folder):
    config, first = load_config(folder / "loans.yaml"), store_in(folder).find("v1")
    then, now = first.manifest.config, config.model_dump(mode="json")
    assert set(key_paths(then)) == set(key_paths(now))
    assert {key for key in now if then[key] != now[key]} <= {"strategy", "learner", "store", "data"}
    assert then["data"] | {"path": ""} == now["data"] | {"path": ""}


@pytest.mark.filterwarnings("ignore:Drift under .* is judged by the rows that moved")
@pytest.mark.parametrize("archive", ARCHIVES)
@pytest.mark.slow
def test_stored_decisions_can_still_be_monitored(folder):
    shutil.rmtree(folder / "store/loans/monitored", ignore_errors=True)
    config, labels = load_config(folder / "loans.yaml"), str(batches_in(folder))
    outputs = (str(folder / "decisions" / version.name) for version in store_in(folder).versions())
    batches = [MonitorRun(config, output, labels).examine().batches[0] for output in outputs]
    assert {batch.labels.matched for batch in batches} == {100}
    together = MonitorRun(config, str(folder / "decisions"), labels).examine()
    assert together.money.rows == len(pd.read_parquet(labels))
    # Every applicant of the batch is 19, which a model that no longer loads cannot be asked about.
    opening = {version.name for version in loadable(store_in(folder))}
    for batch in (each for each in batches if each.version not in opening):
        assert "age" in [finding.subject for finding in batch.breaches]


@pytest.mark.parametrize("archive", COMPLETE)
@pytest.mark.slow
def test_monitoring_records_still_say_what_was_announced(folder):
    """A record of format 1 is named for its output's path, so each is renamed for its new place."""
    records = folder / "store/loans/monitored"
    batches = json.loads((folder / "monitored.json").read_text())["batches"]
    for batch in batches:
        output = folder / "decisions" / batch["version"]
        then, now = (
            hashlib.sha256(str(path).encode() + (output / "_leastcost.json").read_bytes()).hexdigest()[:32]
            for path in (batch["decisions"], output)
        )
        if (records / f"{then}.json").exists():
            (records / f"{then}.json").rename(records / f"{now}.json")
    config = load_config(folder / "loans.yaml")
    assert not MonitorRun(config, str(folder / "decisions")).examine().alarms
    version = next(batch["version"] for batch in batches if batch["alarm"])
    again = MonitorRun(config, str(folder / "decisions" / version)).examine()
    assert again.breached and not again.alarms


@pytest.mark.parametrize("archive", COMPLETE)
def test_relabelled_data_is_still_known_as_finished(folder, prefect_ui):
    before = pd.read_parquet(folder / "relabelled")
    assert relabel(str(folder / "loans.yaml"), str(folder / "relabelled")).rows == len(before)
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "relabelled"), before)


@pytest.mark.parametrize("archive", [name for name in ARCHIVES if not name.startswith("format-1")])
def test_arrivals_stay_decided_and_their_draws_stay_the_same(folder):
    found = Arrivals.find(Location.of(folder / "arrivals"), Location.of(folder / "arrived"))
    assert (found.decided, found.pending, found.faults) == (1, [], [])
    config, before = folder / "loans.yaml", pd.read_parquet(folder / "arrived")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"reveals": ["approve"], "explore": "5%"}))
    decided = load_model(config, before["model_version"][0]).decide(pd.read_parquet(folder / "batch.parquet"))
    assert before["explored"].any() and decided["explored"].equals(before["explored"])


@pytest.mark.parametrize("archive", ARCHIVES)
@pytest.mark.slow
def test_stored_decisions_can_be_explained(folder):
    for output in sorted((folder / "decisions").iterdir())[:4]:
        row = pd.read_parquet(output).iloc[7]
        found = explain(load_config(folder / "loans.yaml"), str(output), str(row["loan_id"]))
        assert (found.decision, found.version) == (row["decision"], output.name) and found.costs


@pytest.mark.parametrize("archive", [name for name in ARCHIVES if name >= "format-4"])
def test_slots_that_were_taken_stay_taken_and_segments_stay_summed(folder):
    decider, batch = load_model(folder / "queue.yaml"), pd.read_parquet(folder / "batch.parquet")
    before = pd.read_parquet(folder / "queued")
    pd.testing.assert_frame_equal(decider.decide(batch), before, rtol=1e-4, atol=1e-6)
    others = decider.decide(batch.assign(loan_id=-batch["loan_id"]))
    days = batch["applied_at"].dt.date
    assert sum((each["decision"] == "decline").groupby(days).sum() for each in (before, others)).max() == 3
    result = MonitorRun(load_config(folder / "queue.yaml"), str(folder / "queued")).examine()
    assert sum(segment.labelled for segment in result.segments[0].segments) == 100


@pytest.mark.parametrize("name", ["fraud", "offers"])
@pytest.mark.parametrize("archive", [name for name in ARCHIVES if name >= "format-6"])
def test_the_logged_past_and_the_budget_that_was_spent_still_count(folder, name):
    config, rows = folder / f"{name}.yaml", pd.read_parquet(folder / f"{name}-dry.parquet")
    decided = load_model(config).decide(rows.reset_index(drop=True), dry_run=True)
    pd.testing.assert_frame_equal(decided, pd.read_parquet(folder / f"{name}-dry"), rtol=1e-4, atol=1e-6)
    found = MonitorRun(load_config(config), str(real := folder / f"{name}-real"), f"{real}.parquet").examine()
    then, status = json.loads((folder / f"{name}.json").read_text()), ModelStatus.read(load_config(config))
    assert (
        found.realised_cost == pytest.approx(then["realised_cost"])
        and status.monitored.status == then["status"]
    )
