import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lender import Lender

from leastcost.query.lookup import look_up


def test_a_lookup_gives_what_pandas_does_in_the_pieces_that_were_asked(tmp_path):
    random = np.random.default_rng(0)
    keys, theirs = (random.integers(0, 400, 1000).astype(np.uint64) for _ in range(2))
    values = random.choice([1.0, 2.0, np.nan], 1000, p=[0.8, 0.1, 0.1])
    table = [[theirs[:300], values[:300]], [theirs[300:], values[300:]]]
    found = list(look_up(Lender(tmp_path).configure(), np.split(keys, [0, 10, 700]), table))

    by_key = pd.Series(values).groupby(theirs).agg(["count", "nunique", "min"]).drop(0).reindex(keys)
    assert [len(each.rows) for each in found] == [0, 10, 690, 300]
    assert np.concatenate([each.rows for each in found]).tolist() == by_key["count"].fillna(0).tolist()
    agreed = by_key["min"].where(by_key["nunique"] == 1).to_numpy()
    assert np.concatenate([each.values[:, 0] for each in found]) == pytest.approx(agreed, nan_ok=True)
    assert not list((tmp_path / "store/loans/work").iterdir())


def test_duckdb_is_not_imported_until_there_is_a_join():
    program = "import sys, leastcost.scoring.batch; sys.exit('duckdb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
