"""Alerts through the Prefect notification block that `notify` names. They never fail or stall a run."""

import asyncio
import inspect
import logging
from collections.abc import Iterable
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from pathlib import Path
from threading import Thread
from typing import Any

import httpx
import prefect.blocks.notifications  # noqa: F401  (registers the block types)
from prefect import Flow, State
from prefect.blocks.abstract import NotificationBlock, NotificationError
from prefect.blocks.core import Block
from prefect.client.schemas import FlowRun
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.logging.loggers import flow_run_logger
from prefect.utilities.urls import url_for

from leastcost.config import load_config
from leastcost.errors import ConfigError
from leastcost.report import alerts

WAIT_SECONDS = 20.0
# A deployment's runs inherit this tag, which names the block when the config cannot be read.
TAG = "notify:"

_sending = ContextVar("sending", default=False)


def alert(block: str | None, subject: str, lines: Iterable[str]) -> None:
    """From within a flow run."""
    if (context := FlowRunContext.get()) and context.flow_run:
        _alert(context.flow_run, block, subject, lines)


def alert_failure(flow: Flow, flow_run: FlowRun, state: State) -> None:
    """A hook. Any other run than a deployment's has a caller, who gets the error."""
    if flow_run.deployment_id is None:
        return
    path = str(flow_run.parameters.get("config"))
    try:
        config = load_config(path)
        name, block = config.name, config.notify
    except ConfigError:
        name = Path(path).name
        block = next((tag.removeprefix(TAG) for tag in flow_run.tags if tag.startswith(TAG)), None)
    subject = f"{name}: {flow.name} {'crashed' if state.is_crashed() else 'failed'}"
    _alert(flow_run, block, subject, (state.message or "Prefect recorded no cause.").splitlines())


def _alert(run: FlowRun, block: str | None, subject: str, lines: Iterable[str]) -> None:
    if block is None:
        return
    # Without a deployment the server may be a temporary one, whose links lead nowhere.
    message = alerts.subject(subject), alerts.body(lines, url_for(run) if run.deployment_id else None)
    outcome: Future[str | None] = Future()
    # A daemon, since a block that hangs cannot be stopped and must not keep the process alive.
    send = copy_context().run
    Thread(target=lambda: outcome.set_result(send(_send, block, *message)), daemon=True).start()
    try:
        fault = outcome.result(WAIT_SECONDS)
    except TimeoutError:
        fault = f"It did not answer within {WAIT_SECONDS:g} s. Check its URL and the network."
    if fault:
        logger = flow_run_logger(run)
        logger.warning("An alert was not sent through %s. %s", block, fault, extra={"progress": True})


def _send(name: str, subject: str, body: str) -> str | None:
    """The cause and remedy of a failure, in our own words: an error's text may hold the webhook's URL."""
    _silence()
    try:
        block = _finish(Block.load(name))
        if not isinstance(block, NotificationBlock):
            return "That is not a notification block. Name one such as slack-webhook/risk in `notify`."
        with block.raise_on_failure():
            _finish(block.notify(body, subject))
    except Exception as error:
        if isinstance(error.__cause__, ObjectNotFound):
            return "This Prefect server has no such block. Create it under Blocks, or correct `notify`."
        if isinstance(error, KeyError):
            return "It cannot be loaded. Check its settings, and install the package that defines its type."
        return f"{_cause(error)}. Check the block's URL and credentials, and the network."
    return None


def _cause(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"The answer was HTTP {error.response.status_code}"
    if isinstance(error, NotificationError):
        return "The service refused it or could not be reached"
    return f"It met a {type(error).__name__}"


def _finish(result: Any) -> Any:
    """Some blocks have only asynchronous methods."""
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def _silence() -> None:
    """Drops what is logged in this context, since Apprise, httpx and urllib3 log the URLs that they call."""
    _sending.set(True)
    for logger in [logging.root, *list(logging.root.manager.loggerDict.values())]:
        for handler in getattr(logger, "handlers", ()):
            handler.addFilter(_is_from_elsewhere)


def _is_from_elsewhere(record: logging.LogRecord) -> bool:
    return not _sending.get()
