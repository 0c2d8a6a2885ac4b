"""A Prefect server for the length of a command, and logs that a person can read."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from leastcost.cli.output import tell
from leastcost.errors import ConfigError, LeastcostError

HOST = "127.0.0.1"
START_SECONDS = 180


@contextmanager
def prefect_session(ui_port: int | None = None) -> Iterator[str | None]:
    """Uses PREFECT_API_URL, or else starts Prefect's temporary server, or one with a UI on `ui_port`.

    Gives the UI's address, if there is one.
    """
    import leastcost.tasks  # noqa: F401, I001  (sets Prefect's defaults, so it comes first)
    from prefect.logging.configuration import setup_logging
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    settings = get_current_settings()
    if ui_port is None:
        # Prefect's first set-up, whenever it comes, replaces the root's handlers.
        setup_logging()
        logging.getLogger().handlers = [Progress()]
    with ExitStack() as stack:
        if settings.api.url:
            _check_reachable(settings.api.url)
            yield settings.ui_url
            return
        tell("Starting a local Prefect server.")
        os.environ.setdefault("PREFECT_SERVER_LOGGING_LEVEL", "CRITICAL")
        with _one_start_at_a_time(settings.home):
            url = _start_temporary(stack) if ui_port is None else _start_with_ui(stack, ui_port)
        stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
        stack.callback(_send_the_rest)
        yield url.removesuffix("/api")


class Progress(logging.Handler):
    """Shows progress and warnings. Prefect's lines on each change of state stay in its own run log."""

    def __init__(self) -> None:
        super().__init__()
        self.start = time.time()

    def emit(self, record: logging.LogRecord) -> None:
        ours = hasattr(record, "progress") or record.name.startswith("leastcost")
        # A run's failure is reported once, by the command.
        about_a_run = record.name.startswith(("prefect.flow_runs", "prefect.task_runs", "prefect.engine"))
        routine = about_a_run or str(record.msg).startswith("Still processing items")
        if ours or (record.levelno >= logging.WARNING and not routine):
            minutes, seconds = divmod(int(record.created - self.start), 60)
            kind = "Warning: " if record.levelno >= logging.WARNING else ""
            tell(f"[{minutes}:{seconds:02d}] {kind}{record.getMessage()}")


def _send_the_rest() -> None:
    """Logs and events leave from background threads, which would otherwise outlive the server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)


def _check_reachable(url: str) -> None:
    from prefect import get_client

    from leastcost.data.location import redact

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise LeastcostError(
                redact(f"The Prefect server at {url} does not answer ({error}). ")
                + "Start it, or unset PREFECT_API_URL to use a temporary one."
            )


@contextmanager
def _one_start_at_a_time(home: Path) -> Iterator[None]:
    """Two servers that start together on a new home both try to create its database."""
    from leastcost.data.location import Location
    from leastcost.store.locks import lock

    with lock(Location.of(home) / ".leastcost-start", "another start of Prefect"):
        yield


def _start_temporary(stack: ExitStack) -> str:
    from prefect.server.api.server import SubprocessASGIServer

    # The server inherits this thread's deafness to Ctrl-C, and so can still record an interrupted run.
    deaf = ThreadPoolExecutor(
        1, initializer=signal.pthread_sigmask, initargs=(signal.SIG_BLOCK, [signal.SIGINT])
    )
    server = SubprocessASGIServer()
    starting = stack.enter_context(deaf).submit(server.start)
    stack.callback(server.stop)
    while server.server_process is None and not starting.done():
        time.sleep(0.01)
    if server.server_process:
        stack.enter_context(_ending_with_us(server.server_process))
    starting.result()
    return server.api_url


def _start_with_ui(stack: ExitStack, port: int) -> str:
    import httpx

    with socket.socket() as probe:
        if probe.connect_ex((HOST, port)) == 0:
            raise ConfigError(
                f"Port {port} is in use. If that is a Prefect server, set PREFECT_API_URL to it. "
                "Otherwise choose another with --port."
            )
    url = f"http://{HOST}:{port}/api"
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", HOST, "--port", str(port)]
    # In a session of its own, it outlasts Ctrl-C long enough to record the runs that were interrupted.
    server = subprocess.Popen(
        command, env={**os.environ, "PREFECT_API_URL": url}, stdout=subprocess.DEVNULL, start_new_session=True
    )
    stack.enter_context(server)
    stack.callback(server.terminate)
    stack.enter_context(_ending_with_us(server))
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(f"{url}/health", trust_env=False).raise_for_status()
            return url
        except httpx.HTTPError:
            time.sleep(0.25)
    raise LeastcostError("The Prefect server did not start. Run `prefect server start` to see why.")


@contextmanager
def _ending_with_us(server: subprocess.Popen) -> Iterator[None]:
    """A shell ends the server once its pipe closes, which happens however this process dies."""
    command = ["sh", "-c", 'read _; kill "$0"', str(server.pid)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watcher:
        try:
            yield
        finally:
            watcher.kill()
