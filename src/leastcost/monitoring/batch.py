"""A folder of decisions, read back with the reference of the version that made them."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from leastcost.costs.table import CostTable
from leastcost.decision_log.outputs import BatchRecord, check_ours, open_output
from leastcost.io.location import Location
from leastcost.model import Model
from leastcost.monitoring.cache import digest
from leastcost.reference.profile import Profile, Reference
from leastcost.store.versions import Store, Version


@dataclass(frozen=True)
class Trained:
    """A version. Its model is loaded only if some drift is to be tried on it."""

    version: Version
    reference: Reference

    @cached_property
    def model(self) -> Model:
        return self.version.model()


class Versions:
    """A store's versions, of which the last few stay in memory."""

    def __init__(self, store: Store):
        self.store = store
        self.find = lru_cache(maxsize=2)(
            lambda name: Trained(version := store.find(name), version.reference())
        )


@dataclass(frozen=True)
class MonitoredBatch:
    """`costs` are those that the batch was decided under. It is small, so a run can hold all its batches.

    Once its version is `pruned`, there is no reference, and only its money can be counted.
    """

    location: Location
    record: BatchRecord
    costs: CostTable
    setting: str
    pruned: bool
    versions: Versions = field(repr=False)

    @classmethod
    def open(cls, location: Location, versions: Versions) -> Self:
        output, record = open_output(location)
        check_ours(versions.store, location, output)
        if not (pruned := not versions.store.holds(record.version)):
            versions.find(record.version)
        setting = digest(output.job["version"], record.costs, record.capacity)
        light = record.model_copy(update={"profile": Profile()})
        return cls(location, light, CostTable.load(record.costs), setting, pruned, versions)

    @property
    def trained(self) -> Trained:
        return self.versions.find(self.record.version)

    @property
    def reference(self) -> Reference:
        return self.trained.reference

    @cached_property
    def repriced(self) -> bool:
        return self.costs != CostTable.load(self.reference.costs)

    @cached_property
    def rarest(self) -> str:
        if self.pruned:
            return self.costs.classes[-1]
        return min(classes := self.reference.classes, key=lambda name: classes[name].true.value or 1)

    @cached_property
    def commonest(self) -> str:
        if self.pruned:
            return self.costs.classes[0]
        return max(classes := self.reference.classes, key=lambda name: classes[name].true.value)

    def prices(self, actions: tuple[str, ...]) -> np.ndarray:
        """What a slot of each action was worth under the batch's capacity."""
        limits = self.record.summary.capacity
        return np.array([limits[name].one_more_saves if name in limits else 0 for name in actions])
