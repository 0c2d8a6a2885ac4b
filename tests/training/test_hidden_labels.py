import numpy as np
import pytest
from lender import Lender, loans
from samples import dataset, risky

from leastcost.checks.training_data import run_checks
from leastcost.labels.history import History
from leastcost.runs.inputs import load_training_data
from leastcost.training.evaluation.outcome import decisions_of, measure
from leastcost.training.plan import Plan
from leastcost.training.selection import build
from leastcost.training.splits import split

DATA = dataset(*risky(4000))
DECISIONS = decisions_of(build(dataset(*risky(2000, seed=1)), Plan(learner="logistic")).model.predictor, DATA)


def test_the_estimate_is_unbiased_and_its_interval_covers_the_truth():
    truth, chances = measure(DATA, DECISIONS, None, 0), np.where(DECISIONS.actions == 0, 1, 0.05)
    hidden = np.random.default_rng(0).random((100, len(DATA))) > chances
    found = [measure(DATA.hiding(each, chances), DECISIONS, None, 0) for each in hidden]
    assert np.mean([each.constant_cost for each in found]) == pytest.approx(truth.constant_cost, rel=0.01)
    assert (
        sum(each.over_constant.low < truth.over_constant.money < each.over_constant.high for each in found)
        >= 90
    )


def test_a_noisy_estimate_does_not_become_the_baseline():
    chances = np.where(DECISIONS.actions == 0, 1, 0.002)
    hidden = np.random.default_rng(0).random((20, len(DATA))) > chances
    found = {measure(DATA.hiding(each, chances), DECISIONS, None, 0).constant_action for each in hidden}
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
    source = History.open(config := lender.configure(memory="5MB", **keys))
    loaded = load_training_data(config, source, run_checks(source, config))
    sides = split(loaded.data, loaded.frame, 0.25)

    assert len(loaded.data) < 5000 and sides.training.has_label.all()
    weights = sides.holdout.sample_weight
    assert (weights.sum(), weights @ sides.holdout.has_label) == pytest.approx((5000, 2500), rel=0.02)
