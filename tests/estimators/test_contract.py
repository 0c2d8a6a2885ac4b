"""What all four estimators promise."""

import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from leastcost import ConfigError, Costs, DataError

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=400), "amount": rng.choice([1.0, 20.0], 400)})
y = (rng.random(400) < expit(3 * X["x"].to_numpy() - 1)).astype(int)
EXTREMES = pd.DataFrame({"x": [-4.0, 4.0], "amount": 1.0})


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks_pass(make):
    results = check_estimator(make(None), on_fail=None, on_skip=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in results) > 40


def test_a_square_array_has_predictions_as_rows(make):
    wary, lax = (make(costs).fit(X, y).predict(X) for costs in ([[0, 10], [1, 0]], [[0, 1], [10, 0]]))
    assert wary[y == 1].mean() > 0.9
    assert lax[y == 0].mean() < 0.03


LABELS = {
    "signed": np.array([-1, 1]),
    "sorted differently as text": np.array([2, 10]),
    "beyond 2^53": np.array([2**53, 2**53 + 1]),
    "boolean": np.array([False, True]),
    "whole floats": np.array([0.0, 1.0]),
    "text": np.array(["good", "bad"]),
    "nullable integers": pd.array([2, 7], "Int64"),
    "nullable booleans": pd.array([False, True], "boolean"),
    "categories": pd.Categorical(["good", "bad"], ["good", "unused", "bad"]),
    "arrow text": pd.array(["no", "yes"], "string[pyarrow]"),
    "decimals": np.array([Decimal("0.0"), Decimal("1.0")]),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_predictions_are_labels_of_the_users_own_type(make, labels):
    first, second = labels.tolist()
    costs = {second: {first: 1, second: 0}, first: {first: 0, second: 5}}
    expected = make([[0, 5], [1, 0]]).fit(X, y).predict(X)
    for given in (labels[y], pd.Series(labels[y])):
        named = make(costs).fit(X, given).predict(X).tolist()
        assert set(named) == {first, second}
        assert {type(label) for label in named} == {int if isinstance(first, Decimal) else type(first)}
        assert np.mean([label == second for label in named] == expected) > 0.99


@pytest.mark.parametrize("spellings", [["1", "1.0"], [1, "1"], [1, 1.0]])
def test_a_label_typed_in_two_ways_is_one_class(make, spellings):
    zero = "0" if isinstance(spellings[0], str) else 0
    labels = pd.Series([spellings[row % 2] if label else zero for row, label in enumerate(y)], dtype=object)
    model = make(None).fit(X, labels)
    assert len(model.classes_) == 2
    assert [float(label) for label in model.predict(EXTREMES)] == [0, 1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b", None, "b"], "100 of 400 labels are null"),
        ([0, 1, np.nan, 1], "100 of 400 labels are null"),
        (pd.array([0, 1, None, 1], "Int64"), "100 of 400 labels are null"),
        (["a", "b", np.nan, "b"], "100 of 400 labels are null"),
        (["yes", "no", "Yes ", "no"], "only in case or spaces"),
        (["a"] * 4, "at least two classes"),
    ],
)
def test_bad_labels_are_refused(make, labels, message):
    with pytest.raises(DataError, match=message):
        make(None).fit(X, labels * 100 if isinstance(labels, list) else labels.repeat(100))


def test_costs_must_cover_the_labels(make):
    with pytest.raises(ConfigError, match="lack the class '0', '1'"):
        make({"a": {"no": 0, "yes": 1}, "b": {"no": 1, "yes": 0}}).fit(X, y)


def test_actions_have_their_own_names_and_formulas_read_the_frame(make):
    costs = Costs({"pass": {0: 0, 1: "share * amount"}, "block": {0: 1, 1: 0}}, {"share": 0.5})
    model = make(costs).fit(X, y)
    middling = pd.DataFrame({"x": 0.1, "amount": [1.0, 20.0]})
    assert model.predict(middling).tolist() == ["pass", "block"]
    with pytest.raises(DataError, match="'amount'"):
        make(costs).fit(X.to_numpy(), y)


def test_a_clone_or_a_pickle_decides_the_same_and_the_inputs_are_left_alone(make):
    model, frame, labels = make(Costs({0: {0: 0, 1: "amount"}, 1: {0: 1, 1: 0}})), X.copy(), y.copy()
    decided = model.fit(frame, labels).predict(X)
    assert np.array_equal(clone(model).fit(X, y).predict(X), decided)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), decided)
    assert frame.equals(X)
    assert np.array_equal(labels, y)


def test_the_score_is_one_less_the_mean_cost_and_so_accuracy_without_costs(make):
    model = make({"pass": {0: 0, 1: "amount"}, "block": {0: 1, 1: 0}}).fit(X, y)
    paid = np.where(model.predict(X) == "pass", X["amount"] * y, 1 - y)
    assert model.score(X, y) == pytest.approx(1 - paid.mean())
    assert model.score(X, y, sample_weight=y) == pytest.approx(1 - paid[y == 1].mean())
    blind = make(None).fit(X, y)
    assert blind.score(X, y) == pytest.approx(np.mean(blind.predict(X) == y))


def test_a_search_over_a_pipeline_picks_the_cheaper_setting(make):
    pipeline = make_pipeline(StandardScaler(), make(None))
    grid = {f"{pipeline.steps[-1][0]}__costs": [Costs([[0, 50], [50, 0]]), Costs([[0, 5], [1, 0]])]}
    assert GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y).best_index_ == 1


def test_the_public_names_load_neither_prefect_nor_great_expectations():
    script = (
        "from leastcost import *; import sys; print({'prefect', 'great_expectations'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
