"""The `monitor` section."""

from pydantic import Field

from leastcost.config.fields import Place, Section
from leastcost.config.schedule import Schedule


class MonitorConfig(Section):
    """When decisions are monitored, against which late labels, and whether a breach starts a retraining."""

    schedule: Schedule | None = None
    labels: Place | None = Field(default=None, repr=False)
    retrain: bool = False
