"""The plain strategy: the learner sees the rows as they are, and the costs enter only the decision."""

from leastcost.training.fit import Prepared
from leastcost.training.strategies import Strategy

STRATEGY = Strategy(lambda data, plan: Prepared(), task="")
