"""The artifact that always tells how a model stands."""

from leastcost.report import models
from leastcost.report.blocks import Blocks, Lines, Report, Section
from leastcost.report.words import count
from leastcost.runs.status import ModelStatus


def report(found: ModelStatus) -> Report:
    current, monitored, batch = found.models.current, found.monitored, found.batch
    told = (
        f"{monitored.status}, as of {monitored.at:%Y-%m-%d %H:%M} UTC. {monitored.headline}"
        if monitored
        else "not run yet."
    )
    last = "none is at hand."
    if batch:
        when = f" on {batch.decided_at:%Y-%m-%d at %H:%M} UTC" if batch.decided_at else ""
        last = f'{count(batch.summary.rows, "row")} by {batch.version}{when}, in "{batch.summary.output}".'
    blocks: Blocks = [
        Lines([told], "Monitor"),
        Lines([last], "Last batch"),
        Section("versions", "Versions", "", models.report(found.models, newest_first=True).blocks),
    ]
    pages = [
        (f"the report of {current}", found.report),
        ("the monitoring page", monitored.page if monitored else ""),
    ]
    headline = f"{current} is the current version." if current else "No version is current."
    return Report(f"Status of {found.name}", headline, blocks, others=pages)
