import numpy as np
import pandas as pd
import pytest

from leastcost.checks.duplicates import copies, near_copies

random = np.random.default_rng(0)
MEASURED = pd.DataFrame(random.normal(size=(500, 3)), columns=list("abc"))
COARSE = pd.DataFrame(random.integers(5, size=(500, 3)), columns=list("abc"))


@pytest.mark.parametrize("has_id", [True, False])
def test_a_file_that_is_there_twice_counts_once(has_id):
    assert copies(pd.concat([MEASURED] * 2), "abc", has_id).tolist() == [False] * 500 + [True] * 500


def test_rows_that_are_equal_by_chance_are_different_cases():
    assert not copies(COARSE, "abc", has_id=False).any() and near_copies(COARSE, "abc") is None


def test_some_repeated_rows_are_kept_together():
    frame = pd.concat([MEASURED, MEASURED[:100]])
    groups = near_copies(frame, "abc")
    assert not copies(frame, "abc", has_id=False).any()
    assert (groups[:100] == groups[500:]).all() and len(set(groups)) == 500
