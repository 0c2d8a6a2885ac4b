import numpy as np
import pyarrow as pa
import pytest
from lender import Lender, loans
from samples import dataset, risky

from leastcost.checks.training_data import run_checks
from leastcost.labels.source import LabelledSource
from leastcost.runs.inputs import load_training_data
from leastcost.training.evaluation.outcome import decisions_of, measure
from leastcost.training.evaluation.segments import by_segment
from leastcost.training.plan import Plan
from leastcost.training.selection import build
from leastcost.training.splits import split

DATA = dataset(*risky(4000))
DECISIONS = decisions_of(build(dataset(*risky(2000, seed=1)), Plan(learner="logistic")).model.predictor, DATA)


def test_the_estimate_is_unbiased_and_its_interval_covers_the_truth():
    truth, propensities = measure(DATA, DECISIONS, None, 0), np.where(DECISIONS.actions == 0, 1, 0.05)
    hidden = np.random.default_rng(0).random((100, len(DATA))) > propensities
    found = [measure(DATA.hiding(each, propensities), DECISIONS, None, 0) for each in hidden]
    assert np.mean([each.constant_cost for each in found]) == pytest.approx(truth.constant_cost, rel=0.01)
    assert (
        sum(each.over_constant.low < truth.over_constant.money < each.over_constant.high for each in found)
        >= 90
    )


def only_segment(hidden, propensities):
    (table,) = by_segment(
        DATA.hiding(hidden, propensities), DECISIONS, pa.table({"s": ["a"] * len(DATA)}), "1"
    )
    return table.segments[0]


@pytest.mark.parametrize("propensity", [0.2, 0.02])
def test_a_segments_figures_are_unbiased_estimates_for_all_its_rows(propensity):
    declined, good = DECISIONS.actions == 1, DATA.y == 0
    cost = np.sum(declined & good) + 10 * np.sum(~declined & ~good)
    truth = np.array([declined[good].mean(), 1 - good.mean(), 1 - cost / good.sum()])
    propensities = np.where(declined, propensity, 1)
    found = [
        only_segment(each, propensities)
        for each in np.random.default_rng(0).random((100, 4000)) > propensities
    ]
    low, value, high = np.transpose(
        [[(f.low, f.value, f.high) for f in (s.errors["0"], s.observed["1"], s.savings)] for s in found]
    )
    assert value.mean(axis=1) == pytest.approx(truth, abs=0.01) and truth[0] > 0.3
    assert (((truth >= low.T) & (truth <= high.T)).mean(axis=0) >= 0.9).all()
    assert (high - low).mean() < 0.2


def test_a_segment_claims_nothing_where_the_hidden_rows_had_no_chance():
    found = only_segment(DECISIONS.actions == 1, 1.0 - DECISIONS.actions)
    assert (found.errors, found.observed, found.savings, found.saved) == ({}, {}, None, None)
    assert found.actions["1"].value == pytest.approx(DECISIONS.actions.mean())


def test_a_noisy_estimate_does_not_become_the_baseline():
    propensities = np.where(DECISIONS.actions == 0, 1, 0.002)
    hidden = np.random.default_rng(0).random((20, len(DATA))) > propensities
    found = {measure(DATA.hiding(each, propensities), DECISIONS, None, 0).constant_action for each in hidden}
    assert found == {measure(DATA, DECISIONS, None, 0).constant_action}


def test_rows_with_no_chance_of_a_label_add_nothing():
    declined = DECISIONS.actions == 1
    found = measure(DATA.hiding(declined, 1.0 - declined), DECISIONS, None, 0)
    assert (found.cost, found.savings) == (pytest.approx(10 * DATA.y[~declined].sum()), 0)
    assert (found.rows, found.coverage.no_chance) == (np.sum(~declined), declined.sum())


@pytest.mark.parametrize("keys", [{"reveals": ["approve"]}, {"checks": {"null_labels": 1}}])
def test_unlabelled_rows_reach_the_holdout_but_no_learner_and_keep_their_weight_in_a_sample(tmp_path, keys):
    lender, rows = Lender(tmp_path), loans(20_000)
    lender.write("training.parquet", rows.assign(defaulted=rows["defaulted"].where(rows["debt"] < 0)))
    source = LabelledSource.open(config := lender.configure(memory="5MB", **keys))
    loaded = load_training_data(config, source, run_checks(source, config))
    sides = split(loaded.data, loaded.frame, 0.25)

    assert len(loaded.data) < 5000 and sides.training.has_label.all()
    weights = sides.holdout.sample_weight
    assert (weights.sum(), weights @ sides.holdout.has_label) == pytest.approx((5000, 2500), rel=0.02)
