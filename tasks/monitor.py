"""Examining decisions, and announcing what is wrong with them."""

from leastcost.monitoring.result import MonitorResult
from leastcost.monitoring.run import MonitorRun
from leastcost.report import findings, monitoring
from leastcost.report.render import html
from leastcost.runs.status import Monitored
from leastcost.tasks.alerts import alert
from leastcost.tasks.artifacts import publish, publish_status
from leastcost.tasks.events import BREACH_EVENT, emit
from leastcost.tasks.runtime import say, step, warn

MOST_IN_EVENT = 20


@step("examine batches", retry=True)
def examine(run: MonitorRun) -> MonitorResult:
    say("Monitoring %s.", run.place)
    return run.examine()


@step("report", retry=True)
def report(run: MonitorRun, result: MonitorResult) -> None:
    built = monitoring.report(result, run.ledger)
    run.report.write_bytes(html.render(built).encode())
    # An idle scheduled run would hide the last real findings behind an empty artifact.
    if result.batches or result.warnings:
        publish(run.config, "monitoring", built)
        Monitored(status=result.status, headline=built.headline, page=result.report).write(run.store)
        publish_status(run.config)


@step("announce breach")
def announce(result: MonitorResult, notify: str | None) -> None:
    """One event for the whole run, so that it starts one retraining."""
    breaches = [
        {"decisions": batch.decisions, "version": batch.version, "breach": findings.describe(finding)}
        for batch in result.alarms
        for finding in batch.breaches
    ]
    warn(monitoring.summary(result))
    emit(BREACH_EVENT, result.name, {"breaches": breaches[:MOST_IN_EVENT]})
    lines = [f"{each['decisions']}: {each['breach']}" for each in breaches]
    alert(
        notify,
        f"{result.name}: monitoring found a breach",
        [monitoring.headline(result), monitoring.summary(result), *lines],
    )


@step("mark batches as monitored", retry=True)
def remember(run: MonitorRun) -> None:
    run.remember()
