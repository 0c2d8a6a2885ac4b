"""Examining decisions, and announcing what is wrong with them."""

from leastcost.monitoring.result import MonitorResult
from leastcost.monitoring.run import MonitorRun
from leastcost.report import monitoring, monitoring_page
from leastcost.tasks.alerts import alert
from leastcost.tasks.artifacts import publish
from leastcost.tasks.events import BREACH_EVENT, emit
from leastcost.tasks.runtime import say, step, warn

MOST_IN_EVENT = 20


@step("examine batches", retry=True)
def examine(run: MonitorRun) -> MonitorResult:
    say("Monitoring %s.", run.place)
    return run.examine()


@step("report", retry=True)
def report(run: MonitorRun, result: MonitorResult) -> None:
    run.report.write_bytes(monitoring_page.render(result, run.ledger).encode())
    # An idle scheduled run would hide the last real findings behind an empty artifact.
    if result.batches or result.warnings:
        publish(result.name, "monitoring", monitoring.markdown(result, run.ledger))


@step("announce breach")
def announce(result: MonitorResult, notify: str | None) -> None:
    """One event for the whole run, so that it starts one retraining."""
    breaches = [
        {"decisions": batch.decisions, "version": batch.version, "breach": monitoring.describe(finding)}
        for batch in result.alarms
        for finding in batch.breaches
    ]
    warn(monitoring.headline(result))
    emit(BREACH_EVENT, result.name, {"breaches": breaches[:MOST_IN_EVENT]})
    lines = [f"{each['decisions']}: {each['breach']}" for each in breaches]
    alert(notify, f"{result.name}: monitoring found a breach", [monitoring.headline(result), *lines])


@step("mark batches as monitored", retry=True)
def remember(run: MonitorRun) -> None:
    run.remember()
