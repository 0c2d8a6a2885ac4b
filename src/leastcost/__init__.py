"""Cost-sensitive classification. These names, and the flows in `leastcost.flows`, are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leastcost.errors import ConfigError, DataError, LeastcostError, LeastcostWarning, StoreError

if TYPE_CHECKING:
    from leastcost.costs.table import Costs
    from leastcost.estimators.auto import AutoCostClassifier
    from leastcost.estimators.metacost import MetaCostClassifier
    from leastcost.estimators.metrics import make_savings_scorer, savings_score
    from leastcost.estimators.minimum_cost import MinimumCostClassifier
    from leastcost.estimators.weighted import WeightedClassifier
    from leastcost.learners.weights import balanced_weights
    from leastcost.scoring.decider import load_model

__all__ = [
    "AutoCostClassifier",
    "ConfigError",
    "Costs",
    "DataError",
    "LeastcostError",
    "LeastcostWarning",
    "MetaCostClassifier",
    "MinimumCostClassifier",
    "StoreError",
    "WeightedClassifier",
    "balanced_weights",
    "load_model",
    "make_savings_scorer",
    "savings_score",
]

# Loaded on first use, so that the command line does not wait for scikit-learn.
_HOMES = {
    "AutoCostClassifier": "estimators.auto",
    "Costs": "costs.table",
    "MetaCostClassifier": "estimators.metacost",
    "MinimumCostClassifier": "estimators.minimum_cost",
    "WeightedClassifier": "estimators.weighted",
    "balanced_weights": "learners.weights",
    "load_model": "scoring.decider",
    "make_savings_scorer": "estimators.metrics",
    "savings_score": "estimators.metrics",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("leastcost")
    if name not in _HOMES:
        raise AttributeError(f"module 'leastcost' has no attribute {name!r}")
    return getattr(import_module(f"leastcost.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
