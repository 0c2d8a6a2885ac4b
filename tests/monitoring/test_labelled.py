import numpy as np
import pandas as pd
import pytest
from lender import loans

from leastcost.errors import DataError
from leastcost.io.location import Location
from leastcost.scoring.scheduled.arrivals import Arrivals

LABELS = ["loan_id", "defaulted"]


def paid_by_hand(frame):
    defaulted, amount = frame["defaulted"] == "yes", frame["amount"]
    return pd.DataFrame(
        {"approve": 0.75 * amount * defaulted, "decline": 0.2 * amount * ~defaulted, "review": 40.0}
    )


@pytest.mark.parametrize("memory", ["4GB", "100KB"])
def test_money_and_calibration_equal_a_join_in_pandas(watcher, memory):
    frame = loans(3000)
    batch = watcher.examine(frame, frame[LABELS].sample(frac=1, random_state=0), memory=memory)
    decided, paid, money = watcher.read("out/day"), paid_by_hand(frame), batch.labels.money
    realised = sum(paid.loc[decided["decision"] == action, action].sum() for action in paid)
    assert (money.rows, money.constant_action) == (3000, paid.sum().idxmin())
    assert (money.realised, money.expected) == pytest.approx((realised, decided["expected_cost"].sum()))
    assert money.savings == pytest.approx(1 - realised / paid.sum().min())
    (band,) = (band for band in batch.labels.bands if band.low == 0.1)
    inside = decided["p_yes"].between(0.1, 0.3)
    assert (band.rows, band.predicted, band.observed) == pytest.approx(
        (inside.sum(), decided["p_yes"][inside].mean(), (frame["defaulted"][inside] == "yes").mean())
    )
    assert not batch.breaches and not batch.warnings


@pytest.mark.parametrize("strategy", ["plain", "metacost"])
def test_labels_that_the_features_no_longer_explain_breach_the_cost(untrained, strategy):
    untrained.train(loans(4000, seed=0), strategy=strategy)
    frame = loans(3000)
    shuffled = frame.assign(defaulted=np.random.default_rng(0).permutation(frame["defaulted"]))
    batch = untrained.examine(frame, shuffled[LABELS], strategy=strategy)
    assert [finding.topic for finding in batch.breaches] == ["savings", "realised_cost"]


def test_more_defaults_than_predicted_breach_calibration(watcher):
    frame = loans(3000)
    worse = frame.assign(defaulted=frame["defaulted"].mask(frame.index % 3 == 0, "yes"))
    assert ("calibration", "yes") in {(f.topic, f.subject) for f in watcher.examine(frame, worse).breaches}


def test_missing_repeated_and_unknown_labels_are_counted(watcher):
    frame = loans(100)
    labels = frame[LABELS].iloc[:90].copy()
    labels.loc[:1, "defaulted"] = None
    labels.loc[2:4, "defaulted"] = "Yes"
    opposite = labels.iloc[10:14].replace({"defaulted": {"yes": "no", "no": "yes"}})
    others = loans(7, first_id=0)[LABELS]
    batch = watcher.examine(frame, pd.concat([labels, opposite, labels.iloc[20:25], others]))
    counts = {"matched": 81, "missing": 12, "conflicting": 4, "unknown": 3, "repeated": 9}
    assert batch.labels.model_dump(include=set(counts)) == counts
    assert batch.labels.money.rows == 81
    assert "'Yes' differs from 'yes'" in batch.warnings[0]


def test_labels_for_one_action_only_warn_and_raise_nothing(watcher):
    frame = loans(6000)
    approved = watcher.decide(frame)["decision"] == "approve"
    (batch,) = watcher.monitor("out/day", frame[approved]).batches
    assert batch.warnings[0].startswith("Only rows decided 'approve' have labels")
    assert not batch.breaches
    assert {f.topic for f in batch.findings if f.chance is None} == {"true_share"}


@pytest.mark.parametrize(("first_id", "kind"), [(2**60, str), (7, float), (7, "int32")])
def test_ids_match_whatever_their_type(watcher, first_id, kind):
    frame = loans(50, first_id=first_id)
    assert watcher.examine(frame, frame.astype({"loan_id": kind})).labels.matched == 50


def test_ids_that_never_match_name_both_types(watcher):
    frame = loans(50, first_id=7)
    batch = watcher.examine(frame, frame.assign(loan_id=frame["loan_id"].map("{:05}".format)))
    assert (batch.labels.missing, batch.labels.money) == (50, None)
    assert "Ids are int64 in the decisions and " in batch.warnings[0]


def test_rows_that_changed_or_went_are_priced_as_they_were_decided(watcher):
    frame = loans(200)
    money = watcher.examine(frame, frame[LABELS]).labels.money
    watcher.write("in/day.parquet", frame[50:].assign(amount=lambda rows: rows["amount"].clip(500)))
    changed = watcher.monitor("out/day", frame[LABELS]).batches[0]
    (watcher.folder / "in" / "day.parquet").unlink()
    for batch in (changed, watcher.monitor("out/day", frame[LABELS]).batches[0]):
        assert batch.labels.money.realised == pytest.approx(money.realised) and not batch.warnings


def test_costs_stay_as_they_were_decided_when_the_input_changes_or_goes(watcher):
    frame = loans(200)
    costs = {"approve": {"no": "-0.1 * amount", "yes": "amount"}, "decline": {"no": 0, "yes": 0}}
    watcher.configure(costs=costs)
    approved, bad = watcher.decide(frame)["decision"] == "approve", frame["defaulted"] == "yes"
    paid = (frame["amount"] * bad.map({True: 1, False: -0.1}))[approved].sum()
    file = watcher.write("in/day.parquet", frame.assign(amount=frame["amount"].mask(bad, 1.0)))
    assert watcher.monitor("out/day", frame[LABELS]).money.realised == pytest.approx(paid)
    assert watcher.monitor_paths(watcher / "out/day", str(file)).money.realised == pytest.approx(paid)
    file.unlink()
    assert watcher.monitor("out/day", frame[LABELS]).money.realised == pytest.approx(paid)


@pytest.mark.parametrize("name", ["monday.parquet", "day=1/a.parquet"])
def test_costs_are_found_in_an_arrival_that_was_renamed(watcher, name):
    rows, places = loans(500), {"score": {"input": "in", "output": "out"}}
    file = watcher.write(f"in/{name}", rows)
    watcher.configure(**places)
    Arrivals.find(Location.of(watcher / "in"), Location.of(watcher / "out")).pending[0].score(
        watcher.scorer()
    )
    file.rename(watcher / "in/done.parquet")
    watcher.write(f"in/{name}", loans(20, first_id=0))
    assert watcher.monitor(labels=rows[["loan_id", "defaulted"]], **places).money.rows == 500


def test_constant_costs_need_no_input(untrained):
    costs = {"approve": {"no": 0, "yes": 5}, "decline": {"no": 1, "yes": 0}}
    untrained.train(costs=costs)
    frame = loans(200)
    money = untrained.examine(frame, frame[LABELS], costs=costs).labels.money
    pairs = zip(untrained.read("out/day")["decision"], frame["defaulted"], strict=True)
    assert money.realised == sum(costs[action][label] for action, label in pairs)


def test_undecided_rows_are_left_out(watcher):
    frame = loans(400)
    frame.loc[:1, "amount"] = None
    batch = watcher.examine(frame, frame[LABELS])
    assert (batch.undecided, batch.labels.matched, batch.labels.missing) == (2, 398, 0)


def test_labels_without_the_label_column_are_refused(watcher):
    with pytest.raises(DataError, match="no column 'defaulted'"):
        watcher.examine(loans(20), loans(20)[["loan_id"]])
