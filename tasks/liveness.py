"""Runs that died with `serve`. Prefect would leave them running, each in its deployment's only slot.

A served run holds a lock on a file that is named for it. The lock ends with the process, however that ends.
"""

import fcntl
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.states import Crashed

FOLDER_VARIABLE = "LEASTCOST_SERVED_RUNS"
SWEEP_SECONDS = 20
MESSAGE = "Its process was killed. The next run takes up its work."


def mark_alive(flow: Any, flow_run: Any, state: Any) -> None:
    if flow_run.deployment_id and (folder := os.environ.get(FOLDER_VARIABLE)):
        # It is locked before it gets its name, so that no sweep takes it for dead.
        draft = Path(folder, f".{flow_run.id}")
        fcntl.flock(os.open(draft, os.O_CREAT), fcntl.LOCK_EX)
        draft.rename(draft.with_name(str(flow_run.id)))


def sweep_dead_runs(names: Sequence[str], own_server: bool) -> None:
    """For the rest of this process. On a server that it has just started, no run can still be pending."""
    folder = get_current_settings().home / "leastcost-runs"
    folder.mkdir(parents=True, exist_ok=True)
    os.environ[FOLDER_VARIABLE] = str(folder)
    client = get_client(sync_client=True)
    if own_server:
        active = FlowRunFilter.model_validate({"state": {"type": {"any_": ["PENDING", "RUNNING"]}}})
        ours = DeploymentFilter.model_validate({"name": {"any_": names}, "tags": {"all_": ["leastcost"]}})
        for run in client.read_flow_runs(flow_run_filter=active, deployment_filter=ours):
            if not (folder / str(run.id)).exists():
                client.set_flow_run_state(run.id, Crashed(message=MESSAGE))

    def sweep() -> None:
        ended: set[Path] = set()
        while True:
            # The runner is given one sweep's time to record a crash itself, which also sends the alert.
            for file in ended:
                with suppress(httpx.HTTPError):
                    _bury(client, UUID(file.name))
                    file.unlink(missing_ok=True)
            ended = set(filter(_is_free, folder.glob("[!.]*")))
            time.sleep(SWEEP_SECONDS / 4 if ended else SWEEP_SECONDS)

    Thread(target=sweep, daemon=True).start()


def _is_free(file: Path) -> bool:
    with suppress(OSError), file.open() as opened:
        fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _bury(client: Any, run: UUID) -> None:
    with suppress(ObjectNotFound):
        if client.read_flow_run(run).state.type.value in ("RUNNING", "CANCELLING"):
            client.set_flow_run_state(run, Crashed(message=MESSAGE), force=True)
