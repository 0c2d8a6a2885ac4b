"""The Prefect events that a model emits, for automations to act on."""

from typing import Any

import httpx
from prefect import get_client
from prefect.events import Event
from prefect.runtime import flow_run

from leastcost.io.location import redact
from leastcost.tasks.runtime import warn

BREACH_EVENT = "leastcost.monitor.breach"
REFUSAL_EVENT = "leastcost.train.refused"


def resource_id(name: str) -> str:
    """The Prefect resource that a model's events are about."""
    return f"leastcost.model.{name}"


def emit(event: str, name: str, payload: dict[str, Any]) -> None:
    """By a request, which is answered. Prefect's own way needs a websocket, and cannot tell of a failure."""
    run = {"prefect.resource.id": f"prefect.flow-run.{flow_run.id}", "prefect.resource.role": "flow-run"}
    resource = {"prefect.resource.id": resource_id(name)}
    sent = Event.model_validate({"event": event, "resource": resource, "payload": payload, "related": [run]})
    try:
        with get_client(sync_client=True) as client:
            client.request("POST", "/events", json=[sent.model_dump(mode="json")])
    except httpx.HTTPError as error:
        cause = redact(str(error)).splitlines()[0]
        warn(f"The event {event} was not sent, so no automation follows: {cause}")
