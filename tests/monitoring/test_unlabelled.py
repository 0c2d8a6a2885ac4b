import numpy as np
import pandas as pd
import pytest
from lender import loans

from leastcost.reference.profile import Reference


def breaches(batch):
    return {(finding.topic, finding.subject) for finding in batch.breaches}


def found(batch, topic):
    return {finding.subject: finding.found for finding in batch.findings if finding.topic == topic}


def with_defaults(share, rows=6000):
    pool = loans(40_000, seed=5)
    counts = {"yes": round(share * rows), "no": round((1 - share) * rows)}
    return pd.concat([pool[pool["defaulted"] == name].head(count) for name, count in counts.items()])


def test_a_batch_like_the_reference_is_described_and_raises_nothing(watcher):
    batch = watcher.examine(loans(3000))
    decided = watcher.read("out/day")
    assert not batch.breaches and not batch.warnings and not batch.alarm
    assert found(batch, "action_share") == pytest.approx(
        dict(decided["decision"].value_counts(normalize=True))
    )
    assert found(batch, "expected_cost")[""] == pytest.approx(decided["expected_cost"].mean())
    assert found(batch, "drift").keys() == {"debt", "region", "amount"}


@pytest.mark.parametrize("strategy", ["plain", "metacost"])
def test_a_doubled_class_is_estimated_without_labels(untrained, strategy):
    untrained.train(with_defaults(0.1, 20_000).sample(frac=1, random_state=0), strategy=strategy)
    batch = untrained.examine(with_defaults(0.2, 20_000), strategy=strategy)
    assert found(batch, "estimated_share") == pytest.approx({"no": 0.8, "yes": 0.2}, abs=0.03)
    assert ("estimated_share", "yes") in breaches(batch)


def test_class_shares_are_not_judged_where_a_feature_has_moved_further_than_they_could_move_it(watcher):
    batch = watcher.examine(loans(6000).assign(debt=lambda frame: frame["debt"] / 5))
    assert ("drift", "debt") in breaches(batch)
    assert {finding.chance for finding in batch.findings if finding.topic == "estimated_share"} == {None}


def test_weights_restore_the_true_class_shares(watcher):
    model, frame = watcher.scorer().decider.model, with_defaults(0.5, 400)
    y, costs = (frame["defaulted"] == "yes").to_numpy().astype(int), model.costs.array(frame)
    weights, actions = np.where(y, 1.0, 9.0), model.answer(frame, costs)
    reference = Reference.build(model, frame, y, weights, model.probabilities(frame), actions, costs)
    assert reference.classes["yes"].true.value == pytest.approx(0.1)
    assert reference.classes["yes"].estimate.value == pytest.approx(0.1)
    assert Reference.model_validate_json(reference.model_dump_json()) == reference


def test_a_model_with_one_answer_cannot_estimate_shares(watcher):
    model, frame = watcher.scorer().decider.model, with_defaults(0.5, 100)
    y = (frame["defaulted"] == "yes").to_numpy().astype(int)
    reference = Reference.build(model, frame, y, None, None, np.zeros(100, int), model.costs.array(frame))
    assert [share.estimate for share in reference.classes.values()] == [None, None]


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("debt", lambda frame: frame["debt"] + 0.6),
        ("debt", lambda frame: frame["debt"].mask(frame.index % 3 == 0)),
        ("region", lambda frame: frame["region"].replace("south", "west")),
    ],
)
def test_moved_values_nulls_and_new_categories_are_drift(watcher, column, change):
    batch = watcher.examine(loans(3000).assign(**{column: change}))
    assert [subject for topic, subject in breaches(batch) if topic == "drift"] == [column]
    ignoring = watcher.monitor("out/day", monitor={"ignore": [column, "amuont"]}).batches[0]
    assert column not in found(ignoring, "drift")
    assert "Did you mean 'amount'?" in ignoring.warnings[0]


def test_a_slight_change_in_a_large_batch_is_no_breach(watcher):
    batch = watcher.examine(loans(20_000).assign(amount=lambda frame: frame["amount"] + 70))
    (amount,) = (finding for finding in batch.findings if finding.subject == "amount")
    assert amount.chance < 1e-6
    assert not batch.breaches


def test_a_large_change_in_a_few_rows_is_no_breach(watcher):
    batch = watcher.examine(loans(12))
    assert any(finding.material for finding in batch.findings)
    assert not batch.breaches


def test_time_passing_is_not_drift(untrained):
    untrained.train(loans(3000, seed=0).assign(applied=pd.date_range("2024-01-01", periods=3000, freq="h")))
    assert not untrained.examine(loans(2000).assign(applied=pd.Timestamp("2024-05-06 09:00"))).breaches


@pytest.mark.parametrize("keys", [{"constants": {"loss_share": 5}}, {"capacity": {"review": 5}}])
def test_repricing_and_capacity_raise_nothing_by_themselves(watcher, keys):
    frame = loans(3000)
    batch = watcher.examine(frame, frame, **keys)
    shares = [finding for finding in batch.findings if finding.topic == "action_share"]
    assert shares and all(finding.expected is None for finding in shares)
    assert not batch.breaches
    assert "not judged" in batch.warnings[0]


def test_an_empty_batch_says_so(watcher):
    batch = watcher.examine(loans(0), loans(5))
    assert (batch.findings, batch.warnings) == ([], ["The batch has no decided rows."])
