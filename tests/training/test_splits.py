import numpy as np
import pandas as pd
import pytest
from samples import dataset

from leastcost import DataError
from leastcost.training.splits import group_codes, split

Y = np.arange(400) % 10 == 0
GROUPS = np.random.default_rng(0).integers(80, size=400)


def held(time=None, groups=None):
    frame = pd.DataFrame({"row": np.arange(400)})
    _, holdout, _ = split(dataset(frame, Y, groups=groups), frame, 0.25, time)
    return np.isin(frame["row"], holdout.X[:, 0])


def test_each_class_gives_its_share():
    assert (held()[Y].sum(), held()[~Y].sum()) == (10, 90)


@pytest.mark.parametrize("time", [None, pd.Series(np.arange(400))], ids=["at random", "by time"])
def test_a_group_stays_on_one_side(time):
    chosen = held(time, GROUPS)
    assert 80 < chosen.sum() < 120
    assert not set(GROUPS[chosen]) & set(GROUPS[~chosen])


@pytest.mark.parametrize(
    "spell", [lambda t: t, lambda t: t.astype(str), lambda t: t.dt.day_of_year.astype(str)]
)
def test_the_newest_rows_are_held_out_however_time_is_stored(spell):
    days = np.random.default_rng(0).permutation(400) // 2
    time = pd.Series(pd.Timestamp("2026-01-01") + pd.to_timedelta(days, unit="D"))
    np.testing.assert_array_equal(held(spell(time)), days >= 150)


@pytest.mark.parametrize(("value", "cause"), [("01/02/2026", "unclear"), (None, "null in 400 rows")])
def test_a_time_with_no_clear_order_is_refused(value, cause):
    with pytest.raises(DataError, match=cause):
        held(pd.Series([value] * 400, name="at"))


def test_rows_without_a_group_stand_alone():
    assert len(set(group_codes(pd.Series(["a", "a", None, None, "b", "c"])))) == 5


def test_features_are_learned_from_the_training_rows_alone():
    frame = pd.DataFrame({"shop": np.where(np.arange(400) < 300, ["a", "b"] * 200, "new")})
    training, holdout, _ = split(dataset(frame, Y), frame, 0.25, pd.Series(np.arange(400)))
    assert training.features.encoders["shop"].values == ("a", "b") and np.isnan(holdout.X).all()
