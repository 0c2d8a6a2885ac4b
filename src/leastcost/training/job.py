"""One run's inputs and scratch files, so that tasks can hand each other names and not arrays."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.config import Config
from leastcost.data.location import Location, reaching
from leastcost.data.source import Source, to_frame
from leastcost.errors import StoreError
from leastcost.learners.predictor import Predictor
from leastcost.store import plain
from leastcost.store.versions import Store
from leastcost.training.rows import Rows

TRAINING, HELD_OUT, ALL = "training rows", "held-out rows", "all rows"
# Changing these does not change the model.
NOT_TRAINING = {"store", "schedule", "score", "monitor", "dask"}


class Job:
    """Not a dataclass, because Prefect walks through every field of one each time a task takes it."""

    def __init__(self, config: Config):
        self.config = config
        self.store = Store.of(config)
        self.scratch = self.store.work / "runs" / uuid.uuid4().hex

    @cached_property
    def source(self) -> Source:
        return Source.open(self.config.data.path)

    @cached_property
    def fingerprint(self) -> str:
        return self.source.fingerprint()

    @property
    def key(self) -> str:
        """The same for two runs that would make the same version."""
        settings = self.config.model_dump(mode="json", exclude=NOT_TRAINING)
        del settings["data"]["path"]
        return digest(self.fingerprint, settings, "learner" in self.config.model_fields_set)

    def save_rows(self, part: str, rows: Rows) -> None:
        described, arrays = rows.dump()
        (self.scratch / f"{part}.json").write_bytes(json.dumps(described).encode())
        self.save(part, **arrays)

    def rows(self, part: str) -> Rows:
        return Rows.load(json.loads((self.scratch / f"{part}.json").read_bytes()), self.load(part))

    def save(self, name: str, **arrays: np.ndarray | None) -> str:
        write_arrays(self.scratch / f"{name}.npz", arrays)
        return name

    def load(self, name: str) -> dict[str, np.ndarray]:
        return read_arrays(self.scratch / f"{name}.npz")

    def save_predictor(self, name: str, predictor: Predictor) -> None:
        for file, content in plain.to_files(predictor.dump()).items():
            (self.scratch / name / file).write_bytes(content)

    def predictor(self, name: str) -> Predictor:
        tree, arrays = ((self.scratch / name / file).read_bytes() for file in (plain.TREE, plain.ARRAYS))
        return Predictor.load(plain.from_files(tree, arrays))

    def batches(self, rows: Rows, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The same rows, read again as they came."""
        start, positions = 0, rows.positions
        assert positions is not None
        for table in self.source.batches(columns):
            first, last = np.searchsorted(positions, [start, start + len(table)])
            if last > first:
                yield table.take(positions[first:last] - start)
            start += len(table)

    def frame(self, rows: Rows, columns: Sequence[str]) -> pd.DataFrame:
        return to_frame(pa.concat_tables(self.batches(rows, columns)))


@contextmanager
def running(config: Config) -> Iterator[Job]:
    """A job that has the model to itself. What a killed one left behind is cleared away."""
    job = Job(config)
    with job.store.lock():
        job.scratch.parent.delete()
        try:
            yield job
        finally:
            with suppress(StoreError):
                job.scratch.parent.delete()


def digest(*parts: Any) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(np.ascontiguousarray(part).data)
        else:
            hashed.update(json.dumps(part, sort_keys=True).encode())
    return hashed.hexdigest()


def write_arrays(file: Location, arrays: dict[str, np.ndarray | None]) -> None:
    file.parent.make_folder()
    present: dict[str, Any] = {name: array for name, array in arrays.items() if array is not None}
    with reaching(file, "write"), file.fs.open_output_stream(file.path) as stream:
        np.savez(stream, **present)


def read_arrays(file: Location) -> dict[str, np.ndarray]:
    with reaching(file, "read"), file.fs.open_input_file(file.path) as stream, np.load(stream) as archive:
        return dict(archive)
