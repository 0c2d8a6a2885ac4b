import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from leastcost.errors import ConfigError
from leastcost.policy.capacity import ration
from leastcost.policy.decisions import least
from leastcost.policy.limits import slots
from leastcost.policy.transport import margins


def cheapest_total(risks, limits):
    """The optimum of the transport problem, from a linear program."""
    rows, actions = risks.shape
    takers = sparse.kron(np.ones((1, rows)), np.eye(actions)[list(limits)])
    one_each = sparse.kron(sparse.eye(rows), np.ones((1, actions)))
    return linprog(risks.ravel(), takers, list(limits.values()), one_each, np.ones(rows)).fun


def total(risks, actions):
    return risks[np.arange(len(risks)), actions].sum()


def random_problem(seed, rows):
    random = np.random.default_rng(seed)
    actions = random.integers(2, 7)
    shape = (rows, actions)
    risks = [
        random.normal(size=shape),
        random.integers(0, 3, shape).astype(float),
        random.integers(0, 30, shape) / 10,
        random.lognormal(size=(rows, 1)) * random.random(actions) + random.random(actions),
        random.random((4, actions))[random.integers(0, 4, rows)],
    ][seed % 5]
    limited = random.permutation(actions)[: random.integers(1, actions)]
    return risks, {int(action): int(random.integers(0, rows // actions + 2)) for action in limited}


def assign(risks, limits):
    rationing = ration([risks], limits)
    return rationing.decide(risks), rationing.shadow_prices


def in_chunks(risks, limits, cuts):
    chunks = np.split(risks, cuts)
    rationing = pickle.loads(pickle.dumps(ration(chunks, limits)))
    parts = [rationing.decide(chunk, first) for chunk, first in zip(chunks, [0, *cuts], strict=True)]
    return np.concatenate(parts), rationing.shadow_prices


def test_one_limited_action_goes_to_the_rows_that_it_helps_most():
    actions, shadow_prices = assign(np.array([[5.0, 1], [9, 1], [0, 1], [3, 1], [7, 1]]), {1: 2})
    assert actions.tolist() == [0, 1, 0, 0, 1]
    assert shadow_prices == {1: 4}


def test_a_row_gives_up_its_favourite_when_another_needs_it_more():
    actions, _ = assign(np.array([[10.0, 0, 1], [9, 0, 9]]), {1: 1, 2: 1})
    assert actions.tolist() == [2, 1]


@pytest.mark.parametrize("seed", range(60))
def test_cost_and_shadow_prices_match_a_linear_program(seed):
    risks, limits = random_problem(seed, rows=[3, 25, 80][seed % 3])
    actions, shadow_prices = assign(risks, limits)
    best = cheapest_total(risks, limits)
    assert total(risks, actions) == pytest.approx(best, abs=1e-8)
    for action, limit in limits.items():
        assert np.count_nonzero(actions == action) <= limit
        with_one_more = cheapest_total(risks, {**limits, action: limit + 1})
        assert shadow_prices[action] == pytest.approx(best - with_one_more, abs=1e-8)


@pytest.mark.parametrize("seed", range(25))
def test_the_result_is_the_same_in_any_chunks_and_with_little_memory(seed, monkeypatch):
    risks, limits = random_problem(seed, rows=1500)
    risks[::17] = np.nan
    expected, expected_prices = assign(risks, limits)
    monkeypatch.setattr(margins, "_ALWAYS_KEPT", 1)
    cuts = sorted(np.random.default_rng(seed).integers(0, 1500, 4).tolist())
    actions, shadow_prices = in_chunks(risks, limits, cuts)
    assert actions.tolist() == expected.tolist()
    assert shadow_prices == expected_prices


def test_among_equal_rows_the_earliest_get_the_slots():
    actions, shadow_prices = in_chunks(np.tile([5.0, 1, 2], (7, 1)), {1: 2, 2: 3}, cuts=[1, 1, 4])
    assert actions.tolist() == [1, 1, 2, 2, 2, 0, 0]
    assert shadow_prices == {1: 4, 2: 3}


@pytest.mark.parametrize("limited", [(0,), (1,), (3,), (0, 2), (1, 2, 3)])
def test_a_limit_that_does_not_bind_changes_no_decision_even_in_ties(limited):
    risks = np.random.default_rng(0).choice([0.3, 0.1 + 0.2, 0.5], (300, 4))
    free = least(risks)
    actions, _ = assign(risks, {action: np.count_nonzero(free == action) for action in limited})
    assert actions.tolist() == free.tolist()


def test_an_undecidable_row_takes_no_slot():
    actions, _ = assign(np.array([[np.nan, 0], [9, np.nan], [2, 1]]), {1: 1})
    assert actions.tolist() == [-1, -1, 1]


def test_an_empty_batch_is_assigned():
    actions, shadow_prices = assign(np.empty((0, 3)), {1: 5, 2: 0})
    assert (actions.tolist(), shadow_prices) == ([], {1: 0, 2: 0})


def test_a_forbidding_cost_does_not_blur_small_differences():
    risks = np.array([[1.0, 0.999, 1e300], [1.0, 0.998, 1e300]])
    assert assign(risks, {1: 1, 2: 1})[0].tolist() == [0, 1]


def test_a_large_batch_is_rationed_in_a_fraction_of_its_size():
    class Batch:
        def __iter__(self):
            return (np.random.default_rng(seed).random((20_000, 3)) for seed in range(150))

    tracemalloc.start()
    rationing = ration(Batch(), {2: 900_000})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3_000_000 * 3 * 8 / 4
    avoided = np.concatenate([risks[:, :2].min(axis=1) - risks[:, 2] for risks in Batch()])
    chosen = np.concatenate([rationing.decide(risks, 20_000 * i) == 2 for i, risks in enumerate(Batch())])
    assert np.array_equal(chosen, avoided >= np.partition(avoided, -900_000)[-900_000])


def test_chunks_that_can_be_read_only_once_are_refused():
    with pytest.raises(TypeError, match="several times"):
        ration(iter([np.zeros((1, 2))]), {0: 1})


@pytest.mark.parametrize(
    ("limit", "rows", "expected"), [(500, 10, 500), ("2%", 149, 2), ("29%", 100, 29), ("0.5%", 1000, 5)]
)
def test_a_share_of_the_batch_is_rounded_down_exactly(limit, rows, expected):
    assert slots({"review": limit}, ("approve", "review"), rows) == {1: expected}


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"reveiw": 1}, "Did you mean 'review'"),
        ({"review": 1, "approve": 1}, "every action"),
        ({"review": 0.02}, "whole number"),
        ({"review": -1}, "whole number"),
        ({"review": "120%"}, "up to 100%"),
    ],
)
def test_bad_limits_are_refused(limits, message):
    with pytest.raises(ConfigError, match=message):
        slots(limits, ("approve", "review"), 10)
