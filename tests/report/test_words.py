import math

import pytest

from leastcost.report.training import headline
from leastcost.report.words import money, percent
from leastcost.training.evaluation.records import Gain


@pytest.mark.parametrize(
    ("amount", "shown"),
    [
        (1234567.8, "1,234,568"),
        (-1234.2, "-1,234"),
        (12.5, "12.50"),
        (12, "12"),
        (99.999, "100"),
        (0.004321, "0.00432"),
        (-0.0, "0"),
        (2e18, "2e+18"),
        (None, "n/a"),
        (math.nan, "n/a"),
    ],
)
def test_money_has_no_currency_and_keeps_small_amounts(amount, shown):
    assert money(amount) == shown


@pytest.mark.parametrize(
    ("share", "shown"),
    [
        (0.623, "62.3%"),
        (0.5, "50%"),
        (1 / 101, "0.99%"),
        (-0.27, "-27%"),
        (0, "0%"),
        (1, "100%"),
        (None, "n/a"),
    ],
)
def test_a_share_is_shown_as_a_rounded_percentage(share, shown):
    assert percent(share) == shown


def test_a_share_is_not_rounded_to_none_or_all():
    assert [percent(0.00002), percent(0.999_999)] == ["0.002%", "99.99%"]


def test_the_headline_gives_both_savings_with_their_intervals(outcome):
    assert headline(outcome) == (
        'On 10,000 held-out rows, this model saves 7,405 against always choosing "fraud" '
        "(95% interval 6,500 to 8,200) "
        "and saves 3,515 against a cost-blind model (95% interval 2,400 to 4,600)."
    )


def test_the_headline_calls_a_loss_a_loss_and_turns_its_interval(outcome):
    changes = {
        "over_constant": Gain(money=-300, low=-500, high=100),
        "over_blind": Gain(money=0, low=0, high=0),
    }
    assert headline(outcome.model_copy(update=changes)) == (
        'On 10,000 held-out rows, this model costs 300 more than always choosing "fraud" '
        "(95% interval -100 to 500) and costs the same as a cost-blind model."
    )
