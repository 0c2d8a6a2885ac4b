import hashlib
import json
import os
import shutil

import pandas as pd
import pytest
from lender import loans

from leastcost.errors import ConfigError, DataError, StoreError
from leastcost.io.location import Location
from leastcost.io.parquet import DataFile
from leastcost.scoring.scheduled.arrivals import GROUP_BATCHES, Arrival, Arrivals, raise_faults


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


def move(lender, old, new):
    os.renames(lender.folder / "in" / old, lender.folder / "in" / new)


def ids(lender):
    return sorted(lender.read()["loan_id"])


def find(lender, overwrite=False):
    return Arrivals.find(Location.of(lender / "in"), Location.of(lender / "out"), overwrite)


@pytest.fixture
def hashed(monkeypatch):
    """The names of the files that are read whole."""
    names, blocks = [], DataFile.blocks
    monkeypatch.setattr(DataFile, "blocks", lambda file: names.append(file.location.name) or blocks(file))
    return names


@pytest.mark.parametrize("old", ["a.parquet", "day=1/a.parquet"])
@pytest.mark.parametrize("new", ["b.parquet", "day=1/b.parquet", "archive/2026/a.parquet"])
def test_a_renamed_or_moved_file_is_decided_once(lender, old, new):
    lender.write(f"in/{old}", loans(3, first_id=0))
    run(lender)
    record = (lender.folder / "out" / old / "_leastcost.json").read_bytes()
    move(lender, old, new)
    assert [run(lender), run(lender, overwrite=True), find(lender).decided] == [{}, {}, 1]
    assert (lender.folder / "out" / old / "_leastcost.json").read_bytes() == record


def test_a_new_file_may_take_the_name_of_one_that_was_renamed(lender):
    lender.write("in/today.parquet", loans(3, first_id=0))
    run(lender)
    move(lender, "today.parquet", "monday.parquet")
    lender.write("in/today.parquet", loans(2, first_id=3))
    assert [run(lender), run(lender), ids(lender)] == [{"today.parquet~2": 2}, {}, [0, 1, 2, 3, 4]]


def test_a_folder_may_take_the_name_of_a_decided_file(lender):
    lender.write("in/monday", loans(3, first_id=0))
    run(lender)
    (lender.folder / "in/monday").unlink()
    lender.write("in/monday/a.parquet", loans(2, first_id=3))
    assert [run(lender), run(lender)] == [{"monday~2/a.parquet": 2}, {}]


def test_a_change_to_a_file_that_was_moved_is_noticed_and_its_batch_stays_together(lender):
    lender.write("in/day=1/a.parquet", loans(2, first_id=0))
    lender.write("in/day=1/b.parquet", loans(2, first_id=10))
    run(lender)
    move(lender, "day=1/b.parquet", "day=2/a.parquet")
    run(lender)
    lender.write("in/day=2/a.parquet", loans(3, first_id=10))
    with pytest.raises(DataError, match=r"day=2/a\.parquet changed after it was decided in .*day=1/a"):
        run(lender)
    assert [run(lender, overwrite=True), run(lender)] == [{"day=1/a.parquet": 5}, {}]
    assert ids(lender) == [0, 1, 10, 11, 12]


def test_a_copy_beside_its_original_is_decided_with_a_warning(lender):
    original = lender.write("in/b.parquet", loans(3))
    run(lender)
    shutil.copy(original, original.with_name("a.parquet"))
    (warning,) = find(lender).warnings
    assert "in/a.parquet is a copy" in warning and "out/b.parquet" in warning
    assert [run(lender), run(lender)] == [{"a.parquet": 3}, {}]


@pytest.mark.parametrize(("name", "first"), [("a", 0), ("b", 10), ("c", 20)])
def test_overwriting_one_batch_of_a_partition_leaves_each_row_one_decision(lender, name, first):
    lender.write("in/day=1/b.parquet", loans(1, first_id=10))
    lender.write("in/day=1/c.parquet", loans(1, first_id=20))
    run(lender)
    lender.write("in/day=1/a.parquet", loans(1, first_id=0))
    run(lender)
    lender.write(f"in/day=1/{name}.parquet", loans(2, first_id=first))
    assert [len(run(lender, overwrite=True)), run(lender)] == [1, {}]
    assert ids(lender) == sorted([0, 10, 20, first + 1])


def test_overwriting_keeps_the_decisions_of_a_file_that_has_left_and_takes_it_back(lender):
    gone = lender.write("in/day=1/a.parquet", loans(1, first_id=0))
    lender.write("in/day=1/b.parquet", loans(1, first_id=10))
    run(lender)
    before = lender.read("out/day=1/a.parquet")
    gone.unlink()
    lender.write("in/day=1/b.parquet", loans(2, first_id=10))
    kept = find(lender, overwrite=True).warnings[0].rpartition("kept in ")[2].removesuffix(".")
    assert [run(lender, overwrite=True), ids(lender)] == [{"day=1/a.parquet": 2}, [10, 11]]
    pd.testing.assert_frame_equal(pd.read_parquet(kept), before)
    lender.write("in/day=1/a.parquet", loans(1, first_id=0))
    assert [run(lender), ids(lender)] == [{"day=1/a.parquet~2": 1}, [0, 10, 11]]


def test_an_output_made_by_hand_in_an_arrivals_place_gives_way_to_overwrite(lender):
    lender.score(lender.write("in/a.parquet", loans(3)), "out/a.parquet")
    lender.train()
    with pytest.raises(ConfigError, match="set `overwrite`"):
        run(lender)
    assert [run(lender, overwrite=True), run(lender)] == [{"a.parquet": 3}, {}]


def test_a_touched_or_renamed_file_is_hashed_once(lender, hashed):
    touched = lender.write("in/a.parquet", loans(3))
    lender.write("in/b.parquet", loans(4))
    run(lender)
    hashed.clear()
    os.utime(touched, (1, 1))
    move(lender, "b.parquet", "c.parquet")
    assert [run(lender), run(lender), run(lender)] == [{}, {}, {}]
    assert hashed == ["a.parquet", "c.parquet"]


def test_the_outputs_and_not_the_ledger_say_what_is_decided(lender):
    lender.write("in/a.parquet", loans(3))
    lender.write("in/b.parquet", loans(4))
    run(lender)
    move(lender, "a.parquet", "c.parquet")
    run(lender)
    shutil.rmtree(lender.folder / "out/b.parquet")
    assert run(lender) == {"b.parquet": 4}
    (lender.folder / "out/.arrivals.json").write_text("{")
    with pytest.raises(StoreError, match=r"\.arrivals\.json is damaged.*Delete it"):
        run(lender)
    (lender.folder / "out/.arrivals.json").unlink()
    assert run(lender) == {}


def test_a_damaged_output_holds_up_only_its_own_partition(lender):
    lender.write("in/day=1/a.parquet", loans(3))
    run(lender)
    (lender.folder / "out/day=1/a.parquet/part-000000.parquet").unlink()
    lender.write("in/day=2/a.parquet", loans(4))
    with pytest.raises(StoreError, match=r"(?s)1 of 2.*removed or changed\. Delete that output"):
        run(lender)
    assert len(lender.read()) == 4


def test_the_decisions_of_another_run_inside_the_output_do_not_count(lender):
    lender.write("in/a.parquet", loans(3))
    (trial,) = Arrivals.find(Location.of(lender / "in"), Location.of(lender / "out/trial")).pending
    assert trial.score(lender.scorer()).rows == 3
    assert run(lender) == {"a.parquet": 3}


def test_what_the_first_release_decided_is_known_also_under_another_name(lender):
    content = lender.write("in/day=1/b.parquet", loans(3)).read_bytes()
    fingerprint = hashlib.sha256(f"[[], {len(content)}, 0, 3]".encode() + content).hexdigest()
    lender.score(lender / "in/day=1", "out/day=1/a.parquet")
    file = lender.folder / "out/day=1/a.parquet/_leastcost.json"
    record = json.loads(file.read_text()) | {"format": 1}
    record["details"]["arrived"] = {
        "a.parquet": {"size": len(content), "mtime": 1, "fingerprint": fingerprint}
    }
    file.write_text(json.dumps(record))
    assert find(lender) == Arrivals(decided=1)


def test_a_file_that_is_renamed_after_a_killed_commit_on_s3_is_decided_once(lender, s3, monkeypatch):
    root, write = Location.of(s3), Location.write_bytes

    def die_before_success(location, content):
        if location.name == "_SUCCESS":
            raise KeyboardInterrupt
        write(location, content)

    (root / "in/a.parquet").write_bytes(loans(3, first_id=0).to_parquet())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Location, "write_bytes", die_before_success)
        run(lender, root=s3)
    root.fs.move((root / "in/a.parquet").path, (root / "in/b.parquet").path)
    assert run(lender, root=s3) == {"b.parquet": 3}
    root.fs.move((root / "in/b.parquet").path, (root / "in/day=1/c.parquet").path)
    assert run(lender, root=s3) == {}
    (root / "in/day=1/c.parquet").write_bytes(loans(4, first_id=0).to_parquet())
    assert [run(lender, overwrite=True, root=s3), run(lender, root=s3)] == [{"b.parquet": 4}, {}]
    assert pd.read_parquet((root / "out").path, filesystem=root.fs)["loan_id"].tolist() == [0, 1, 2, 3]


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


def test_thousands_of_small_files_make_few_groups_and_a_large_one_keeps_its_place(tmp_path):
    place = Location.of(tmp_path)
    groups = Arrivals([Arrival(place, place, (), size) for size in [1000, 10**9, *[1000] * 5000]]).groups
    assert [len(group) for group in groups] == [1, 1, *[GROUP_BATCHES] * (5000 // GROUP_BATCHES)]
    assert [group[0].is_large for group in groups[:3]] == [False, True, False]
