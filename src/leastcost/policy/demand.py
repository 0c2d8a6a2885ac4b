"""What is yet to come in a day, week or month, as training saw it: how many rows, and at what risks."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from leastcost.columns.values import to_frame
from leastcost.costs.table import CostTable
from leastcost.policy.budget import Budget
from leastcost.policy.chunks import Chunk
from leastcost.policy.decisions import risks
from leastcost.thinning import draw

DEMAND = "demand.parquet"
# No cost reads columns of such names.
WEIGHT, PROBABILITY = "leastcost: weight", "leastcost: p {}"
RECENT_PERIODS = 91
SAMPLED_ROWS = 5000
MOST_STAND_INS = 100_000
# In a forecast of the volume, the usual one counts for as much as this share of a period.
USUAL = 0.5


class Volumes(BaseModel, frozen=True):
    """The `rows` of recent periods, by their `starts`, and quantiles of how far into one a row comes."""

    per: str
    starts: list[float]
    rows: list[float]
    phases: list[float]

    @classmethod
    def of(cls, per: str, starts: np.ndarray, phases: np.ndarray, weights: np.ndarray) -> Self:
        distinct, place = np.unique(starts, return_inverse=True)
        # The data may begin and end in the middle of a period.
        whole = np.arange(len(distinct))[slice(1, -1) if len(distinct) > 2 else slice(None)][-RECENT_PERIODS:]
        recent, shares = np.isin(place, whole), np.linspace(0, 1, 201)
        quantiles = np.quantile(phases[recent], shares, method="inverted_cdf", weights=weights[recent])
        rows = np.bincount(place, weights)[whole]
        return cls(per=per, starts=distinct[whole].tolist(), rows=rows.tolist(), phases=quantiles.tolist())

    def to_come(self, start: float, phase: float, seen: int) -> int:
        """After `seen` rows, the latest at `phase`. Among rows of one time, their count tells how far."""
        rows, weekday = np.array(self.rows), (np.array(self.starts) - start) % 7 == 0
        rows = rows[weekday] if self.per == "day" and weekday.sum() >= 4 else rows
        earliest, latest = np.mean(np.less(self.phases, phase)), np.mean(np.less_equal(self.phases, phase))
        done = np.clip(seen / rows, earliest, latest).mean()
        expected = (1 - done) * (seen + USUAL * rows.mean()) / (done + USUAL)
        # Batches need not come in order of time, so a period that has had very few rows is not over.
        return round(max(expected, np.quantile(rows, 0.1) - seen))


@dataclass(frozen=True)
class WeightedRisks:
    """Rows of `risks` and `spends` [row, action], each of which stands for so many."""

    risks: np.ndarray
    spends: np.ndarray
    weights: np.ndarray

    @classmethod
    def known(cls, rows: Chunk, weights: np.ndarray | float = 1.0) -> Self:
        priced, spends = np.isfinite(rows.risks).all(axis=1), rows.spends
        spends = spends[priced] if spends.shape[1] else np.zeros_like(rows.risks[priced])
        return cls(rows.risks[priced], spends, np.broadcast_to(weights, len(priced))[priced])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def counting_as(self, rows: float) -> Self:
        return replace(self, weights=self.weights * rows / (self.weights.sum() or 1))

    def thinned(self, limited: Sequence[int], size: int) -> Self:
        drawn, weights = self.sample(limited, size)
        return type(self)(self.risks[drawn], self.spends[drawn], weights)

    def sample(self, limited: Sequence[int], size: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions and their new weights. Half go by what a slot would gain, as few rows set its price."""
        if len(self.risks) <= size:
            return np.arange(len(self.risks)), self.weights
        gain = self.weights * self._gains(limited)
        inclusion = np.minimum(size / 2 * (self.weights / self.weights.sum() + gain / (gain.sum() or 1)), 1)
        drawn = draw(inclusion, seed=0)
        return drawn, (self.weights / inclusion)[drawn]

    def stand_ins(self, limited: Sequence[int], rows: int) -> list[Chunk]:
        """Chunks that together stand for about so many rows, evenly spaced in order of gain."""
        if rows < 1 or not len(self.risks):
            return []
        order, copies = np.argsort(self._gains(limited), kind="stable"), -(-rows // MOST_STAND_INS)
        reach, size = np.cumsum(self.weights[order]), rows // copies
        ranks = np.searchsorted(reach, (np.arange(size) + 0.5) * reach[-1] / size)
        return [Chunk.of(self.risks[order[ranks]], spends=self.spends[order[ranks]])] * copies

    def _gains(self, limited: Sequence[int]) -> np.ndarray:
        return np.delete(self.risks, limited, axis=1).min(axis=1) - self.risks.min(axis=1)


@dataclass(frozen=True)
class Demand:
    """`sample` has holdout rows: their weights, probabilities and the columns that costs and spends read."""

    volumes: Volumes
    sample: pa.Table

    @classmethod
    def learn(
        cls,
        volumes: Volumes,
        rows: pa.Table,
        p: np.ndarray,
        costs: np.ndarray,
        weights: np.ndarray,
        limited: Sequence[int],
    ) -> Self:
        drawn, standing = WeightedRisks(risk := risks(p, costs), risk[:, :0], weights).sample(
            limited, SAMPLED_ROWS
        )
        numbers = {
            PROBABILITY.format(code): each for code, each in enumerate(p[drawn].reshape(len(drawn), -1).T)
        }
        kept = dict(zip(rows.column_names, rows.take(drawn).columns, strict=True))
        return cls(volumes, pa.table({**kept, **numbers, WEIGHT: standing}))

    def risks(self, costs: CostTable, budget: Budget | None) -> WeightedRisks:
        """The sample's, under today's costs."""
        names = [name for name in self.sample.column_names if name.startswith(PROBABILITY.format(""))]
        p = np.column_stack(self.sample.select(names).columns).reshape(
            len(self.sample), -1, len(costs.classes)
        )
        frame = to_frame(self.sample)
        rows = Chunk.of(risks(p, costs.array(frame, strict=False)))
        rows = rows._replace(spends=budget.spends(frame, decided=False)) if budget else rows
        return WeightedRisks.known(rows, self.sample[WEIGHT].to_numpy())

    def dump(self) -> bytes:
        described = self.sample.replace_schema_metadata({"volumes": self.volumes.model_dump_json()})
        pq.write_table(described, file := io.BytesIO())
        return file.getvalue()

    @classmethod
    def load(cls, content: bytes) -> Self:
        sample = pq.read_table(pa.BufferReader(content))
        return cls(Volumes.model_validate_json(sample.schema.metadata[b"volumes"]), sample)
