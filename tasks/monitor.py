"""Examining decisions, and announcing what is wrong with them."""

from prefect.events import emit_event
from prefect.events.worker import EventsWorker

from leastcost.monitoring.result import MonitorResult
from leastcost.monitoring.watch import Watch
from leastcost.report import monitoring
from leastcost.tasks.artifacts import publish
from leastcost.tasks.runtime import say, step, warn

BREACH_EVENT = "leastcost.monitor.breach"
MOST_IN_EVENT = 20


def resource_id(name: str) -> str:
    """The Prefect resource that a model's events are about."""
    return f"leastcost.model.{name}"


@step("examine batches", retry=True)
def examine(watch: Watch) -> MonitorResult:
    say("Monitoring %s.", watch.place)
    return watch.examine()


@step("report")
def report(result: MonitorResult) -> None:
    # An idle scheduled run would hide the last real findings behind an empty artifact.
    if result.batches or result.warnings:
        publish(result.name, "monitoring", monitoring.markdown(result))


@step("announce breach")
def announce(result: MonitorResult) -> None:
    """One event for the whole run, so that it starts one retraining."""
    breaches = [
        {"decisions": batch.decisions, "version": batch.version, "breach": monitoring.describe(finding)}
        for batch in result.alarms
        for finding in batch.breaches
    ]
    warn(monitoring.headline(result))
    resource = {"prefect.resource.id": resource_id(result.name)}
    if emit_event(BREACH_EVENT, resource=resource, payload={"breaches": breaches[:MOST_IN_EVENT]}):
        # Events leave from a background thread, and the batches are about to be marked as announced.
        EventsWorker.instance().wait_until_empty()


@step("mark batches as monitored", retry=True)
def remember(watch: Watch) -> None:
    watch.remember()
