"""The Prefect events that a model emits, for automations to act on."""

from typing import Any

from prefect.events import emit_event
from prefect.events.worker import EventsWorker

BREACH_EVENT = "leastcost.monitor.breach"
REFUSAL_EVENT = "leastcost.train.refused"


def resource_id(name: str) -> str:
    """The Prefect resource that a model's events are about."""
    return f"leastcost.model.{name}"


def emit(event: str, name: str, payload: dict[str, Any]) -> None:
    if emit_event(event, resource={"prefect.resource.id": resource_id(name)}, payload=payload):
        # Events leave from a background thread, and the run is about to count this one as sent.
        EventsWorker.instance().wait_until_empty()
