"""Deciding rows in memory as scoring would have: through `settle`, one batch after another."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from leastcost.policy.chunks import Choices, Chunk
from leastcost.policy.decisions import least, risks
from leastcost.policy.demand import SAMPLED_ROWS, WeightedRisks
from leastcost.policy.exploration import Exploration
from leastcost.policy.limits import read_limit, slots
from leastcost.policy.quota import Quota, Usage
from leastcost.policy.settlement import settle
from leastcost.training.dataset import Dataset, Past

BATCHES_A_PERIOD = 8
MOST_STAND_INS = 200_000


@dataclass
class Policy:
    """Under a `quota`, rows come in batches by their time, and `usage` is carried from call to call.

    Without one, each period is a batch, or else all the rows are. That is hindsight, and far quicker.
    Where the rows are a sample of too many to replay, the quota and those rows are shrunk to `scale`.
    """

    exploration: Exploration | None = None
    quota: Quota | None = None
    usage: Mapping[float, Usage] = field(default_factory=dict)
    scale: float = 1.0

    def learn(self, past: Past, risk: np.ndarray) -> Self:
        """Learns the price of a slot from earlier rows. `risk` is that of `past.sample`.

        The first time, a period that has begun loses its earlier rows' share of the slots.
        """
        data, actions = past.sample, past.sample.table.actions
        affordable = max(MOST_STAND_INS / max(past.volumes.rows), 1 / data.sample_weight.mean())
        scale = self.scale if self.quota else min(affordable, 1)
        capacity = {
            name: int(rows * scale) if isinstance(rows := read_limit(limit), int) else limit
            for name, limit in data.capacity.items()
        }
        volumes = past.volumes.model_copy(update={"rows": [scale * rows for rows in past.volumes.rows]})
        usual = WeightedRisks.known(data.chunk(risk), data.sample_weight)
        usual = usual.thinned(list(slots(capacity, actions, 0)), SAMPLED_ROWS)
        quota = Quota(capacity, actions, volumes, usual, data.money * scale)
        usage = dict(self.usage)
        for start, (earlier, share) in ({} if self.quota else past.shared).items():
            limits = slots(capacity, actions, round(scale * earlier / share))
            taken = Counter({action: round(most * share) for action, most in limits.items()})
            usage[start] = Usage(
                round(scale * earlier), taken=taken, spent=np.nan_to_num(quota.budget, posinf=0) * share
            )
        self.quota, self.usage, self.scale = quota, usage, scale
        return self

    def choose(self, data: Dataset, risk: np.ndarray, draws: np.ndarray | None = None) -> Choices:
        """To explore, it needs a uniform draw for each row."""
        known, batch = {}, np.zeros(len(data))
        if self.exploration and draws is not None:
            limited = slots(data.capacity, data.table.actions, 0)
            known = {"offers": self.exploration.offers(risk, data.costs, limited), "draws": draws}
        if data.period is not None and data.phase is not None:
            known |= {"periods": data.period, "phases": data.phase}
            batch = BATCHES_A_PERIOD * (data.period + data.phase * bool(self.quota)) // 1
        chunk, weights, choices = data.chunk(risk, **known), data.sample_weight, Choices.blank(len(data))
        is_sample = data.capacity and not np.allclose(weights, 1 / self.scale)
        for _, rows in sorted(pd.Series(batch).groupby(batch).indices.items()):
            own = chunk.take(rows)
            if is_sample:
                limits, money = self._share(data, own, weights[rows])
                settled = settle([own], limits, self.exploration, money=money)
            else:
                capacity = self.quota or slots(data.capacity, data.table.actions, len(rows))
                settled = settle([own], capacity, self.exploration, self.usage, data.money)
                self.usage = settled.usage
            choices.fill(rows, settled.decide(own))
        return choices

    def _share(self, data: Dataset, own: Chunk, weights: np.ndarray) -> tuple[dict[int, int], float]:
        """The slots and money of a sample. A row that stands for many takes many, so copies of it compete."""
        real = max(round(weights.sum()), 1)
        size = max(round(real * self.scale), 1) if self.quota else min(real, MOST_STAND_INS)
        copied = np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) * weights.sum() / size)
        allowed = slots(data.capacity, data.table.actions, real)
        limits = {action: most * size // real for action, most in allowed.items()}
        copies = own.take(copied)
        settled = settle([copies], self.quota or limits, usage=self.usage, money=data.money * size / real)
        self.usage, theirs = settled.usage, settled.decide(copies).actions
        prices = np.zeros(own.risks.shape[1])
        prices[list(settled.limits)] = [limit.one_more_saves for limit in settled.limits.values()]
        # A row with no copy goes by the price. Another follows its last copy, which is the first to lose out.
        priced = prices + (settled.money_price * own.spends if own.spends.shape[1] else 0)
        actions = least(own.risks + priced * (1 + 1e-9))
        actions[copied] = theirs
        limits = {
            a: int(np.sum(actions == a) + (limit.slots - np.sum(theirs == a)) * len(weights) // size)
            for a, limit in settled.limits.items()
        }
        return limits, own.spent(actions).sum() if own.spends.shape[1] else np.inf


def decide(data: Dataset, probabilities: np.ndarray, earlier: np.ndarray | None = None) -> np.ndarray:
    """`earlier` are the probabilities of `data.past.sample`. Without them, periods get hindsight."""
    usual = risks(earlier, data.past.sample.costs) if data.past and earlier is not None else None
    return within_capacity(data, risks(probabilities, data.costs), usual)


def within_capacity(data: Dataset, risk: np.ndarray, usual: np.ndarray | None = None) -> np.ndarray:
    """As `decide`, from risks."""
    if not data.capacity:
        return least(risk)
    policy = Policy().learn(data.past, usual) if data.past and usual is not None else Policy()
    return policy.choose(data, risk).actions
