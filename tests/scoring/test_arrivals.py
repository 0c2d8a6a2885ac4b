import os

import pytest
from lender import loans

from leastcost.data.location import Location
from leastcost.errors import DataError
from leastcost.scoring.arrivals import GROUP_BATCHES, Arrival, Arrivals, raise_faults


def run(lender, input="in", overwrite=False, root=None):
    """Decides what has arrived, and returns the rows of each new batch by its output's path."""
    root = Location.of(root or lender.folder)
    arrivals, scorer = Arrivals.find(root / input, root / "out", overwrite), lender.scorer()
    outcomes = [arrival.score(scorer) for arrival in arrivals.pending]
    raise_faults([*outcomes, *arrivals.faults])
    return {batch.output.partition("/out/")[2]: batch.rows for batch in outcomes}


def test_each_file_is_decided_once_even_after_a_promotion(lender):
    lender.write("in/monday.parquet", loans(5, first_id=0))
    assert run(lender) == {"monday.parquet": 5}
    lender.train()
    lender.write("in/tuesday.parquet", loans(3, first_id=5))
    assert [run(lender), run(lender)] == [{"tuesday.parquet": 3}, {}]
    assert lender.read()["loan_id"].tolist() == list(range(8))
    assert lender.read()["model_version"].tolist() == ["v1"] * 5 + ["v2"] * 3


def test_a_partition_is_one_batch_and_its_late_files_are_another(lender):
    east = loans(4).drop(columns="region")
    lender.write("in/day=01/region=east/b.parquet", east)
    lender.write("in/day=01/region=east/c.parquet", east)
    lender.write("in/day=01/loose.parquet", loans(2))
    assert run(lender) == {"day=01/loose.parquet": 2, "day=01/region=east/b.parquet": 8}
    lender.write("in/day=01/region=east/a.parquet", east)
    assert [run(lender), run(lender)] == [{"day=01/region=east/a.parquet": 4}, {}]
    assert len(lender.read("out/day=01/region=east")) == 12


def test_a_changed_file_fails_the_run_until_it_is_overwritten_and_a_touched_one_does_not(lender):
    path = lender.write("in/day=1/a.parquet", loans(5))
    lender.write("in/day=1/b.parquet", loans(2))
    lender.write("in/day=2/a.parquet", loans(2))
    run(lender)
    os.utime(path, (1, 1))
    assert run(lender) == {}
    lender.write("in/day=1/a.parquet", loans(6))
    with pytest.raises(DataError, match=r"day=1/a\.parquet changed after it was decided"):
        run(lender)
    assert [run(lender, overwrite=True), run(lender)] == [{"day=1/a.parquet": 8}, {}]


def test_a_change_that_keeps_the_size_is_noticed(lender):
    plain = {"compression": None, "use_dictionary": False}
    size = lender.write("in/a.parquet", loans(5), **plain).stat().st_size
    run(lender)
    assert lender.write("in/a.parquet", loans(5).iloc[[0, 2, 1, 3, 4]], **plain).stat().st_size == size
    with pytest.raises(DataError, match="changed after"):
        run(lender)


def test_a_bad_file_fails_the_run_but_not_the_other_files(lender):
    path = lender.write("in/a.parquet", loans(5))
    path.write_bytes(path.read_bytes()[:100])
    lender.write("in/b.parquet", loans(3))
    with pytest.raises(DataError, match=r"(?s)1 of 2 new batches.*a\.parquet is cut short"):
        run(lender)
    assert len(lender.read()) == 3
    lender.write("in/a.parquet", loans(5))
    assert run(lender) == {"a.parquet": 5}


def test_a_glob_picks_the_files(lender):
    lender.write("in/day=1/a.parquet", loans(5))
    (lender.folder / "in/day=1/notes.csv").write_text("a,b")
    assert run(lender, "in/*/*.parquet") == {"day=1/a.parquet": 5}


def test_an_empty_folder_is_no_fault_but_a_missing_one_is(lender):
    with pytest.raises(DataError, match="does not exist"):
        run(lender)
    (lender.folder / "in").mkdir()
    assert run(lender) == {}


def test_arrivals_on_s3_are_decided_once(lender, s3):
    for name in ("a.parquet", "day=1/b.parquet"):
        (Location.of(s3) / "in" / name).write_bytes(loans(3).to_parquet())
    assert [run(lender, root=s3), run(lender, root=s3)] == [{"a.parquet": 3, "day=1/b.parquet": 3}, {}]


def test_thousands_of_small_files_make_few_groups(tmp_path):
    place = Location.of(tmp_path)
    arrivals = Arrivals([Arrival(place, place, (), size) for size in [10**9, *[1000] * 5000]])
    assert [len(group) for group in arrivals.small_groups] == [GROUP_BATCHES] * (5000 // GROUP_BATCHES)
    assert [arrival.size for arrival in arrivals.large] == [10**9]
