"""Each row has one decision in force, and the money is that of those."""

import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from lender import CONFIG, TIMED, days, loans, paid_by_hand
from tables import KINDS

from leastcost import ConfigError
from leastcost.config import load_config
from leastcost.runs.pruning import prune
from leastcost.scoring.explanation import explain
from leastcost.scoring.part import Part

FRAME = loans(300)


def assert_money(result, frame, decided):
    assert result.money.rows == len(decided)
    assert result.money.realised == pytest.approx(paid_by_hand(frame, decided))


def table_of(frame):
    return pa.table(frame).replace_schema_metadata()


def test_an_export_that_repeats_the_last_one_repeats_its_decisions_and_counts_once(lender):
    lender.write("in/monday.parquet", FRAME[:250])
    lender.score_new()
    lender.train(loans(600, seed=5))
    lender.write("in/tuesday.parquet", FRAME)
    (tuesday,) = lender.score_new()
    decided = lender.read("out/tuesday.parquet")
    pd.testing.assert_frame_equal(decided[:250], lender.read("out/monday.parquet"))
    assert tuesday.repeated == 250 and set(decided["model_version"][250:]) == {"v2"}
    assert_money(lender.account(FRAME), FRAME, decided)


def test_a_commit_that_fails_after_the_repeats_were_written_can_be_tried_again(lender, monkeypatch):
    lender.write("in/monday.parquet", FRAME[:250])
    lender.score_new()
    lender.train(loans(600, seed=5))
    lender.write("in/tuesday.parquet", FRAME)
    finish = Part.finish
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Part, "finish", lambda *arguments: finish(*arguments) and 1 / 0)
        lender.score_new()
    shutil.rmtree(lender / "out/monday.parquet")
    (lender.folder / "in/monday.parquet").unlink()
    assert lender.score_new()[0].repeated == 0
    assert set(lender.read()["model_version"]) == {"v2"}


def test_a_file_in_two_folders_counts_by_its_first_decisions_and_both_can_be_explained(lender):
    lender.score(file := lender.write("batch.parquet", FRAME), "out/b")
    lender.train(loans(600, seed=5))
    assert lender.score(file, "out/a").repeated == 300
    assert_money(lender.account(FRAME), FRAME, lender.read("out/b"))
    assert_money(lender.account(FRAME, "out/a"), FRAME, lender.read("out/a"))
    assert_money(lender.account(FRAME), FRAME, lender.read("out/b"))
    found = explain(load_config(lender.path), lender / "out/a", str(FRAME["loan_id"][0]))
    assert found.version == "v2" and "not in force" in " ".join(found.notes)


def test_a_row_that_a_batch_has_twice_counts_once(lender):
    lender.score(lender.write("batch.parquet", pd.concat([FRAME, FRAME[:120]])))
    assert_money(lender.account(FRAME), FRAME, lender.read()[:300])


@pytest.mark.parametrize("data", [CONFIG["data"], TIMED])
def test_a_customer_who_comes_again_with_another_time_or_other_values_is_a_new_row(lender, data):
    lender.configure(data=data)
    lender.score(lender.write("a.parquet", first := days(30, 1)), "out/a")
    again = days(60, 1, seed=2).assign(loan_id=first["loan_id"])
    assert lender.score(lender.write("b.parquet", again), "out/b").repeated == 0


def test_a_corrected_value_is_the_same_row_where_there_is_a_time(lender):
    lender.configure(data=TIMED)
    lender.score(lender.write("a.parquet", frame := days(30, 1)), "out/a")
    assert lender.score(lender.write("b.parquet", frame.assign(debt=0.0)), "out/b").repeated == 200


def test_decisions_give_way_once_their_output_is_deleted_and_the_rows_are_decided_again(lender):
    lender.score(file := lender.write("batch.parquet", FRAME), "out/a")
    shutil.rmtree(lender / "out/a")
    lender.train(loans(600, seed=5))
    assert lender.score(file, "out/b").repeated == 0
    assert_money(lender.account(FRAME), FRAME, lender.read("out/b"))


def test_an_input_that_is_written_again_byte_for_byte_needs_no_work(lender):
    lender.score(lender.write("batch.parquet", FRAME))
    assert lender.score(lender.write("batch.parquet", FRAME)).reused
    with pytest.raises(ConfigError, match="differs in its input"):
        lender.score(lender.write("batch.parquet", FRAME.assign(debt=-FRAME["debt"])))


def test_labels_that_are_corrected_after_pruning_are_counted_again(lender):
    lender.score(lender.write("batch.parquet", FRAME))
    lender.account(FRAME.assign(defaulted="no"))
    lender.train(), lender.train()
    assert prune(load_config(lender.path), keep=1).deleted == ["v1"]
    assert_money(lender.account(FRAME), FRAME, lender.read())


def test_a_version_that_cannot_be_read_is_not_taken_for_pruned(lender):
    lender.score(lender.write("batch.parquet", FRAME), "out/a")
    lender.train()
    (lender.folder / "store/loans/versions/v1/manifest.json").write_text("{")
    (warning,) = lender.account(FRAME).warnings
    assert "manifest.json is damaged" in warning


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_decides_a_double_append_once_and_a_mended_row_at_last(lender, kind):
    lender.configure(checks={"undecided": "10%"})
    table = KINDS[kind](lender.folder, table_of(FRAME.assign(amount=FRAME["amount"].mask(FRAME.index == 7))))
    table.append(table_of(FRAME[200:]))
    (first,) = lender.score_new(table.path)
    assert (first.rows, first.undecided) == (300, 1)
    table.compact()
    assert lender.score_new(table.path) == []
    table.delete(f"loan_id = {FRAME['loan_id'][7]}")
    table.append(table_of(FRAME[7:8]))
    (second,) = lender.score_new(table.path)
    assert (second.rows, second.undecided) == (1, 0)
    assert_money(lender.account(FRAME), FRAME, lender.read().dropna(subset="decision"))


def test_segments_stay_as_they_were_decided_when_a_table_changes(lender):
    lender.configure(data=CONFIG["data"] | {"segments": ["sex"]})
    frame = FRAME.assign(sex=np.where(FRAME.index < 100, "f", "m"))
    table = KINDS["delta"](lender.folder, table_of(frame))
    lender.score_new(table.path)
    table.delete("sex = 'f'")
    table.append(table_of(frame[:50].assign(sex="m")))
    assert lender.score_new(table.path) == []
    (by_sex,) = lender.account(FRAME).segments
    assert {each.name: each.rows for each in by_sex.segments} == {"f": 100, "m": 200}
