import numpy as np
import pytest

from leastcost.metrics.hidden import doubly_robust, is_contradicted, propensities
from leastcost.policy.chunks import Chunk
from leastcost.policy.decisions import least, risks
from leastcost.policy.exploration import Exploration, plan_batch

APPROVE, DECLINE, REVIEW = range(3)
COSTS = np.array([[[0, 10], [2, 0], [1.5, 1.5]]], float)


def batch(rows=4000, seed=0, costs=COSTS, reveals=(APPROVE,), share=0.02, slots=None):
    p, exploration = np.random.default_rng(0).beta(1, 4, rows), Exploration(reveals, share)
    risk = risks(np.column_stack([1 - p, p]), costs)
    draws = np.random.default_rng([1, seed]).random(rows)
    offers = exploration.offers(risk, costs, slots or {})
    return Chunk.of(risk, offers=offers, draws=draws), slots or {}, exploration


def choices(**keys):
    chunk, slots, exploration = batch(**keys)
    return plan_batch([chunk], slots, exploration).decide(chunk)


def test_the_expected_regret_is_the_budget_and_goes_where_it_is_cheapest():
    risk, found = batch()[0].risks, choices()
    regret, hidden = risk[:, APPROVE] - risk.min(axis=1), least(risk) != APPROVE
    assert 0.97 < found.propensity @ regret / (0.02 * risk.sum(axis=0).min()) <= 1
    unsure = hidden & (found.propensity < 1)
    assert (
        np.ptp(found.propensity[unsure] * regret[unsure]) < 1e-12 and (found.propensity[~hidden] == 1).all()
    )
    assert (found.actions == np.where(found.explored, APPROVE, least(risk))).all()


@pytest.mark.parametrize("slots", [None, {REVIEW: 200}])
def test_neither_the_order_of_rows_nor_their_chunks_matter(slots):
    chunk, slots, exploration = batch(reveals=(REVIEW,), slots=slots)
    turned = [
        Chunk(*(values[::-1][start : start + 700] for values in chunk)) for start in range(0, 4000, 700)
    ]
    assert plan_batch(turned, slots, exploration).levels == plan_batch([chunk], slots, exploration).levels


def test_a_full_action_gives_up_slots_and_its_propensities_still_count_the_rows():
    runs = [choices(seed=seed, reveals=(REVIEW,), slots={REVIEW: 200}) for seed in range(30)]
    assert all(np.sum(run.actions == REVIEW) <= 200 and 0 < run.explored.sum() <= 100 for run in runs)
    counted = [np.sum(1 / run.propensity[run.actions == REVIEW]) / np.sum(run.propensity > 0) for run in runs]
    assert np.mean(counted) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("large", [[50, 50], [0, 1e9]])
def test_an_action_that_is_ruled_out_is_never_explored(large):
    costs = np.repeat(COSTS, 4000, axis=0)
    costs[::2, APPROVE] = large
    found = choices(costs=costs)
    assert not found.propensity[::2].any() and found.explored[1::2].any()


def test_where_the_baseline_costs_nothing_the_budget_is_a_share_of_the_gain():
    chunk, slots, exploration = batch(costs=np.array([[[-2, 10], [0, 0]]], float))
    assert plan_batch([chunk], slots, exploration).budget == pytest.approx(
        -0.02 * chunk.risks.min(axis=1).sum()
    )


def test_the_doubly_robust_label_averages_to_the_truth_under_a_wrong_forecast():
    y, wrong = np.array([1, -1, -1, -1]), np.tile([0.9, 0.1], (4, 1))
    assert doubly_robust(y, wrong, np.full(4, 0.25)).mean(axis=0) == pytest.approx([0, 1])
    chances = propensities(np.array([1, 1, -1, -1, -1]), np.array([0, np.nan, np.nan, 1, 0.5]))
    assert chances.tolist() == [1, 1, 0, 0, 0.5]


def test_chances_that_the_labels_contradict_are_noticed():
    y = np.repeat([0, -1], [100, 900])
    assert is_contradicted(y, np.full(1000, 0.01)) and not is_contradicted(y, np.full(1000, 0.1))
