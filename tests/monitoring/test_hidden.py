import numpy as np
import pandas as pd
import pytest
from lender import CONFIG, loans

from leastcost.errors import DataError
from leastcost.report import monitoring
from leastcost.report.render import text

pytestmark = pytest.mark.slow

HIDDEN = {"costs": {name: CONFIG["costs"][name] for name in ("approve", "decline")}, "reveals": ["approve"]}
EXPLORING = HIDDEN | {"explore": "5%"}
SEGMENTED = {"data": CONFIG["data"] | {"segments": ["region"]}}
LABELS = ["loan_id", "defaulted"]


def decide(watcher, frame, keys, name="day"):
    """The rows beside their decisions and what each action truly cost."""
    watcher.configure(**keys)
    rows = frame.merge(watcher.decide(frame, name))
    bad = rows["defaulted"] == "yes"
    rows = rows.assign(approve=0.75 * rows["amount"] * bad, decline=0.2 * rows["amount"] * ~bad)
    rows["seen"] = rows["decision"].isin(keys["reveals"])
    return rows.assign(paid=rows["approve"].where(rows["seen"], rows["decline"]))


@pytest.fixture
def lender(untrained):
    untrained.train(loans(4000, seed=0), **HIDDEN)
    return untrained


@pytest.mark.parametrize("listed", [False, True])
def test_hidden_rows_are_not_missing_and_no_savings_are_claimed_on_them(lender, listed):
    rows = decide(lender, loans(4000), HIDDEN)
    labels = rows.assign(defaulted=rows["defaulted"].where(rows["seen"]))[LABELS]
    result = lender.monitor(labels=labels if listed else labels.dropna(), **HIDDEN)
    (batch,), seen = result.batches, rows["seen"].sum()
    assert (batch.labels.matched, batch.labels.hidden, batch.labels.missing) == (seen, 4000 - seen, 0)
    assert not batch.warnings and not batch.breaches
    assert (result.estimate.rows, result.estimate.no_chance, result.savings) == (seen, 4000 - seen, None)
    assert result.realised_cost == pytest.approx(rows["paid"][rows["seen"]].sum())
    first, second = text.render(monitoring.report(result)).split("\n\n")[:2]
    assert result.status == "unknown" and first.startswith("It is not known whether the model saves money")
    assert second.startswith(f"On {seen:,} labelled rows") and "cannot be seen" in second
    assert f"{4000 - seen:,} more rows had no chance of a label" in " ".join(second.split())


def test_a_loss_on_the_revealed_rows_alone_is_no_breach(untrained):
    """No reviewed loan defaults, so approving those would have been cheaper. The declined all would have."""
    keys = {"reveals": ["approve", "review"], "monitor": {"cost_change": 100, "share_change": 1e6}}
    untrained.train(loans(4000, seed=0))
    rows = decide(untrained, loans(6000), keys)
    result = untrained.monitor(labels=rows[rows["seen"]].assign(defaulted="no")[LABELS], **keys)
    assert result.money.saved_interval[1] < 0
    assert "savings" not in [finding.topic for finding in result.batches[0].breaches]


def test_approved_rows_that_cost_more_than_declining_them_are_a_real_loss(lender):
    rows = decide(lender, loans(4000), HIDDEN)
    worse = rows.assign(defaulted=rows["defaulted"].mask(rows.index % 3 == 0, "yes"))
    (batch,) = lender.monitor(labels=worse[rows["seen"]][LABELS], **HIDDEN).batches
    assert (batch.breaches[0].topic, batch.breaches[0].subject) == ("savings", "decline")


def test_the_estimate_covers_the_truth_though_the_model_is_wrong_about_the_declined(lender):
    covered, errors = [], []
    for seed in range(1, 31):
        frame = loans(3000, seed, first_id=seed * 10_000)
        frame.loc[(frame["debt"] > 0.7) & (frame.index % 3 == 0), "defaulted"] = "no"
        rows = decide(lender, frame, EXPLORING, str(seed))
        estimate = lender.monitor(f"out/{seed}", rows[rows["seen"]][LABELS], **EXPLORING).estimate
        truth = rows.loc[rows["propensity"] > 0, ["paid", estimate.constant_action]].sum()
        assert (estimate.rows, estimate.no_chance) == tuple(
            (rows["propensity"] == 0).value_counts().reindex([False, True], fill_value=0)
        )
        (low, high), (least, most) = estimate.cost_interval, estimate.savings_interval
        covered.append([low < truth["paid"] < high, least < 1 - truth["paid"] / truth.iloc[1] < most])
        errors.append(estimate.cost / truth["paid"] - 1)
    assert (np.mean(covered, axis=0) >= 0.9).all()
    assert abs(np.mean(errors)) < 0.02


@pytest.mark.parametrize("listed", [False, True])
def test_propensities_come_from_the_labels_whether_or_not_they_list_hidden_rows(lender, listed):
    rows = decide(lender, loans(20_000), HIDDEN)
    chance = np.where(rows["seen"], 1, 0.25)
    seen = np.random.default_rng(0).random(len(rows)) < chance
    labels = rows.assign(chance=chance, defaulted=rows["defaulted"].where(seen))[[*LABELS, "chance"]]
    keys = HIDDEN | {"data": CONFIG["data"] | {"propensity": "chance"}}
    result = lender.monitor(labels=labels if listed else labels[seen], **keys)
    assert result.estimate.cost == pytest.approx(rows["paid"].sum(), rel=0.03)
    assert result.estimate.constant_cost == pytest.approx(rows["decline"].sum(), rel=0.03)
    assert result.estimate.rows == pytest.approx(20_000, abs=0 if listed else 800)
    assert result.estimate.rows + result.estimate.no_chance == 20_000
    assert not result.breached and not result.batches[0].warnings
    with pytest.raises(DataError, match="no chance from 0 to 1"):
        lender.monitor(labels=labels.assign(chance=25), **keys)


def test_savings_and_segments_are_estimates_for_all_rows(lender):
    keys, found, covered = EXPLORING | SEGMENTED, [], []
    for seed in range(1, 13):
        rows = decide(lender, loans(3000, seed, first_id=seed * 10_000), keys, str(seed))
        result = lender.monitor(f"out/{seed}", rows[rows["seen"]][LABELS], **keys)
        (east,) = (each for each in result.segments[0].segments if each.name == "east")
        theirs, baseline = rows[rows["region"] == "east"], result.estimate.constant_action
        good = theirs["defaulted"] == "no"
        truth = [
            (theirs["decision"][good] == "decline").mean(),
            (theirs["decision"][~good] == "approve").mean(),
            1 - good.mean(),
            1 - theirs["paid"].sum() / theirs[baseline].sum(),
        ]
        figures = [east.errors["no"], east.errors["yes"], east.observed["yes"], east.savings]
        covered += [each.low <= true <= each.high <= 1 for each, true in zip(figures, truth, strict=True)]
        truth.append(1 - rows["paid"].sum() / rows[baseline].sum())
        found.append(np.subtract([*(each.value for each in figures), result.savings], truth))
        assert min(truth) > 0.1 and result.money.savings is result.batches[0].labels.money.savings is None
    assert np.abs(np.mean(found, axis=0)).max() < 0.02 and np.mean(covered) >= 0.9


def test_the_segments_money_adds_up_to_the_whole_also_while_labels_are_due(lender):
    keys = EXPLORING | SEGMENTED
    rows = pd.concat([decide(lender, loans(2000, n, n * 10_000), keys, str(n)) for n in (1, 2)])[:2500]
    result = lender.monitor(labels=rows[rows["seen"]][LABELS], **keys)
    saved = sum(each.saved.value for each in result.segments[0].segments)
    assert saved == pytest.approx(result.estimate.constant_cost - result.estimate.cost)


def test_without_exploration_a_segment_has_its_actions_and_no_figure_that_needs_labels(lender):
    rows = decide(lender, loans(3000), HIDDEN | SEGMENTED)
    result = lender.monitor(labels=rows[rows["seen"]][LABELS], **HIDDEN | SEGMENTED)
    declined = (~rows["seen"]).groupby(rows["region"]).mean().to_dict()
    segments = result.segments[0].segments
    assert {each.name: each.actions["decline"].value for each in segments} == pytest.approx(declined)
    assert not any(each.errors or each.observed or each.savings or each.saved for each in segments)


def test_hidden_rows_count_only_as_far_as_the_labels_have_come(lender):
    rows = decide(lender, loans(8000), EXPLORING)
    assert lender.monitor(labels=loans(5, first_id=0), **EXPLORING).estimate is None
    half = rows[:4000]
    estimate = lender.monitor(labels=half[half["seen"]][LABELS], **EXPLORING).estimate
    assert estimate.rows + estimate.no_chance == pytest.approx(4000, rel=0.03)
    assert estimate.cost_interval[0] < half["paid"][half["propensity"] > 0].sum() < estimate.cost_interval[1]


def test_a_model_without_probabilities_claims_nothing_on_hidden_rows(untrained):
    keys = HIDDEN | {"strategy": "metacost"}
    untrained.train(loans(4000, seed=0), **keys)
    rows = decide(untrained, loans(3000), keys)
    result = untrained.monitor(labels=rows[rows["seen"]][LABELS], **keys)
    assert (result.estimate.no_chance, result.savings, result.breached) == (
        (~rows["seen"]).sum(),
        None,
        False,
    )


def test_immature_rows_are_left_out_whether_labelled_or_not(lender):
    keys = EXPLORING | {"data": CONFIG["data"] | {"time": "day", "maturity": 1000}}
    rows = decide(lender, loans(3000).assign(day=np.arange(3000)), keys)
    estimate = lender.monitor(labels=rows[rows["seen"]][LABELS], **keys).estimate
    assert estimate.rows + estimate.no_chance == 2000


def test_exploring_is_no_change_of_actions_or_expected_cost(lender):
    keys = HIDDEN | {"explore": "30%"}
    rows = decide(lender, loans(6000), keys)
    (batch,) = lender.monitor(**keys).batches
    declined = (~rows["seen"]).mean()
    assert declined + rows["explored"].mean() > 1.5 * declined
    assert not batch.breaches


def test_a_reference_with_unlabelled_rows_describes_them_all(untrained, shared_data):
    sales = pd.read_parquet(shared_data / "extra" / "sales_fraud.parquet").sample(frac=1, random_state=0)
    inspected = sales["Insp"].astype(str).map({"ok": "no", "fraud": "yes"})
    sales = sales.drop(columns="Insp").assign(loan_id=np.arange(len(sales)), defaulted=inspected)
    keys = {"costs": {"inspect": {"no": 1, "yes": 1}, "pass": {"no": 0, "yes": 10}}, "learner": "boosting"}
    untrained.train(sales[:80_000], **keys)
    reference = untrained.scorer().reference
    assert reference.labelled == pytest.approx(sales["defaulted"][:80_000].notna().mean())
    batch = untrained.examine(sales[-20_000:], sales[-20_000:][LABELS], **keys)
    assert not batch.breaches
    assert not {"true_share", "estimated_share"} & {finding.topic for finding in batch.findings}
