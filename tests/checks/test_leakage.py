import numpy as np
import pandas as pd
import pytest
from samples import fit_features

from leastcost.checks.leakage import leakage_warnings

N = 3000
random = np.random.default_rng(0)
Y = (random.random(N) < 0.02).astype(int)


def warnings_for(name, values, y=Y):
    frame = pd.DataFrame({name: values})
    features = fit_features(frame)
    return leakage_warnings(features, features.transform(frame), y)


@pytest.mark.parametrize(
    "values",
    [Y, np.where(Y, "closed", "open"), np.where(Y, random.random(N), np.nan), Y * (5 + random.random(N))],
)
def test_a_column_that_gives_the_label_away_is_named(values):
    (warning,) = warnings_for("refund", values)
    assert "'refund' gives the label away" in warning


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("row", random.permutation(N)),
        ("serial", 2**60 + 1000 * np.arange(N)),
        ("customerId", random.integers(0, 10**9, N)),
    ],
)
def test_a_column_that_looks_like_an_id_is_named(name, values):
    (warning,) = warnings_for(name, values)
    assert f"{name!r} looks like an id" in warning


@pytest.mark.parametrize(
    "values",
    [random.normal(2 * Y), random.integers(0, 10**7, N), random.random(N) < 0.001, random.integers(0, 9, N)],
)
def test_honest_features_pass(values):
    assert warnings_for("paid", values) == []


def test_a_few_rows_prove_nothing():
    assert warnings_for("x", [0, 0, 1, 1], np.array([0, 0, 1, 1])) == []
