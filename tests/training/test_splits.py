import numpy as np
import pandas as pd
import pytest
from samples import dataset

from leastcost import DataError
from leastcost.columns.times import as_times
from leastcost.training.splits import blocks, forward_folds, group_codes, split

Y = np.arange(400) % 10 == 0
GROUPS = np.random.default_rng(0).integers(80, size=400)
ROWS = pd.DataFrame({"row": np.arange(400)})


def sides(time=None, groups=None, frame=ROWS):
    return split(dataset(frame, Y, groups=groups, time=None if time is None else as_times(time)), frame, 0.25)


def held(time=None, groups=None):
    return np.isin(ROWS["row"], sides(time, groups).holdout.X[:, 0])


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
    found = sides(ROWS["row"], frame=frame)
    assert found.training.features.encoders["shop"].values == ("a", "b") and np.isnan(found.holdout.X).all()


def test_groups_that_nearly_all_have_a_recent_row_still_give_a_usable_split():
    found = sides(ROWS["row"] // 100, np.arange(400) % 98)
    assert 80 < len(found.holdout) < 120 and found.warnings == []
    assert not set(found.training.groups) & set(found.holdout.groups)


def test_a_holdout_far_from_what_was_asked_is_named():
    (warning,) = sides((ROWS["row"] >= 120) * 1).warnings
    assert "has 70% of the rows, where `holdout` asks for 25%" in warning


def test_forward_folds_give_no_newer_row_to_a_model_of_older_ones():
    time = np.random.default_rng(0).integers(50, size=400).astype(float)
    folds = forward_folds(dataset(ROWS, Y, time=time))
    assert len(folds) == 3 and np.sum([test for _, test in folds], axis=0).max() == 1
    assert all(time[train].max() < time[test].min() for train, test in folds)


def test_a_bootstrap_draws_stretches_of_time_that_keep_groups_whole():
    drawn = pd.Series(blocks(dataset(ROWS, Y, time=np.arange(400.0), groups=np.arange(400) // 7)))
    assert drawn.is_monotonic_increasing and drawn.nunique() == 16
    assert drawn.groupby(np.arange(400) // 7).nunique().max() == 1
    assert blocks(dataset(ROWS, Y, time=np.arange(400.0) // 200)) is None
