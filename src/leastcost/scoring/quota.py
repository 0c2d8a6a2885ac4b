"""`capacity_per`: slots that all the batches of a day, week or month share.

A batch competes for what is left with stand-ins for the rows that are yet to come. What it takes is
written to the store, under a lock, before any decision is given out.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from leastcost.columns.times import describe_time
from leastcost.config import Config
from leastcost.costs.table import CostTable
from leastcost.errors import ConfigError
from leastcost.io.location import Location
from leastcost.io.locks import confirm, lock
from leastcost.io.records import FORMAT, read_record
from leastcost.policy.capacity import ration
from leastcost.policy.demand import DEMAND, Demand, WeightedRisks
from leastcost.policy.exploration import Choices, Exploration, plan_batch
from leastcost.policy.limits import slots
from leastcost.scoring.summary import Limit
from leastcost.scoring.verdicts import Verdicts
from leastcost.store.versions import Store, Version

CLAIM_SAMPLE = 64
# Beside the period's own rows so far, those of training and of the last periods each count as so many rows.
PRIOR_ROWS, LAST_PERIODS = 25, 5


class Claim(BaseModel, frozen=True):
    """One batch's rows in a period, how far into it the latest came, and the slots that they took.

    `risks` is a sample of theirs, by action, whose rows stand for so many as their `weights`.
    """

    rows: int
    phase: float
    taken: dict[str, int]
    risks: dict[str, list[float]] = {}
    weights: list[float] = []


class Claims(BaseModel, frozen=True):
    """By a hash of the rows, so that rows which are decided again do not count twice."""

    format: int = FORMAT
    claims: dict[str, Claim] = {}


@dataclass(frozen=True)
class Quota:
    folder: Location
    time: str
    capacity: Mapping[str, int | str]
    costs: CostTable
    demand: Demand

    @classmethod
    def of(cls, config: Config, version: Version, costs: CostTable) -> Self:
        per = config.capacity_per
        demand = Demand.load(version.read(DEMAND)) if DEMAND in version.manifest.files else None
        if not (demand and demand.volumes.per == per and {*costs.columns} <= {*demand.sample.column_names}):
            raise ConfigError(
                f"Version {version.name} cannot honour `capacity_per: {per}`: the price of a slot is learned "
                "in training, with that key and the columns that the costs read. Train again."
            )
        folder = Store.of(config).location / "capacity" / per
        return cls(folder, str(config.data.time), config.capacity or {}, costs, demand)

    @property
    def per(self) -> str:
        return self.demand.volumes.per

    def share(
        self, batch: Verdicts, exploration: Exploration | None
    ) -> tuple[Choices, dict[int, Limit], float, dict[str, dict[str, float]]]:
        """The batch's choices, its part of each limit, its budget to explore, and each period's prices."""
        prices = {}
        choices, budget, arrived = Choices.blank(len(batch.actions)), 0.0, batch.marks
        limits = dict.fromkeys(self._limited, Limit(slots=0, one_more_saves=0))
        periods = pd.Series(arrived.starts).groupby(arrived.starts).indices
        with lock(self.folder.parent / ".lock", "another run's share of the capacity"):
            for start, rows in sorted(periods.items()):
                file, own = self._file(start), batch.chunk.take(rows)
                others = dict(self._read(file).claims)
                earlier = others.pop(key := f"{int(arrived.keys[rows].sum()):016x}", None)
                # Rows of a later period show that this one is over.
                phase = float(arrived.phases[rows].max()) if start == max(periods) else 1.0
                allotted = self._allot(own.risks, start, phase, list(others.values()), earlier)
                policy = plan_batch(
                    [own], {action: limit.slots for action, limit in allotted.items()}, exploration
                )
                prices[file.name.removesuffix(".json")] = {
                    self.costs.actions[a]: limit.one_more_saves for a, limit in allotted.items()
                }
                choices.fill(rows, policy.decide(own))
                taken = {self.costs.actions[a]: np.sum(choices.actions[rows] == a) for a in allotted}
                # The earlier decisions may have been acted on, so their slots stay taken.
                taken = {
                    name: max(count, earlier.taken.get(name, 0) if earlier else 0)
                    for name, count in taken.items()
                }
                claims = Claims(claims=others | {key: self._claim(own.risks, phase, taken)})
                confirm(file)
                file.write_bytes(claims.model_dump_json().encode())
                limits, budget = (
                    {action: limits[action] + allotted[action] for action in limits},
                    budget + policy.budget,
                )
        return choices, limits, budget, prices

    def _allot(
        self, risks: np.ndarray, start: float, phase: float, others: list[Claim], earlier: Claim | None
    ) -> dict[int, Limit]:
        names, seen = self.costs.actions, len(risks) + sum(claim.rows for claim in others)
        to_come = self.demand.volumes.to_come(start, max([phase, *(claim.phase for claim in others)]), seen)

        def left(rows: int) -> dict[int, int]:
            return {
                action: max(most - sum(claim.taken.get(names[action], 0) for claim in others), 0)
                for action, most in slots(self.capacity, names, rows).items()
            }

        like = [self._usual_risks, *self._recent_risks(start), *self._risks_of(others), _each_once(risks)]
        rationing = ration(
            [risks, *WeightedRisks.join(like).stand_ins(self._limited, to_come)], left(seen + to_come)
        )
        won = np.bincount(rationing.decide(risks) + 1, minlength=len(names) + 1)[1:]
        had = earlier.taken if earlier else {}
        # A share is held to the rows so far, since no more may come.
        return {
            action: Limit(
                slots=min(max(won[action], had.get(names[action], 0)), most),
                one_more_saves=rationing.shadow_prices[action],
            )
            for action, most in left(seen).items()
        }

    @cached_property
    def _usual_risks(self) -> WeightedRisks:
        return self.demand.risks(self.costs).counting_as(PRIOR_ROWS)

    @property
    def _limited(self) -> list[int]:
        return list(slots(self.capacity, self.costs.actions, 0))

    def _file(self, start: float) -> Location:
        return self.folder / f"{describe_time(start, calendar=True)}.json"

    def _recent_risks(self, start: float) -> list[WeightedRisks]:
        files = [file for file in self.folder.children() if "0" <= file.name < self._file(start).name]
        found = self._risks_of(c for file in files[-LAST_PERIODS:] for c in self._read(file).claims.values())
        return [WeightedRisks.join(found).counting_as(PRIOR_ROWS)] if found else []

    def _risks_of(self, claims: Iterable[Claim]) -> list[WeightedRisks]:
        names = self.costs.actions
        return [
            WeightedRisks(np.column_stack([claim.risks[name] for name in names]), np.array(claim.weights))
            for claim in claims
            if claim.risks.keys() >= set(names)
        ]

    def _claim(self, risks: np.ndarray, phase: float, taken: dict[str, int]) -> Claim:
        drawn, weights = (own := _each_once(risks)).sample(self._limited, CLAIM_SAMPLE)
        sample = dict(zip(self.costs.actions, own.risks[drawn].T.tolist(), strict=True))
        return Claim(rows=len(risks), phase=phase, taken=taken, risks=sample, weights=weights.tolist())

    @staticmethod
    def _read(file: Location) -> Claims:
        remedy = "Deleting it gives that period all its slots back."
        return read_record(file, Claims, remedy) if file.exists() else Claims()


def _each_once(risks: np.ndarray) -> WeightedRisks:
    return WeightedRisks.known(risks, np.ones(len(risks)))
