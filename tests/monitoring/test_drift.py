import json

import numpy as np
import pandas as pd
import pytest
from lender import loans

from leastcost.monitoring.batch import Trained
from leastcost.store import upgrade

# A default is likelier than not where it is foreseen, so the costs play no part in what moves.
FLAT = {"costs": {"approve": {"no": 0, "yes": 1}, "decline": {"no": 1, "yes": 0}}, "learner": "boosting"}


def drift(batch):
    return {finding.subject: finding for finding in batch.findings if finding.topic == "drift"}


def drifted(batch):
    return [finding.subject for finding in batch.breaches if finding.topic == "drift"]


def driven_by(risky, frame):
    chance = np.random.default_rng(0).random(len(frame))
    return frame.assign(defaulted=np.where(chance < np.where(risky, 0.9, 0.05), "yes", "no"))


def with_text(frame, values, seed):
    codes = np.random.default_rng(seed).integers(values, size=len(frame))
    return frame.assign(shop=[f"shop {code:04}" for code in codes])


def truly_changed(watcher, before, after):
    decide = watcher.scorer().decider.decide
    return decide(before)["decision"] != decide(after)["decision"]


def test_drift_is_ranked_by_the_decisions_that_it_changes_and_priced(untrained):
    def rows(count, seed):
        return loans(count, seed).assign(noise=np.random.default_rng(seed + 9).normal(size=count))

    untrained.train(rows(8000, 0))
    calm = rows(8000, 1)
    moved = calm.assign(debt=calm["debt"] + 0.5)
    batch = untrained.examine(moved.assign(noise=calm["noise"] + 2))
    assert list(drift(batch))[:2] == ["debt", "noise"] and drifted(batch) == ["debt"]
    assert drift(batch)["noise"].found > 0.6 > drift(batch)["debt"].found

    decide, debt = untrained.scorer().decider.decide, drift(batch)["debt"]
    before, after = decide(calm), decide(moved)["decision"]
    paid = sum(before.loc[after == action, f"cost_{action}"].sum() for action in after.unique())
    assert debt.decisions_changed == pytest.approx((before["decision"] != after).mean(), rel=0.2)
    assert debt.at_stake == pytest.approx(paid - before["expected_cost"].sum(), rel=0.3)
    assert not drifted(untrained.monitor("out/day", monitor={"drift": 0.7}).batches[0])


def test_a_change_inside_the_top_decile_is_found(untrained):
    training, calm = loans(8000, seed=0), loans(6000)
    untrained.train(driven_by(training["debt"] > 2, training), **FLAT)
    moved = calm.assign(debt=calm["debt"].mask(calm["debt"] > 1.5, calm["debt"] + 5))
    batch = untrained.examine(moved, **FLAT)
    assert drifted(batch) == ["debt"]
    expected = truly_changed(untrained, calm, moved).mean()
    assert drift(batch)["debt"].decisions_changed == pytest.approx(expected, rel=0.25)


def test_a_change_among_the_less_frequent_categories_is_found(untrained):
    training, calm = with_text(loans(8000, seed=0), 60, 0), with_text(loans(6000), 60, 1)
    rare = list(training["shop"].value_counts().index[-20:])
    untrained.train(driven_by(training["shop"].isin(rare[:10]), training), **FLAT)
    moved = calm.replace({"shop": dict(zip(rare[10:], rare[:10], strict=True))})
    batch = untrained.examine(moved, **FLAT)
    assert drifted(batch) == ["shop"]
    assert drift(batch)["shop"].decisions_changed == pytest.approx(1 / 6, rel=0.2)


@pytest.mark.parametrize("nulls", [0, 0.2])
def test_a_change_in_a_dates_nulls_is_found_once(untrained, nulls):
    def rows(seed, share):
        days = pd.to_timedelta(np.random.default_rng(seed).integers(700, size=6000), "D")
        paid = pd.Series(pd.Timestamp("2024-01-01") + days)
        return loans(6000, seed).assign(last_paid=paid.mask(paid.index < share * 6000))

    training = rows(0, 0.1)
    untrained.train(driven_by(training["last_paid"].isna(), training), **FLAT)
    batch = untrained.examine(rows(1, nulls), **FLAT)
    assert drifted(batch) == ["last_paid"]
    assert drift(batch)["last_paid"].decisions_changed == pytest.approx(0.1, rel=0.2)


def test_slight_changes_that_add_up_are_found_together(untrained):
    def rows(seed, shift):
        values = np.random.default_rng(seed + 9).normal(shift, size=(8000, 16))
        return loans(8000, seed).join(pd.DataFrame(values).add_prefix("x")), values.sum(axis=1)

    training, total = rows(0, 0)
    keys = {"costs": FLAT["costs"]}
    untrained.train(driven_by(total > 0, training), **keys)
    assert drifted(untrained.examine(rows(1, 0.12)[0], **keys)) == [""]


def test_a_cost_column_in_another_unit_is_found_though_the_model_ignores_it(watcher):
    assert drifted(watcher.examine(loans(3000).assign(amount=lambda frame: frame["amount"] / 100))) == [
        "amount"
    ]


@pytest.mark.parametrize(("rows", "values"), [(8000, 5000), (400, 240), (40_000, 30_000)])
def test_a_text_column_of_many_values_drawn_as_before_is_no_drift(untrained, rows, values):
    untrained.train(with_text(loans(rows, seed=0), values, 0))
    batch = untrained.examine(with_text(loans(4000), values, 1))
    assert not drifted(batch)


def test_the_reference_expects_as_many_unseen_values_as_a_batch_has(untrained):
    untrained.train(with_text(loans(8000, seed=0), 5000, 0))
    (shop,) = (each for each in untrained.scorer().reference.features if each.name == "shop")
    assert shop.shares[-2] == pytest.approx(np.exp(-8000 / 5000), abs=0.02)


@pytest.mark.parametrize("format", [1, 2])
def test_nulls_that_become_a_new_value_are_a_breach_though_they_score_alike(untrained, format, monkeypatch):
    def rows(count, seed, third):
        return loans(count, seed).assign(channel=np.array(["web", "shop", third])[np.arange(count) % 3])

    untrained.train(rows(3000, 0, None))
    if format == 1:
        as_format_1(untrained, monkeypatch)
    batch = untrained.examine(rows(3000, 1, "app"))
    assert not truly_changed(untrained, rows(3000, 1, None), rows(3000, 1, "app")).any()
    assert drifted(batch) == ["channel"]
    assert drift(batch)["channel"].found == pytest.approx(1 / 3, abs=0.01)
    assert drift(batch)["channel"].unseen == (None if format == 1 else pytest.approx(1 / 3))


def as_format_1(watcher, monkeypatch):
    """Its reference had no sample, and no bin for a category's unseen values."""
    stored = watcher.scorer().reference.model_dump(mode="json", exclude={"sample", "refit", "labelled"})
    for each in stored["features"]:
        del each["usually_unseen"]
        if each.pop("category"):
            del each["edges"][-1], each["shares"][-2]
    old = upgrade.reference(json.dumps(stored).encode())
    monkeypatch.setattr("leastcost.monitoring.batch.Trained", lambda version, _: Trained(version, old))
    monkeypatch.setattr(type(watcher.scorer()), "reference", old)


def test_the_stored_sample_is_bounded_and_stands_for_the_holdout(untrained):
    untrained.train(frame := loans(20_000, seed=0))
    sample = untrained.scorer().reference.sample.rows()
    assert len(sample.matrix) == 3000
    assert sample.weights @ sample.matrix[:, :2] == pytest.approx(
        frame[["amount", "debt"]].mean(), 0.02, 0.05
    )
