import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lender import loans, risks_by_hand
from scipy.optimize import linprog

from leastcost import load_model
from leastcost.decision_log.outputs import open_output
from leastcost.errors import ConfigError, DataError
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.scoring.batch import Batch


def write_files(lender, frame, rows=70):
    for start in range(0, len(frame), rows):
        lender.write(f"in/part-{start // rows}.parquet", frame[start : start + rows])
    return lender.folder / "in"


def test_many_files_are_decided_in_order_and_summed_up_in_money(lender):
    frame = loans(800)
    summary = lender.score(write_files(lender, frame))
    decided = lender.read()
    pd.testing.assert_frame_equal(decided, load_model(lender.path).decide(frame), rtol=1e-5)
    risks = risks_by_hand(frame, decided["p_yes"])
    assert summary.actions == risks.idxmin(axis=1).value_counts().to_dict()
    assert summary.expected_cost == pytest.approx(risks.min(axis=1).sum())
    assert summary.constant_action == risks.sum().idxmin()
    assert summary.constant_cost == pytest.approx(risks.sum().min())
    _, record = open_output(Location.of(lender.folder / "out"))
    assert (record.version, record.costs["constants"]) == ("v1", {"loss_share": 0.75})
    assert (record.summary, record.profile.rows) == (summary, 800)


def test_a_rerun_does_nothing_and_other_costs_or_another_version_are_refused(lender):
    path = lender.write("in.parquet", loans(50))
    assert [lender.score(path).reused, lender.score(path).reused] == [False, True]
    lender.configure(constants={"loss_share": 0.5})
    with pytest.raises(ConfigError, match="differs in its costs"):
        lender.score(path)
    lender.train()
    with pytest.raises(ConfigError, match="differs in its version"):
        lender.score(path)
    lender.score(path, overwrite=True)
    assert set(lender.read()["model_version"]) == {"v2"}


def test_a_promotion_during_a_batch_does_not_reach_it(lender):
    source = Source.open(write_files(lender, loans(210)))
    with Batch.open(lender.scorer(), source, Location.of(lender.folder / "out")) as batch:
        for part in batch.undecided_parts():
            part.decide()
            lender.train()
        batch.commit()
    assert set(lender.read()["model_version"]) == {"v1"}


KILLED = """
import os, sys
from leastcost.config import load_config
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.scoring import batch
from leastcost.scoring import run as scorer

batch.PART_ROWS = 100
config, input, output = sys.argv[1:]
model = scorer.ScoringRun.find(load_config(config))
with batch.Batch.open(model, Source.open(input), Location.of(output)) as opened:
    for part in opened.undecided_parts()[:2]:
        part.decide()
    os.kill(os.getpid(), 9)
"""


def test_a_killed_run_leaves_no_output_and_its_finished_parts_are_not_decided_again(lender):
    frame, out = loans(400), lender.folder / "out"
    path = lender.write("in.parquet", frame, row_group_size=100)
    assert subprocess.run([sys.executable, "-c", KILLED, lender.path, path, out]).returncode == -9
    assert not out.exists()
    with Batch.open(lender.scorer(), Source.open(path), Location.of(out)) as batch:
        assert [part.number for part in batch.undecided_parts()] == [2, 3]
    assert lender.score(path).rows == 400
    assert lender.read()["loan_id"].tolist() == frame["loan_id"].tolist()
    assert not list(lender.folder.glob(".*"))


def test_capacity_is_exact_across_parts(lender):
    lender.configure(capacity={"review": 15, "decline": "4%"})
    frame = loans(500)
    frame.loc[3, "amount"] = None
    summary = lender.score(write_files(lender, frame))
    decided = lender.read()
    risks = risks_by_hand(frame, decided["p_yes"]).drop(3).to_numpy()

    def cheapest(reviews):
        one_each = np.kron(np.eye(499), np.ones(3))
        return linprog(risks.ravel(), np.tile(np.eye(3)[1:], 499), [20, reviews], one_each, np.ones(499)).fun

    assert decided["decision"].value_counts().to_dict() == {"approve": 464, "decline": 20, "review": 15}
    assert decided["problem"].notna().tolist() == frame["amount"].isna().tolist()
    assert decided["loan_id"].tolist() == frame["loan_id"].tolist()
    assert decided["expected_cost"].sum() == pytest.approx(cheapest(15)) == summary.expected_cost
    assert summary.capacity["review"].one_more_saves == pytest.approx(cheapest(15) - cheapest(16))
    assert (summary.actions["review"], summary.undecided, summary.constant_action) == (15, 1, "approve")


def test_undecided_rows_are_tolerated_up_to_a_share(lender):
    frame = loans(200)
    frame.loc[[0, 150], "amount"] = None
    assert lender.score(lender.write("two.parquet", frame)).undecided == 2
    frame.loc[199, "amount"] = None
    with pytest.raises(DataError, match=r"3 of 200 rows.*'amount' is null.*checks\.undecided"):
        lender.score(lender.write("three.parquet", frame), "refused")
    assert not list(lender.folder.glob("*refused*"))


def test_unseen_categories_are_counted_and_dictionary_order_changes_nothing(lender):
    frame = loans(50)
    frame.loc[:2, "region"] = "west"
    for name, order in {
        "a": ["west", "east", "north", "south"],
        "b": ["south", "north", "east", "west"],
    }.items():
        path = lender.write(f"{name}.parquet", frame.assign(region=pd.Categorical(frame["region"], order)))
        assert lender.score(path, name).unseen == {"region": 3}
    pd.testing.assert_frame_equal(lender.read("a"), lender.read("b"))
    assert lender.read("a")["decision"].notna().all()


@pytest.mark.parametrize("capacity", [None, {"review": "5%"}])
@pytest.mark.parametrize("frame", [loans(0), pd.DataFrame()])
def test_an_empty_batch_gives_the_right_columns(lender, frame, capacity):
    lender.configure(capacity=capacity)
    assert lender.score(lender.write("in.parquet", frame)).rows == 0
    assert list(lender.read().columns) == list(load_model(lender.path).decide(loans(1)).columns)


def test_a_column_that_one_file_lacks_or_holds_as_text_is_named_with_the_file(lender):
    lender.write("in/a.parquet", loans(5))
    lender.write("in/b.parquet", loans(5).drop(columns="debt"))
    with pytest.raises(DataError, match=r"'debt' is missing from .*b\.parquet"):
        lender.score(lender.folder / "in")
    with pytest.raises(DataError, match=r"c\.parquet: Column 'debt' is .*string.*number"):
        lender.score(lender.write("c.parquet", loans(5).assign(debt="high")))


def test_columns_that_are_not_needed_are_not_read(lender):
    lender.write("in/a.parquet", loans(5).assign(notes=[[1]] * 5))
    lender.write("in/b.parquet", loans(5).assign(notes="a type that cannot be reconciled"))
    assert lender.score(lender.folder / "in").rows == 10


def test_an_input_replaced_during_the_run_gives_no_output(lender):
    source, out = Source.open(write_files(lender, loans(140))), lender.folder / "out"
    with (
        pytest.raises(DataError, match="changed"),
        Batch.open(lender.scorer(), source, Location.of(out)) as batch,
    ):
        for part in batch.undecided_parts():
            part.decide()
            lender.write("in/part-1.parquet", loans(70, seed=9))
    assert not out.exists()


@pytest.mark.parametrize("output", ["store", "store/loans/versions/v9", "in/out", "."])
def test_decisions_go_neither_to_the_store_nor_to_the_input(lender, output):
    with pytest.raises(ConfigError, match="overlaps"):
        lender.score(write_files(lender, loans(5)), output, overwrite=True)


def test_store_input_and_output_may_be_on_s3(lender, s3):
    frame = loans(200)
    lender.train(store=f"{s3}/store", capacity={"review": 5})
    (Location.of(s3) / "in/a.parquet").write_bytes(frame.to_parquet(row_group_size=100))
    lender.score(f"{s3}/in", f"{s3}/out")
    out = Location.of(f"{s3}/out")
    decided = pd.read_parquet(out.path, filesystem=out.fs)
    pd.testing.assert_frame_equal(decided, load_model(lender.path).decide(frame), rtol=1e-5)
    assert lender.score(f"{s3}/in", f"{s3}/out").reused
