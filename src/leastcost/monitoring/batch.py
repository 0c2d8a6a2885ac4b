"""A folder of decisions, read back with the reference of the version that made them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.columns.identity import row_keys
from leastcost.config import Config
from leastcost.costs.table import CostTable
from leastcost.errors import ConfigError, DataError
from leastcost.io.location import Location
from leastcost.io.output import read_output
from leastcost.io.source import Source
from leastcost.model import Model
from leastcost.policy.decisions import least
from leastcost.reference.profile import Profile, Reference
from leastcost.scoring.batch import BatchRecord
from leastcost.scoring.decider import MOST_CELLS
from leastcost.scoring.records import find_input
from leastcost.store import plain
from leastcost.store.versions import Store, Version


@dataclass(frozen=True)
class DecidedRows:
    """Some decided rows. `cheapest` are the actions that they would have had without exploration.

    Risks are NaN without probabilities, and propensities without `explore`. Without ids the keys are 0.
    """

    actions: np.ndarray
    cheapest: np.ndarray
    risks: np.ndarray
    probabilities: np.ndarray | None
    propensity: np.ndarray
    keys: np.ndarray

    def take(self, rows: np.ndarray) -> "DecidedRows":
        return replace(self, **{name: each[rows] for name, each in vars(self).items() if each is not None})

    def risk_of(self, actions: np.ndarray) -> np.ndarray:
        return self.risks[np.arange(len(actions)), actions]


@dataclass(frozen=True)
class Trained:
    """A version. Its model is loaded only if some drift is to be tried on it."""

    version: Version
    reference: Reference

    @classmethod
    def of(cls, version: Version) -> Self:
        return cls(version, version.reference())

    @cached_property
    def model(self) -> Model:
        return self.version.model()


class Versions:
    """A store's versions, of which the last few stay in memory."""

    def __init__(self, store: Store):
        self.location = store.location
        self.find = lru_cache(maxsize=2)(lambda name: Trained.of(store.find(name)))


@dataclass(frozen=True)
class MonitoredBatch:
    """`costs` are those that the batch was decided under. It is small, so a run can hold all its batches."""

    location: Location
    record: BatchRecord
    job: dict[str, Any]
    costs: CostTable
    versions: Versions = field(repr=False)

    @classmethod
    def open(cls, location: Location, versions: Versions) -> Self:
        output, record = read_output(location), BatchRecord.read(location)
        if output is None or record is None:
            raise DataError(f"{location} is being replaced. Monitor it when `score` has finished.")
        trained = versions.find(record.version)
        hashes = [trained.version.manifest.files[name].sha256 for name in (plain.TREE, plain.ARRAYS)]
        if output.job["version"] != [record.version, *hashes]:
            raise ConfigError(
                f"{location} was decided by {record.name} {record.version}, which is not the "
                f"{record.version} in {versions.location}. Monitor it with the config that scored it."
            )
        light = record.model_copy(update={"profile": Profile()})
        return cls(location, light, output.job, CostTable.load(record.costs), versions)

    @property
    def trained(self) -> Trained:
        return self.versions.find(self.record.version)

    @property
    def reference(self) -> Reference:
        return self.trained.reference

    @cached_property
    def repriced(self) -> bool:
        return self.costs != CostTable.load(self.reference.costs)

    def prices(self, actions: tuple[str, ...]) -> np.ndarray:
        """What a slot of each action was worth under the batch's capacity."""
        limits = self.record.summary.capacity
        return np.array([limits[name].one_more_saves if name in limits else 0 for name in actions])

    def input_under(self, config: Config) -> Location:
        """Where the batch's rows are now."""
        input = find_input(self.location, self.record.summary, config)
        return Location.of(config.score.input) if config.score and self._has_lost_files(input) else input

    def _has_lost_files(self, input: Location) -> bool:
        """Whether one of the files that arrived has been renamed, moved or replaced since."""
        arrived = self.record.arrived
        places = {(input / name if input.is_folder() else input): file for name, file in arrived.items()}
        return any(not place.exists() or place.info().size != file.size for place, file in places.items())

    def decided(self, with_ids: bool = False) -> Iterator[DecidedRows]:
        """The rows that have a decision, in pieces whose arrays of costs stay small."""
        id_column, summary = self.record.id_column if with_ids else None, self.record.summary
        shares = [f"p_{name}" for name in self.costs.classes] if summary.expected_cost is not None else []
        risks = [f"cost_{action}" for action in self.costs.actions]
        exploring = ["explored", "propensity"] if summary.explored else []
        step = max(1, MOST_CELLS // (len(risks) * len(self.costs.classes)))
        columns = ["decision", *risks, *shares, *exploring, *filter(None, [id_column])]
        for table in Source.open(self.location).batches(columns):
            table = table.filter(table["decision"].is_valid())
            for rows in (table.slice(start, step) for start in range(0, len(table), step)):
                actions = cheapest = pc.index_in(rows["decision"], pa.array(self.costs.actions)).to_numpy()
                risk, propensity = _matrix(rows, risks), np.full(len(rows), np.nan)
                if exploring:
                    unexplored = least(risk + self.prices(self.costs.actions))
                    cheapest = np.where(rows["explored"].to_numpy(), unexplored, actions)
                    propensity = rows["propensity"].to_numpy()
                probabilities = _matrix(rows, shares) if shares else None
                yield DecidedRows(
                    actions, cheapest, risk, probabilities, propensity, row_keys(rows, id_column)
                )


def _matrix(table: pa.Table, columns: list[str]) -> np.ndarray:
    return np.column_stack([table[name].to_numpy() for name in columns])
