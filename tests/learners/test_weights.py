import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.utils.class_weight import compute_sample_weight

from leastcost import ConfigError, DataError, balanced_weights
from leastcost.learners import weights
from leastcost.learners.weights import search_weights


def test_balanced_weights_match_the_hand_values():
    assert balanced_weights([1, 1, 2, 2, 2, 2, 2]) == pytest.approx([1.75] * 2 + [0.7] * 5)


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical])
def test_balanced_weights_average_one_for_any_number_of_classes(form):
    y = list("aabbbbbcccd")
    assert balanced_weights(form(y)) == pytest.approx(compute_sample_weight("balanced", y))
    assert balanced_weights(form(y)).mean() == pytest.approx(1)


def test_a_label_typed_in_two_ways_is_one_class():
    assert balanced_weights([1, "1", 1.0, 2]) == pytest.approx([2 / 3] * 3 + [2])


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array])
def test_each_set_of_labels_is_a_class_even_past_53_labels(form):
    y = np.ones((4, 80), dtype=int)
    y[0, 0] = y[1, 79] = 0
    assert balanced_weights(form(y)) == pytest.approx([4 / 3, 4 / 3, 2 / 3, 2 / 3])


@pytest.mark.parametrize(("y", "message"), [([1, None, 2], "null"), ([], "no labels")])
def test_missing_labels_are_refused(y, message):
    with pytest.raises(DataError, match=message):
        balanced_weights(y)


def test_inverse_counts_average_one_over_the_classes():
    assert weights.inverse_counts(np.array([2, 5])) == pytest.approx([1.4286, 0.5714], abs=1e-4)


def test_a_class_weighs_what_is_at_stake_above_its_cheapest_action():
    costs, y = np.array([[[-1, 10], [1, 0], [0, 2]], [[0, 50], [4, 0], [2, 2]]]), np.array([0, 1])
    assert weights.from_costs(costs).tolist() == [[3, 12], [6, 52]]
    rows = weights.of_rows(weights.of_mean_one(weights.from_costs(costs), y), y)
    assert rows == pytest.approx([6 / 55, 104 / 55])


def test_equal_costs_give_no_weights():
    with pytest.raises(ConfigError, match="Every action costs the same"):
        weights.of_mean_one(weights.from_costs(np.ones((1, 2, 2))), np.array([0, 1]))


def test_given_weights_find_their_class_however_it_is_typed():
    assert weights.given_by_class({7.0: 3, "2": 1}, ["2", "7"]).tolist() == [1, 3]
    with pytest.raises(ConfigError, match=r"no entry for class 'yes'.*Did you mean 'yes'"):
        weights.given_by_class({"no": 1, "Yes": 3}, ["no", "yes"])


@pytest.mark.parametrize(
    "column", [[1, None], [1, -1], [1, np.inf], [1, "heavy"], [0, 0], pd.to_datetime(["2026-01-01"] * 2)]
)
def test_null_negative_and_other_unusable_weights_are_refused(column):
    with pytest.raises(DataError, match="The column has"):
        weights.checked(column, "The column")


@pytest.mark.parametrize("best", [1, 4, 16, 128])
def test_the_search_finds_the_ratio_of_least_cost(best):
    y = np.array([0, 0, 0, 1])
    found = search_weights(np.array([[1, 16]]), y, lambda w: abs(np.log(w[0, 1] / w[0, 0] / best)))
    assert found[0, 1] / found[0, 0] == pytest.approx(best)
    assert found[0, y].mean() == pytest.approx(1)
