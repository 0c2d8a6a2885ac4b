"""The `monitor` section."""

from pydantic import Field

from leastcost.config.fields import Delay, Number, Place, Section, Share, Text
from leastcost.config.schedule import Schedule


class MonitorConfig(Section):
    """When decisions are monitored, against which late labels, what is a breach and what it starts."""

    schedule: Schedule | None = None
    labels: Place | None = Field(default=None, repr=False)
    maturity: Delay | None = None
    retrain: bool = False
    false_alarms: Share = Field(default=0.02, gt=0)
    share_change: Number = Field(default=1.5, gt=1)
    cost_change: Number = Field(default=0.25, gt=0)
    drift: Share = 0.15
    ignore: tuple[Text, ...] = ()
