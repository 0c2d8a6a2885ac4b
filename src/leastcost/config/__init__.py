"""The config file: its keys, and how it is read and checked."""

from leastcost.config.loading import load_config
from leastcost.config.schema import Config, Promote
from leastcost.config.training import LearnerClass, LearnerName, Strategy, WeightColumn

__all__ = ["Config", "LearnerClass", "LearnerName", "Promote", "Strategy", "WeightColumn", "load_config"]
