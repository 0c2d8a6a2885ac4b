"""The flows. Each can be called alone, inside another flow, or as a deployment."""

# First, because it sets the libraries' defaults.
import leastcost.tasks  # noqa: F401
from leastcost.flows.backtest import backtest
from leastcost.flows.explain import explain
from leastcost.flows.models import models
from leastcost.flows.monitor import monitor
from leastcost.flows.relabel import relabel
from leastcost.flows.score import score
from leastcost.flows.train import train

__all__ = ["backtest", "explain", "models", "monitor", "relabel", "score", "train"]
