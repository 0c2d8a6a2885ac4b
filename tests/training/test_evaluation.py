import numpy as np
import pandas as pd
import pytest
from samples import dataset, risky
from scipy.stats import bootstrap

from leastcost.metrics.evidence import bootstrap_gain
from leastcost.training.evaluation.diagnostics import diagnose
from leastcost.training.evaluation.outcome import decisions_of, measure
from leastcost.training.plan import Plan
from leastcost.training.policy import decide
from leastcost.training.selection import build

FIVE = pd.DataFrame({"x": range(5)}), [0, 0, 0, 0, 1]


def test_the_interval_is_that_of_a_plain_paired_bootstrap():
    ours, theirs = np.random.default_rng(0).exponential([[1.0], [1.2]], (2, 2000))
    plain = bootstrap((theirs - ours,), np.sum, n_resamples=2000, method="percentile", random_state=0)
    found = bootstrap_gain(ours, theirs)
    assert (found.low, found.high) == pytest.approx(tuple(plain.confidence_interval), abs=15)


def test_rows_of_one_group_count_as_one_piece_of_evidence():
    saved, groups = np.repeat([3.0, -1, 2, -2, 1], 100), np.repeat(np.arange(5), 100)
    assert bootstrap_gain(0 * saved, saved, groups).low < 0 < bootstrap_gain(0 * saved, saved).low


def test_the_baseline_is_the_cheapest_unlimited_action_at_the_true_priors():
    assert dataset(*FIVE).baseline == 1
    assert dataset(*FIVE, capacity={"1": 2}).baseline == 0
    rare = dataset(*FIVE, prior_ratio=np.array([3, 1]))
    assert (rare.baseline, rare.evidence.cost(0).tolist()) == (0, [0, 0, 0, 0, 10])


def test_slots_go_to_the_riskiest_rows():
    p = np.array([0.3, 0.9, 0.01, 0.5, 0.2])
    assert decide(dataset(*FIVE, capacity={"1": 2}), np.column_stack([1 - p, p])).tolist() == [0, 1, 0, 1, 0]


def test_the_outcome_and_its_diagnostics_are_those_of_a_hand_count():
    data, plan = dataset(*risky(1000)), Plan(learner="logistic")
    predictor, blind = (build(data, each).model.predictor for each in (plan, plan.cost_blind()))
    decisions = decisions_of(predictor, data)
    flagged = decisions.probabilities[:, 1] >= 1 / 11
    alarms, misses = np.sum(flagged & (data.y == 0)), np.sum(~flagged & (data.y == 1))

    outcome, diagnostics = measure(data, decisions, blind, 0), diagnose(data, predictor, decisions, 0)
    assert outcome.cost == data.evidence.cost(decisions.actions).sum() == alarms + 10 * misses
    assert outcome.savings == pytest.approx(1 - outcome.cost / np.sum(data.y == 0))
    assert diagnostics.confusion_money == [[0, 10 * misses], [alarms, 0]]
    assert diagnostics.sweep.threshold == pytest.approx(1 / 11)
    assert list(diagnostics.importance) == ["x", "noise"]
