"""What all the flows have in common."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Flow

from leastcost.io.location import redact
from leastcost.tasks.alerts import alert_failure
from leastcost.tasks.liveness import mark_alive

P = ParamSpec("P")
R = TypeVar("R")


class DiscreetFlow(Flow[P, R]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """What Prefect's database keeps of a call from Python has no URI's credentials."""
        stored = super().serialize_parameters(parameters)
        return {name: redact(value) if isinstance(value, str) else value for name, value in stored.items()}


def leastcost_flow(name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """A flow whose result is not pickled, and whose deployments send an alert when a run goes wrong."""
    hooks: dict[str, Any] = {
        "on_running": [mark_alive],
        "on_failure": [alert_failure],
        "on_crashed": [alert_failure],
    }
    return lambda function: DiscreetFlow(function, name=name, persist_result=False, **hooks)
