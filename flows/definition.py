"""What all the flows have in common."""

import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Flow

from leastcost.io.location import redact
from leastcost.tasks.alerts import alert_failure
from leastcost.tasks.liveness import mark_alive
from leastcost.tasks.refusals import tell_refusals_once

P = ParamSpec("P")
R = TypeVar("R")


class DiscreetFlow(Flow[P, R]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """What Prefect's database keeps of a call from Python has no rows, and no secrets."""
        stored = super().serialize_parameters(
            {name: _shown(name, value) for name, value in parameters.items()}
        )
        return {name: redact(value) if isinstance(value, str) else value for name, value in stored.items()}


def _shown(name: str, value: Any) -> Any:
    is_place = isinstance(value, str | os.PathLike)
    return f"<{type(value).__name__}>" if name in ("config", "data", "input") and not is_place else value


def leastcost_flow(name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """A flow whose result is not pickled, and whose deployments send an alert when a run goes wrong."""
    tell_refusals_once()
    hooks: dict[str, Any] = {
        "on_running": [mark_alive],
        "on_failure": [alert_failure],
        "on_crashed": [alert_failure],
    }
    return lambda function: DiscreetFlow(function, name=name, persist_result=False, **hooks)
