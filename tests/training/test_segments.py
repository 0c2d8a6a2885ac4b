import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import dataset

from leastcost.training.evaluation.outcome import Decisions
from leastcost.training.evaluation.segments import by_segment


def table(names, y, actions):
    data, p = dataset(pd.DataFrame({"x": np.arange(len(y))}), y), np.tile([0.8, 0.2], (len(y), 1))
    return by_segment(data, Decisions(np.array(actions), p), pa.table({"s": names}), "1")[0]


def test_each_figure_is_what_counting_gives_and_small_segments_are_pooled():
    names = ["a"] * 200 + [None] * 100 + ["b", "c"]
    y = [1] * 20 + [0] * 180 + [1] * 20 + [0] * 82
    actions = [0] * 5 + [1] * 40 + [0] * 155 + [1] * 40 + [0] * 62
    a, null, other = table(names, y, actions).segments
    assert [(each.name, each.rows) for each in (a, null, other)] == [
        ("a", 200),
        ("(null)", 100),
        ("(other)", 2),
    ]
    assert (a.actions["1"].low, a.actions["1"].high) == pytest.approx((0.1505, 0.2609), abs=1e-4)
    assert null.ratios["1"].value == pytest.approx(2)
    assert (a.errors["1"].value, a.errors["0"].value) == pytest.approx((5 / 20, 25 / 180))
    assert (a.predicted["1"], a.observed["1"].value) == pytest.approx((0.2, 0.1))
    assert a.savings.value == pytest.approx(1 - (5 * 10 + 25) / 180)


def test_the_interval_of_a_ratio_holds_the_truth_95_times_in_100():
    random, names, held = np.random.default_rng(0), ["a"] * 300 + ["b"] * 100, 0
    for _ in range(200):
        actions = random.random(400) < np.repeat([0.4, 0.2], [300, 100])
        found = table(names, np.arange(400) % 2, actions.astype(int)).segments[1].ratios["1"]
        held += found.low <= 0.5 <= found.high
    assert 182 <= held <= 198


def test_a_class_that_a_segment_lacks_has_no_error_rate():
    assert list(table(["a"] * 60 + ["b"] * 50, [0] * 60 + [1] * 50, [0] * 110).segments[0].errors) == ["0"]
