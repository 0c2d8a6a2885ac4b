"""The config file: its keys, and how it is read and checked."""

from leastcost.config.loader import load_config
from leastcost.config.training import STRATEGIES, LearnerClass, ScoreColumns, WeightColumn
from leastcost.config.validation import Config

__all__ = ["STRATEGIES", "Config", "LearnerClass", "ScoreColumns", "WeightColumn", "load_config"]
