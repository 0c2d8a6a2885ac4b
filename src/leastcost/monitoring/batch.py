"""A folder of decisions, read back with the reference of the version that made them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastcost.costs.table import CostTable
from leastcost.data.identity import row_keys
from leastcost.data.location import Location
from leastcost.data.source import Source
from leastcost.errors import ConfigError, DataError
from leastcost.reference.profile import REFERENCE, Reference
from leastcost.scoring.batch import BatchRecord
from leastcost.scoring.decider import MOST_CELLS
from leastcost.scoring.output import RECORD, SUCCESS, read_output
from leastcost.store import plain
from leastcost.store.versions import Store


@dataclass(frozen=True)
class DecidedRows:
    """Some decided rows. Without probabilities the expected costs are NaN, and without ids the keys are 0."""

    actions: np.ndarray
    expected_cost: np.ndarray
    probabilities: np.ndarray | None
    keys: np.ndarray

    def take(self, rows: np.ndarray) -> "DecidedRows":
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return DecidedRows(self.actions[rows], self.expected_cost[rows], probabilities, self.keys[rows])


@dataclass(frozen=True)
class DecidedBatch:
    """`costs` are those that the batch was decided under."""

    location: Location
    record: BatchRecord
    job: dict[str, Any]
    costs: CostTable
    reference: Reference = field(repr=False)

    @classmethod
    def open(cls, location: Location, store: Store) -> Self:
        output, record = read_output(location), BatchRecord.read(location)
        if output is None or record is None:
            raise DataError(f"{location} is being replaced. Monitor it when `score` has finished.")
        version = store.find(record.version)
        hashes = [version.manifest.files[name].sha256 for name in (plain.TREE, plain.ARRAYS)]
        if output.job["version"] != [version.name, *hashes]:
            raise ConfigError(
                f"{location} was decided by {record.name} {record.version}, which is not the "
                f"{version.name} in {store.location}. Monitor it with the config that scored it."
            )
        reference = Reference.model_validate_json(version.read(REFERENCE))
        return cls(location, record, output.job, CostTable.load(record.costs), reference)

    @property
    def repriced(self) -> bool:
        return self.costs != CostTable.load(self.reference.costs)

    def decided(self, with_ids: bool = False) -> Iterator[DecidedRows]:
        """The rows that have a decision, in pieces whose arrays of costs stay small."""
        id_column = self.record.id_column if with_ids else None
        shares = [f"p_{name}" for name in self.costs.classes] if self.reference.has_probabilities else []
        actions = pa.array(self.costs.actions)
        step = max(1, MOST_CELLS // (len(actions) * len(self.costs.classes)))
        columns = ["decision", "expected_cost", *shares, *filter(None, [id_column])]
        for table in Source.open(self.location).batches(columns):
            table = table.filter(table["decision"].is_valid())
            for rows in (table.slice(start, step) for start in range(0, len(table), step)):
                yield DecidedRows(
                    pc.index_in(rows["decision"], actions).to_numpy(),
                    rows["expected_cost"].to_numpy(),
                    np.column_stack([rows[name].to_numpy() for name in shares]) if shares else None,
                    row_keys(rows, id_column),
                )


def find_outputs(folder: Location) -> Iterator[Location]:
    """The finished outputs at or under a place, by name."""
    children = {child.name: child for child in folder.children()} if folder.is_folder() else {}
    if RECORD not in children:
        for name in (name for name in children if not name.startswith(".")):
            yield from find_outputs(children[name])
    elif SUCCESS in children:
        yield folder
