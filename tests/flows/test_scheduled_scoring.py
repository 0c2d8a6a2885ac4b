"""The score flow with no input: what an idle run costs, and which faults are retried."""

import errno

import pytest
from lender import loans
from prefect.client.schemas.filters import FlowRunFilter
from prefect_server import newest_run, tasks_of

from leastcost import StoreError
from leastcost.flows import score
from leastcost.io.location import Location, reaching
from leastcost.scoring.scheduled import arrivals
from leastcost.tasks import runtime


@pytest.fixture
def scheduled(project, monkeypatch):
    monkeypatch.setattr(runtime, "RETRY_DELAYS", [0, 0])
    project.train(score={"input": "in", "output": "out"})
    project.write("in/a.parquet", loans(3))
    project.write("in/b.parquet", loans(4))
    return project


def fail(monkeypatch, method, place, times):
    """Makes a method of `Location` meet a network fault under `place`. Returns the faults that are left."""
    left, real = [OSError(errno.ECONNRESET, "")] * times, getattr(Location, method)

    def faulty(location, *arguments):
        if place in location.path and left:
            with reaching(location):
                raise left.pop()
        return real(location, *arguments)

    monkeypatch.setattr(Location, method, faulty)
    return left


def test_a_run_with_nothing_new_leaves_no_task_run_or_artifact(scheduled, prefect):
    score(str(scheduled.path))
    idle = score(str(scheduled.path))
    only = FlowRunFilter(id={"any_": [newest_run(prefect, "leastcost-score").id]})
    # Task runs reach the server in order, so once these are there, any of the idle run's would be too.
    scheduled.write("in/c.parquet", loans(5))
    score(str(scheduled.path))
    tasks_of(prefect, newest_run(prefect, "leastcost-score"), "summary")
    assert (idle.version, idle.batches, idle.decided_before) == ("v1", [], 2)
    assert prefect.read_task_runs(flow_run_filter=only) == prefect.read_artifacts(flow_run_filter=only) == []


@pytest.mark.parametrize(
    ("method", "place", "largest_small_batch"),
    [
        ("info", "/in/b.parquet", 10**6),
        ("write_bytes", "/out/.b.parquet", 10**6),
        ("write_bytes", "/out/.arrivals.json", 10**6),
        ("children", "/out/.b.parquet", 0),
    ],
    ids=["reading", "writing", "the ledger", "opening a large batch's output"],
)
def test_a_passing_fault_is_retried(scheduled, monkeypatch, method, place, largest_small_batch):
    monkeypatch.setattr(arrivals, "GROUP_BYTES", largest_small_batch)
    left = fail(monkeypatch, method, place, times=2)
    batches = score(str(scheduled.path)).batches
    assert [(batch.rows, batch.reused) for batch in batches] == [(3, False), (4, False)] and not left


def test_a_lasting_fault_fails_only_its_own_batch_after_three_tries(scheduled, monkeypatch):
    left = fail(monkeypatch, "info", "/in/a.parquet", times=10)
    with pytest.raises(StoreError, match=r"(?s)1 of 2 new batches.*Connection reset"):
        score(str(scheduled.path))
    assert (len(left), len(scheduled.read())) == (7, 4)
