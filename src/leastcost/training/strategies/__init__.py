"""The ways in which costs enter training. Each prepares the rows, and `training.fit` then fits them."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from leastcost.training.dataset import Dataset
from leastcost.training.fit import Prepared
from leastcost.training.plan import Plan


@dataclass(frozen=True)
class Strategy:
    """`task` names the flow's task for `prepare`. A strategy that `relabels` has no probabilities.

    If it `tunes` on the labels, the folds of its own fit would flatter it, so it is tried on others.
    """

    prepare: Callable[[Dataset, Plan], Prepared]
    task: str = "prepare rows"
    relabels: bool = False
    tunes: Callable[[Plan], bool] = lambda plan: False


def strategy(name: str) -> Strategy:
    """The `STRATEGY` in this folder's file of that name. The names are registered in `config.STRATEGIES`."""
    return import_module(f"{__name__}.{name}").STRATEGY
