import pickle

import numpy as np
import pandas as pd
import pytest
from samples import risky
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from leastcost import (
    AutoCostClassifier,
    DataError,
    LeastcostWarning,
    MinimumCostClassifier,
    make_savings_scorer,
    savings_score,
)

COSTS = {"approve": {False: 0, True: "amount"}, "decline": {False: 3, True: 0}, "review": {False: 2, True: 2}}
X, Y = risky(600)
X = X.assign(amount=np.linspace(5, 50, 600))


def test_savings_are_against_the_best_constant_action_under_each_rows_costs():
    rows, decided = pd.DataFrame({"amount": [10, 20, 1, 40]}), ["approve", "decline", "approve", "review"]
    assert savings_score([False, False, True, True], decided, COSTS, rows) == pytest.approx(1 - 6 / 6)
    assert savings_score([False, True, True, False], decided, COSTS, rows) == pytest.approx(1 - 3 / 6)
    assert savings_score(list("aabc"), list("aabb"), None) == pytest.approx(0.5)


def test_what_cannot_be_priced_is_said():
    with pytest.raises(DataError, match="hold 'accept'"):
        savings_score([True], ["accept"], COSTS, X[:1])
    with pytest.raises(DataError, match="amount"):
        savings_score([True], ["approve"], COSTS)
    with pytest.warns(LeastcostWarning, match="undefined"):
        assert np.isnan(savings_score([False], ["review"], COSTS, X[:1]))


def test_a_search_with_the_scorer_finds_the_model_that_saves_most():
    scorer = pickle.loads(pickle.dumps(make_savings_scorer(COSTS)))
    model = MinimumCostClassifier(LogisticRegression(), COSTS, calibrate=False)
    search = GridSearchCV(model, {"estimator__C": [1e-6, 1]}, scoring=scorer).fit(X, Y)
    assert search.best_params_ == {"estimator__C": 1} and search.best_score_ > 0.1


@pytest.mark.parametrize(
    "model",
    [
        MinimumCostClassifier(LogisticRegression(), COSTS),
        AutoCostClassifier(COSTS, learner="tree", candidates=["plain"]),
    ],
)
def test_predict_risk_is_the_expected_cost_of_each_action(model):
    p = model.fit(X, Y).predict_proba(X)[:, 1]
    assert model.predict_risk(X) == pytest.approx(np.column_stack([p * X["amount"], 3 * (1 - p), 2 + 0 * p]))
    assert (model.actions_[model.predict_risk(X).argmin(axis=1)] == model.predict(X)).all()
