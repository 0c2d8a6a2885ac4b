"""Under `capacity_per`, the holdout and the backtest ration as the live loop does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import dataset, risky

from leastcost.policy.chunks import Chunk
from leastcost.policy.demand import Volumes, WeightedRisks
from leastcost.policy.exploration import Exploration
from leastcost.policy.quota import Quota
from leastcost.policy.settlement import settle
from leastcost.training import policy
from leastcost.training.evaluation.outcome import decisions_of
from leastcost.training.plan import Plan
from leastcost.training.policy import Policy, decide
from leastcost.training.selection import build
from leastcost.training.splits import split

FRAME, Y = risky(3200)
DAY, PHASE = np.divmod(np.arange(3200) / 160, 1)
DATA = dataset(FRAME, Y, capacity={"1": 10}, time=DAY + PHASE, per="day", period=DAY, phase=PHASE)
P = 1 / (1 + np.exp(np.outer(1.5 * FRAME["x"] - 2, [1, -1])))
RISK = P[:, ::-1] * [10, 1]


def replayed(data, p, held):
    rows = data.held_out(held)
    return decide(rows, p[held], p[rows.past.rows])


def a_day(flagged, days):
    return pd.Series(flagged).groupby(days).sum()


def test_the_holdout_is_decided_as_a_plain_replay_decides_it():
    sides = split(DATA, FRAME, 0.25)
    predictor = build(sides.training, Plan(learner="logistic")).model.predictor
    found = decisions_of(predictor, sides.holdout)

    usual = predictor.probabilities(sides.training.X, DATA.costs)[:, ::-1] * [10, 1]
    volumes = Volumes.of("day", DAY[:2400], PHASE[:2400], np.ones(2400))
    quota = Quota({"1": 10}, ("0", "1"), volumes, WeightedRisks.known(Chunk.of(usual)))
    risk, usage, expected = found.probabilities[:, ::-1] * [10, 1], {}, []
    for batch in np.arange(800).reshape(-1, 20):
        chunk = Chunk.of(risk[batch], periods=DAY[2400 + batch], phases=PHASE[2400 + batch])
        usage = (settled := settle([chunk], quota, usage=usage)).usage
        expected += settled.decide(chunk).actions.tolist()
    assert found.actions.tolist() == expected
    assert a_day(found.actions, DAY[2400:]).between(8, 10).all()


def test_the_evenings_rows_change_no_decision_of_the_morning():
    evening, held = PHASE >= 0.5, DAY >= 19
    flood = np.where((evening & held)[:, None], [0.01, 0.99], P)
    calm, flooded = (replayed(DATA, p, held) for p in (P, flood))
    assert calm[:80].tolist() == flooded[:80].tolist() and calm[:80].any() and flooded.sum() == 10
    assert not decide(DATA.take(held), flood[held])[:80].any()


def test_a_day_that_the_holdout_joins_late_has_only_its_share_of_the_slots():
    assert replayed(DATA, P, np.arange(3200) >= 3200 - 64).sum() == 10 * 64 / 160


@pytest.mark.parametrize("most", [200_000, 250])
@pytest.mark.parametrize("limit", [40, "10%"])
def test_a_row_that_stands_for_many_takes_as_many_slots(monkeypatch, most, limit):
    monkeypatch.setattr(policy, "MOST_STAND_INS", most)
    data, held = replace(DATA, prior_ratio=np.array([3.0, 1]), capacity={"1": limit}), DAY >= 10
    weights = np.where(Y, 1, 3)[held]
    slots = 40 if limit == 40 else a_day(weights, DAY[held]) / 10
    used = a_day(weights * replayed(data, P, held), DAY[held]) / slots
    # Shrunk, some rows have no copy, and so the limit holds only roughly.
    assert used.max() <= (1 if most > 250 else 1.15) and used.mean() > 0.75


def test_exploring_stays_within_each_days_limit_from_one_step_to_the_next():
    live, actions, explored = Policy(Exploration((1,), 0.05)), [], 0
    for step in np.split(np.arange(1600, 3200), [250, 900]):
        rows = DATA.held_out(np.isin(np.arange(3200), step), DAY < 10)
        live.learn(rows.past, RISK[rows.past.rows])
        choices = live.choose(rows, RISK[step], np.random.default_rng(len(step)).random(len(step)))
        actions, explored = [*actions, *choices.actions], explored + choices.explored.sum()
    assert a_day(actions, DAY[1600:]).max() == 10 and explored
