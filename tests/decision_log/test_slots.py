"""A limit of 20 reviews a day holds for the decisions in force."""

import pandas as pd
import pytest
from lender import days, paid_by_hand, reviews

from leastcost import ConfigError, load_model
from leastcost.config import load_config
from leastcost.decision_log.access import read_log
from leastcost.decision_log.files import MOST_SMALL
from leastcost.io.output import Output

DAY = days(30, 1)
# Each of these rows gains by a review.
FLOOD = DAY.assign(debt=0.8, amount=1000.0)


def test_a_corrected_file_that_is_overwritten_gets_the_days_slots_again(queue):
    assert queue.score(queue.write("day.parquet", DAY)).actions["review"] == 20
    assert queue.score(queue.write("day.parquet", DAY.drop(5)), overwrite=True).actions["review"] == 20


def test_an_overwritten_output_frees_its_slots_whatever_the_ids(queue):
    queue.score(queue.write("day.parquet", DAY))
    others = DAY.assign(loan_id=-DAY["loan_id"])
    assert queue.score(queue.write("day.parquet", others), overwrite=True).actions["review"] == 20


@pytest.mark.parametrize("trial", [{"constants": {"loss_share": 0.3}}, {"dry_run": True}])
def test_a_trial_leaves_the_slots_and_the_money_to_the_real_run(queue, trial):
    queue.score(queue.write("trial.parquet", DAY[1:]), "out/a-trial", **trial)
    assert queue.score(queue.write("day.parquet", DAY), "out/real").actions["review"] == 20
    money = queue.account(DAY).money
    assert (money.rows, money.realised) == (200, pytest.approx(paid_by_hand(DAY, queue.read("out/real"))))


def test_a_run_that_never_committed_takes_no_slots(queue, monkeypatch):
    queue.write("in/day=30/b.parquet", DAY[50:])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Output, "commit", lambda *_: 1 / 0)
        queue.score_new()
    queue.write("in/day=30/a.parquet", DAY[:50])
    queue.score_new()
    assert reviews(queue.read()) == 20


@pytest.mark.parametrize("ids", [pd.array([None] * 25, "Int64"), range(25)], ids=["null", "from 0"])
def test_batches_of_one_size_are_not_taken_for_reruns(queue, ids):
    for at in range(8):
        queue.score(queue.write(f"{at}.parquet", FLOOD[25 * at :][:25].assign(loan_id=ids)), f"out/{at}")
    assert reviews(queue.read()) == 20


def test_a_later_decision_is_rationed_as_if_its_own_slot_were_free_and_takes_none(queue):
    queue.score(file := queue.write("morning.parquet", DAY[:100]), "first")
    queue.score(file, "again")
    pd.testing.assert_frame_equal(queue.read("again"), queue.read("first"))
    queue.score(queue.write("evening.parquet", FLOOD[100:]), "evening")
    assert 0 < reviews(queue.read("first")) == 20 - reviews(queue.read("evening"))


def test_a_dry_run_sees_the_slots_that_are_taken_and_replaces_no_decisions(queue):
    queue.score(file := queue.write("day.parquet", DAY))
    others = queue.write("others.parquet", FLOOD.assign(loan_id=-DAY["loan_id"]))
    assert queue.score(others, "trial", dry_run=True).actions["review"] == 0
    assert queue.account(DAY, "trial").money is None
    with pytest.raises(ConfigError, match="A dry run never replaces"):
        queue.score(file, overwrite=True, dry_run=True)


def test_what_a_scheduled_dry_run_decided_is_still_new_to_the_real_run(queue):
    queue.write("in/day.parquet", DAY)
    assert [batch.rows for batch in queue.score_new(dry_run=True)] == [200]
    assert [batch.actions["review"] for batch in queue.score_new()] == [20]
    assert queue.score_new() == [] and queue.account(DAY).money.rows == 200


def test_decide_takes_slots_unless_it_is_a_dry_run(queue):
    decider, others = load_model(queue.path), FLOOD.assign(loan_id=-DAY["loan_id"])
    assert reviews(decider.decide(others, dry_run=True)) == reviews(decider.decide(DAY)) == 20
    assert reviews(decider.decide(others)) == 0


def test_many_calls_of_decide_leave_few_files_to_read(queue):
    decider = load_model(queue.path)
    assert sum(reviews(decider.decide(FLOOD[at : at + 4])) for at in range(0, 200, 4)) == 20
    log = read_log(load_config(queue.path))
    assert log.rows == 200 and len(log.files.folder.children()) <= MOST_SMALL
