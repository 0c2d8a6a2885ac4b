import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from leastcost.policy.chunks import Choices, Chunk
from leastcost.policy.demand import Volumes, WeightedRisks
from leastcost.policy.exploration import Exploration
from leastcost.policy.quota import Quota
from leastcost.policy.settlement import settle

pytestmark = pytest.mark.filterwarnings("error")


def batch(rows, seed=0, rounded=False):
    """The first action spends nothing."""
    random = np.random.default_rng(seed)
    risks, spends = random.uniform(0, 10, (rows, 3)), random.uniform(1, 5, (rows, 3)) * [0, 1, 1]
    risks, spends = (each.round() if rounded else each for each in (risks, spends))
    return Chunk.of(risks, spends=spends, draws=random.random(rows))


def decided(chunk, slots, money, exploration=None, size=None):
    starts = range(0, len(chunk.risks), size := size or len(chunk.risks))
    pieces = [chunk.take(slice(start, start + size)) for start in starts]
    settled = settle(pieces, slots, exploration, money=money)
    return Choices(*map(np.concatenate, zip(*map(settled.decide, pieces, starts), strict=True)))


def cost(chunk, actions):
    return chunk.risks[np.arange(len(actions)), actions].sum()


@pytest.mark.parametrize("seed", range(12))
def test_it_is_within_one_rows_gain_of_an_integer_program(seed):
    chunk, money, slots = batch(40, seed, rounded=seed % 3 == 0), 10.0 + 3 * seed, {1: 4} if seed % 2 else {}
    limits = [
        LinearConstraint(np.kron(np.eye(40), np.ones(3)), 1, 1),
        LinearConstraint(chunk.spends.ravel(), ub=money),
        LinearConstraint(np.tile([0, 1, 0], 40), ub=slots.get(1, 40)),
    ]
    best, actions = (
        milp(chunk.risks.ravel(), constraints=limits, integrality=1),
        decided(chunk, slots, money).actions,
    )
    assert chunk.spent(actions).sum() <= money and np.sum(actions == 1) <= slots.get(1, 40)
    assert best.fun - 1e-6 <= cost(chunk, actions) <= best.fun + (chunk.risks[:, :1] - chunk.risks).max()
    np.testing.assert_array_equal(decided(chunk, slots, money, size=7).actions, actions)


def test_a_spend_of_one_is_a_limit_that_actions_share_and_equal_rows_fill_it():
    chunk = Chunk.of(np.tile([5.0, 1, 2], (100, 1)), spends=np.tile([0.0, 1, 1], (100, 1)))
    assert np.bincount(decided(chunk, {}, 30).actions).tolist() == [70, 30]
    assert np.bincount(decided(chunk, {1: 10}, 30).actions).tolist() == [70, 10, 20]
    assert not decided(chunk, {}, 0).actions.any() and decided(chunk, {}, 1e9).actions.all()


def test_a_row_that_alone_passes_the_budget_does_not_block_the_others():
    chunk = Chunk.of(
        np.array([[9000.0, 0], [3, 0], [np.nan, 0], [2, 0]]), spends=np.array([[0, 900.0], *[[0, 1]] * 3])
    )
    assert decided(chunk, {}, 5).actions.tolist() == [0, 1, -1, 1]


def test_the_price_is_what_more_money_buys():
    chunk = batch(5000)
    bought = cost(chunk, decided(chunk, {}, 2000).actions) - cost(chunk, decided(chunk, {}, 2100).actions)
    assert settle([chunk], {}, money=2050).money_price == pytest.approx(bought / 100, rel=0.05)


@pytest.mark.parametrize("exploration", [None, Exploration((), 0.01)])
def test_a_days_batches_share_it_and_come_near_hindsight(exploration):
    volumes = Volumes(per="day", starts=[0], rows=[1000], phases=np.linspace(0, 1, 201).tolist())
    quota = Quota({"b": "100%", "c": 60}, ("a", "b", "c"), volumes, WeightedRisks.known(batch(2000, 1)), 400)
    day, usage, actions = batch(1000)._replace(phases=np.linspace(0, 1, 1000)), {}, []
    for rows in np.array_split(np.arange(1000), 10):
        usage = (settled := settle([day.take(rows)], quota, exploration, usage)).usage
        actions = np.append(actions, settled.choices.actions).astype(int)
    gain, best = (
        cost(day, 0 * each) - cost(day, each) for each in (actions, decided(day, {2: 60}, 400).actions)
    )
    assert 380 < day.spent(actions).sum() <= 400 and np.sum(actions == 2) <= 60 and gain > 0.9 * best
    assert settled.limits[2].left == 60 - np.sum(actions == 2)
    assert settled.money_left == pytest.approx(400 - day.spent(actions).sum())


@pytest.mark.parametrize(
    ("slots", "money"), [({}, np.inf), ({1: 300}, np.inf), ({1: 2000}, 9000.0), ({}, 300.0)]
)
def test_a_control_group_keeps_the_limits_and_its_propensities_are_true(slots, money):
    chunk = batch(40_000)
    plain, found = (decided(chunk, slots, money, each, 9000) for each in (None, Exploration((), 0.02)))
    assert chunk.spent(found.actions).sum() <= money and np.sum(found.actions == 1) <= slots.get(1, np.inf)
    assert 0 < cost(chunk, found.actions) - cost(chunk, plain.actions) < 0.023 * chunk.risks[:, 0].sum()
    drawable = found.propensity < 1
    weights = np.bincount(found.actions[drawable], 1 / found.propensity[drawable])
    noise = np.sqrt(np.bincount(found.actions[drawable], found.propensity[drawable] ** -2.0))
    assert found.explored.any() and (np.abs(weights - drawable.sum()) < 3.5 * noise).all()


def test_a_control_group_that_crowds_a_budget_keeps_to_its_share_and_tells_its_cost():
    random = np.random.default_rng(0)
    risks = np.column_stack([np.full(20_000, 40.0), 40 - random.lognormal(2, 1.2, 20_000)])
    chunk = Chunk.of(risks, spends=np.ones_like(risks) * [0, 1], draws=random.random(20_000))
    plain, found = (decided(chunk, {}, 4000.0, each, 9000) for each in (None, Exploration((), 0.02)))
    extra = cost(chunk, found.actions) - cost(chunk, plain.actions)
    assert found.spent.sum() == pytest.approx(extra) and 0.8 < extra / (0.02 * risks[:, 1].sum()) < 1.05
