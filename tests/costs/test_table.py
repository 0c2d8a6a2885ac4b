import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from leastcost import ConfigError, Costs, DataError
from leastcost.costs.names import class_name, encode_labels, sort_classes
from leastcost.costs.table import CostTable

LOANS = {
    "review": {"no": 12, "yes": 12},
    "approve": {"no": 0, "yes": "loss_share * amount"},
    "decline": {"no": "0.04 * amount", "yes": 0},
}


def loans(loss_share=0.75):
    return Costs(LOANS, {"loss_share": loss_share}).resolve(["no", "yes"], [1, 1])


def test_formulas_give_each_row_its_own_costs():
    costs = loans().array(pd.DataFrame({"amount": [100, 1000]}))
    assert costs.tolist() == [[[0, 75], [4, 0], [12, 12]], [[0, 750], [40, 0], [12, 12]]]


@pytest.mark.parametrize(
    "amount",
    [
        pd.array([100, None], "Int32"),
        [Decimal("100.00"), None],
        pd.Categorical([100, None]),
        pd.array([Decimal(100), None], pd.ArrowDtype(pa.decimal128(9, 2))),
    ],
)
def test_a_cost_column_may_have_any_numeric_type_and_a_null_stays_unknown(amount):
    costs = loans().array(pd.DataFrame({"amount": amount}), strict=False)
    np.testing.assert_array_equal(costs[:, 0, 1], [75, np.nan])


@pytest.mark.parametrize(
    ("frame", "error", "message"),
    [
        (pd.DataFrame({"amount": [1, None, np.inf]}), DataError, "null or not finite in 2 of 3 rows"),
        (pd.DataFrame({"Amount": [1]}), DataError, "needs 'amount'.*Did you mean 'Amount'"),
        (pd.DataFrame({"amount": ["1,000"]}), DataError, "holds values such as '1,000'"),
        (pd.DataFrame([[1, 2]], columns=["amount"] * 2), DataError, "several columns"),
        (pd.DataFrame({"amount": [1], "loss_share": [1]}), ConfigError, "both a constant and a column"),
        (None, DataError, "pass a DataFrame"),
    ],
)
def test_rows_that_cannot_be_priced_are_refused(frame, error, message):
    with pytest.raises(error, match=message):
        loans().array(frame)


def test_balanced_costs_price_a_mistake_by_the_rarity_of_the_true_class():
    costs = Costs("balanced").resolve(["a", "b", "c"], [6, 3, 1]).array()[0]
    assert costs == pytest.approx((1 - np.eye(3)) * [10 / 18, 10 / 9, 10 / 3])


def test_without_costs_every_mistake_costs_one():
    assert Costs(None).resolve(["a", "b"], [9, 1]).array().tolist() == [[[0, 1], [1, 0]]]


def test_a_square_array_follows_the_classes_order_and_not_their_text():
    table = Costs([[0, 7], [3, 0]]).resolve(sort_classes(["10", "2"]), [1, 1])
    assert table.by_name() == {"2": {"2": 0, "10": 7}, "10": {"2": 3, "10": 0}}


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({"a": {"x": 0, "y": 1}, "b": {"x": 1}}, "'b' has no cost for the class 'y'"),
        ({"a": {"x": 0, "y": 1}, "b": {"x": 1, "Y": 0}}, "differs from 'y' only in case or spaces"),
        ({"a": {"x": 0, "y": np.inf}, "b": {"x": 1, "y": 0}}, "not a finite number"),
        ({"a": {"x": 0, "y": True}, "b": {"x": 1, "y": 0}}, "must be a number"),
        ({"a": {1: 0, "1.0": 1}, "b": {1: 1}}, "gives the class '1' twice"),
        ({"a": {"x": 0, "y": 1}}, "from 2 to 1,000 actions"),
        ({"a": [0, 1], "b": [1, 0]}, "must map each true class"),
        ([[0, 1], [1]], "square array"),
        ([[0, np.nan], [1, 0]], "finite"),
        ("balance", "Did you mean 'balanced'"),
        (pd.DataFrame(np.eye(2)), "to_dict"),
    ],
)
def test_a_bad_table_is_refused(costs, message):
    with pytest.raises(ConfigError, match=message):
        Costs(costs)


def test_a_table_must_cover_the_classes_of_the_data():
    with pytest.raises(ConfigError, match=r"lack the class 'Yes'.*only in case"):
        Costs(LOANS).resolve(["no", "Yes"], [1, 1])
    with pytest.raises(ConfigError, match="for 2 classes, but the labels have 3"):
        Costs([[0, 1], [1, 0]]).resolve("abc", [1, 1, 1])


def test_more_than_a_thousand_classes_are_taken_for_an_id():
    with pytest.raises(DataError, match=r"1,001 classes.*an id or an amount"):
        Costs("balanced").resolve([str(number) for number in range(1001)], np.ones(1001))


def test_a_table_survives_json_and_differs_once_a_constant_does():
    assert CostTable.load(json.loads(json.dumps(loans().dump()))) == loans() != loans(loss_share=0.5)


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        ([1, 1.0, "1", "1.0", np.int8(1), np.float32(1), Decimal("1.00"), b"1"], "1"),
        ([True, np.True_, "true"], "true"),
        ([0, -0.0, "-0.0"], "0"),
        (["01"], "01"),
        (["no"], "no"),
        ([2**53 + 1], "9007199254740993"),
    ],
)
def test_a_label_has_one_name_however_it_is_typed(spellings, name):
    assert {class_name(label) for label in spellings} == {name}


def test_a_label_whose_accents_are_encoded_differently_is_named():
    with pytest.raises(DataError, match="only in how its accents are encoded"):
        encode_labels(["refuse\u0301"], ["ok", "refus\u00e9"])


def test_true_and_one_stay_apart_in_mixed_labels():
    assert encode_labels([True, 1, "1"], ["1", "true"]).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("labels", "message"), [(["a", None], "1 of 2 labels are null"), (["a", "b "], "only in case or spaces")]
)
def test_null_and_unknown_labels_are_refused(labels, message):
    with pytest.raises(DataError, match=message):
        encode_labels(labels, ["a", "b"])
