import pytest
from sklearn.linear_model import LogisticRegression

from leastcost import AutoCostClassifier, MetaCostClassifier, MinimumCostClassifier, WeightedClassifier

MAKERS = {
    "auto": lambda costs: AutoCostClassifier(costs, learner="logistic", candidates=["plain"], n_jobs=1),
    "metacost": lambda costs: MetaCostClassifier(LogisticRegression(), costs, 3, random_state=0),
    "minimum_cost": lambda costs: MinimumCostClassifier(LogisticRegression(), costs),
    "weighted": lambda costs: WeightedClassifier(LogisticRegression(), "costs", costs=costs),
}


@pytest.fixture(params=MAKERS)
def make(request):
    """Makes each of the four estimators from costs, with a cheap learner."""
    return MAKERS[request.param]
