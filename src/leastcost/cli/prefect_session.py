"""A Prefect server for the length of a command, and logs that a person can read."""

import gc
import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from leastcost.cli.output import tell
from leastcost.errors import ConfigError, LeastcostError

HOST = "127.0.0.1"
TIMEOUT = "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"


@contextmanager
def prefect_session(*meanwhile: Callable[[], object], ui_port: int | None = None) -> Iterator[str | None]:
    """Uses PREFECT_API_URL, or else starts a temporary server, or one with a UI on `ui_port`.

    While it starts, the flows are imported and each of `meanwhile` is called. Gives the UI's address.
    """
    os.environ.setdefault("PREFECT_SERVER_LOGGING_LEVEL", "CRITICAL")
    bypass_proxies()
    progress, given = Progress(), os.environ.get("PREFECT_API_URL")
    tell("Loading Prefect." if given else "Starting a local Prefect server, unless your profile names one.")
    with ExitStack() as stack:
        temporary = None if given or ui_port else _start_temporary(stack)
        with _no_garbage_collection():
            from prefect.logging.configuration import setup_logging
            from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

            import leastcost.flows  # noqa: F401

            for work in meanwhile:
                work()
        settings = get_current_settings()
        if ui_port is None:
            # Prefect's first set-up, whenever it comes, replaces the root's handlers.
            setup_logging()
            logging.getLogger().handlers = [progress]
        if settings.api.url:
            _check_reachable(settings.api.url)
            with _naming_faults_of(settings.api.url):
                yield settings.ui_url
            return
        if temporary:
            url = _wait_for(*temporary)
        elif ui_port:
            with one_start_at_a_time(settings.home):
                url = _wait_for(*_start_with_ui(stack, ui_port))
        else:
            # The variable was set after Prefect had read its settings.
            url = str(given)
        stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
        stack.callback(_send_the_rest)
        yield url.removesuffix("/api")


@contextmanager
def _naming_faults_of(url: str) -> Iterator[None]:
    """For a server that goes away, or turns the run down, after it has answered."""
    import httpx

    try:
        yield
    except httpx.HTTPError as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        raise _fault(url, f"failed ({cause}). Check it, and run again.") from error


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Imports make next to no garbage, and looking for it takes a sixth of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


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
    import httpx
    from prefect import get_client

    with get_client(sync_client=True) as client:
        try:
            if not (error := client.api_healthcheck()):
                # The health check needs no login, and this request does.
                client.read_flow_runs(limit=1)
                return
        except httpx.HTTPError as refusal:
            error = refusal
    if getattr(getattr(error, "response", None), "status_code", 0) in (401, 403):
        raise _fault(url, "refuses the login. Check PREFECT_API_KEY or PREFECT_API_AUTH_STRING.")
    remedy = "Start it, or unset PREFECT_API_URL to use a temporary one."
    raise _fault(url, f"does not answer ({error}). {remedy}")


def _fault(url: str, told: str) -> LeastcostError:
    from leastcost.io.location import redact

    return LeastcostError(redact(f"The Prefect server at {url} {told}"))


def bypass_proxies() -> None:
    """A proxy on another machine cannot reach a server on this one."""
    for name in ("no_proxy", "NO_PROXY"):
        hosts = os.environ.get(name) or os.environ.get(name.swapcase(), "")
        if hosts != "*" and HOST not in hosts:
            os.environ[name] = f"{hosts},{HOST}".lstrip(",")


@contextmanager
def one_start_at_a_time(home: Path) -> Iterator[None]:
    """Two servers that start together on a new home both try to create its database."""
    from leastcost.io.location import Location
    from leastcost.io.locks import lock

    with lock(Location.of(home) / ".leastcost-start", "another start of Prefect"):
        yield


def _start_temporary(stack: ExitStack) -> tuple[Popen, str]:
    settings = {"PREFECT_UI_ENABLED": "0", "PREFECT_API_BLOCKS_REGISTER_ON_START": "0"}
    with socket.create_server((HOST, 0)) as listener:
        command = [sys.executable, "-P", "-m", "leastcost.cli.temporary_server", str(listener.fileno())]
        server = _start(stack, command, settings, pass_fds=[listener.fileno()])
        return server, f"http://{HOST}:{listener.getsockname()[1]}/api"


def _start_with_ui(stack: ExitStack, port: int) -> tuple[Popen, str]:
    with socket.socket() as probe:
        if probe.connect_ex((HOST, port)) == 0:
            raise ConfigError(
                f"Port {port} is in use. If that is a Prefect server, set PREFECT_API_URL to it. "
                "Otherwise choose another with --port."
            )
    url = f"http://{HOST}:{port}/api"
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", HOST, "--port", str(port)]
    return _start(stack, command, {"PREFECT_API_URL": url}), url


def _start(stack: ExitStack, command: list[str], settings: dict[str, str], **options: Any) -> Popen:
    # In a session of its own, it outlasts Ctrl-C long enough to record the runs that were interrupted.
    server = Popen(command, env=os.environ | settings, stdout=DEVNULL, start_new_session=True, **options)
    stack.enter_context(server)
    stack.callback(server.terminate)
    # A shell ends the server once its pipe closes, which happens however this process dies.
    script = ["sh", "-c", 'read _; kill "$0"', str(server.pid)]
    shell = stack.enter_context(Popen(script, stdin=PIPE, start_new_session=True))
    stack.callback(shell.kill)
    return server


def _wait_for(server: Popen, url: str) -> str:
    import httpx

    deadline = time.monotonic() + float(os.environ[TIMEOUT])
    for attempt in count():
        try:
            httpx.get(f"{url}/health", trust_env=False, timeout=2).raise_for_status()
            return url
        except httpx.HTTPError:
            if server.poll() is not None or time.monotonic() > deadline:
                break
            if not attempt:
                tell("Waiting for the server. On its first start, it has to create its database.")
            time.sleep(0.25)
    if server.poll() is None:
        server.kill()
        raise LeastcostError(f"The Prefect server did not start in {os.environ[TIMEOUT]} s. Raise {TIMEOUT}.")
    raise LeastcostError("The Prefect server did not start. Run `prefect server start` to see why.")
