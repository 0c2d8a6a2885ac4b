"""What all the flows have in common."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from prefect import Flow, flow

from leastcost.tasks.alerts import alert_failure
from leastcost.tasks.liveness import mark_alive

P = ParamSpec("P")
R = TypeVar("R")


def leastcost_flow(name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """A flow whose result is not pickled, and whose deployments send an alert when a run goes wrong."""
    return flow(
        name=name,
        persist_result=False,
        on_running=[mark_alive],
        on_failure=[alert_failure],
        on_crashed=[alert_failure],
    )
