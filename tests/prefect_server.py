"""A pytest plugin: one real Prefect server, with its UI, on loopback and in a temporary home."""

import os
import shutil
import socket
import tempfile
import time

import pytest


def pytest_configure(config):
    # Prefect reads the environment when it is first imported, which is while tests are collected.
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    home = os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="leastcost-prefect-")
    os.environ["PREFECT_SERVER_UI_STATIC_DIRECTORY"] = f"{home}/ui"
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    import leastcost.tasks  # noqa: F401


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(look, seconds=120):
    """What `look` finds, as soon as it finds anything."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return found


@pytest.fixture(scope="session")
def prefect_ui():
    """Points this process and its children at the server, and gives the address of its UI."""
    from leastcost.cli.prefect_session import prefect_session

    with prefect_session(ui_port=free_port()) as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", f"{address}/api")
        yield address


@pytest.fixture(scope="session")
def prefect(prefect_ui):
    """A client of the server."""
    from prefect import get_client

    with get_client(sync_client=True) as client:
        yield client


def newest_run(client, flow):
    """Of those that have started: a schedule leaves runs that lie ahead."""
    from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
    from prefect.client.schemas.sorting import FlowRunSort

    named, started = FlowFilter(name={"any_": [flow]}), FlowRunFilter(start_time={"is_null_": False})
    return client.read_flow_runs(
        flow_filter=named, flow_run_filter=started, sort=FlowRunSort.START_TIME_DESC, limit=1
    )[0]


def tasks_of(client, run, last):
    """The names of a run's tasks in order. They reach the server a little late, so this waits for `last`."""
    from prefect.client.schemas.filters import FlowRunFilter

    def look():
        tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [run.id]}))
        names = [task.name for task in sorted(tasks, key=lambda task: task.expected_start_time)]
        return last in names and names

    return eventually(look)


def artifact(key):
    from prefect.artifacts import Artifact

    return Artifact.get(key).data
