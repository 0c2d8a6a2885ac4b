import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leastcost.checks.report import CheckReport
from leastcost.io.source import Source
from leastcost.runs.sample import load_rows, rows_that_fit
from leastcost.thinning import class_inclusion

ROWS = 150_000
COUNTS = {"0": 149_700, "1": 300}
TABLE = pa.table(
    {
        "x": np.arange(ROWS),
        "text": pa.array(np.arange(ROWS)).cast(pa.string()),
        "y": (np.arange(ROWS) % 500 == 0).astype(int),
    }
)


def source_of(folder, table, files=1, **options):
    folder.mkdir(exist_ok=True)
    step = len(table) // files
    for i in range(files):
        pq.write_table(table.slice(i * step, step), folder / f"{i}.parquet", **options)
    return Source.open(folder)


def load(source, columns, counts, budget, seed=0):
    checks = CheckReport(results=[], rows=sum(counts.values()), counts=counts, columns={})
    return load_rows(source, columns, "y", checks, rows_that_fit(source, columns, budget), seed)


@pytest.mark.parametrize("labels", [[1.0, None, 0.0, 7.0, np.nan, 1.0], ["1", None, "0", "7", None, "1.0"]])
def test_rows_that_fit_are_all_kept_but_for_null_and_unknown_labels(tmp_path, labels):
    source = source_of(tmp_path, pa.table({"x": range(6), "unused": range(6), "y": labels}))
    frame, positions = load(source, ["x", "y"], {"1": 2, "0": 1}, 4 * 10**9)
    assert list(frame) == ["x", "y"]
    assert frame["x"].tolist() == positions.tolist() == [0, 2, 5]


def test_over_budget_the_rare_class_stays_whole(tmp_path):
    source = source_of(tmp_path, TABLE)
    frame, positions = load(source, TABLE.column_names, COUNTS, 10**7)
    assert frame["y"].sum() == 300
    assert len(frame) == pytest.approx(rows_that_fit(source, TABLE.column_names, 10**7), rel=0.05)
    assert frame["x"].tolist() == positions.tolist()
    assert positions.mean() == pytest.approx(ROWS / 2, rel=0.05)


def test_the_sample_depends_on_the_seed_and_not_on_the_files(tmp_path):
    one = source_of(tmp_path / "one", TABLE)
    many = source_of(tmp_path / "many", TABLE, files=30, use_dictionary=False, row_group_size=999)
    first, second, third = (
        load(source, TABLE.column_names, COUNTS, 10**7, seed)[1].tolist()
        for source, seed in [(one, 0), (many, 0), (one, 1)]
    )
    assert first == second != third


def test_the_budget_covers_the_libraries_the_frame_and_the_matrix(tmp_path):
    source = source_of(tmp_path, TABLE)
    assert rows_that_fit(source, ["x", "y"], 4 * 10**9) == 3 * 10**9 // (2 * 8 + 2 * 32 + 2 * 100 + 400)
    assert rows_that_fit(source, ["x", "y"], 1) == 1000


def test_costs_that_differ_by_row_count_against_the_budget(tmp_path):
    rows = rows_that_fit(source_of(tmp_path, TABLE), ["x", "y"], 4 * 10**9, classes=10, costs_per_row=200)
    assert rows == 3 * 10**9 // (2 * 8 + 2 * 32 + 10 * 100 + 400 + 200 * 48)


@pytest.mark.parametrize(
    ("counts", "rows", "expected"),
    [
        ([8000, 100, 2000], 2100, [0.125, 1, 0.5]),
        ([900, 100], 1000, [1, 1]),
        ([500, 0, 500], 10, [0.1, 1, 0.1]),
    ],
)
def test_the_largest_classes_are_cut_to_one_size(counts, rows, expected):
    assert class_inclusion(np.array(counts), rows).tolist() == expected
