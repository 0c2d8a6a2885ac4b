"""Decisions, and any late labels, held against the version's reference. A breach emits an event."""

from typing import Annotated

from pydantic import Field

from leastcost.config import load_config
from leastcost.flows.definition import leastcost_flow
from leastcost.flows.parameters import ConfigPath, Place
from leastcost.monitoring.result import MonitorResult
from leastcost.monitoring.run import sole_run
from leastcost.tasks.monitor import announce, examine, remember, report
from leastcost.tasks.runtime import entered, say_idle

Decisions = Annotated[
    Place, Field(description="A folder that `score` wrote, or a folder of those. Empty: score.output.")
]
Labels = Annotated[
    Place, Field(description="Parquet with the id and the label of decided rows. Empty: monitor.labels.")
]


@leastcost_flow("leastcost-monitor")
def monitor(config: ConfigPath, decisions: Decisions = "", labels: Labels = "") -> MonitorResult:
    """Look for drift and, where labels have come in, for costs above what the model expected."""
    settings = load_config(config)
    with entered(lambda: sole_run(settings, decisions, labels)) as run:
        result = examine(run)
        report(run, result)
        if result.alarms:
            announce(result, run.config.notify)
        remember(run)
    if not result.batches:
        say_idle("Nothing is new. The last result is %s.", result.report)
    return result
