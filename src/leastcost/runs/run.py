"""One run: its config, its input, and the store and workspace that it has to itself."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.columns.values import to_frame
from leastcost.config import Config
from leastcost.decision_log.access import read_log
from leastcost.decision_log.reader import DecisionLog
from leastcost.errors import ConfigError, StoreError
from leastcost.histories.candidates import candidates
from leastcost.histories.columns import Share, one_by_one, past_of, with_histories
from leastcost.histories.staleness import usual_pauses
from leastcost.io.location import Location
from leastcost.labels.source import LabelledSource
from leastcost.model import Model
from leastcost.store.manifest import installed_libraries
from leastcost.store.upgrade import hashed_settings
from leastcost.store.versions import Store
from leastcost.training.dataset import Dataset

# Changing these does not change the model.
NOT_TRAINING = {
    "store",
    "schedule",
    "score",
    "monitor",
    "dask",
    "explore",
    "notify",
    "decisions",
    "mlflow",
    "links",
}
OVERRIDES = {"strategy", "learner", "weights", "constants"}
# The parts that only use a version. A change to any other may change the model.
NOT_TRAINING_CODE = {"cli", "estimators", "flows", "monitoring", "report", "scoring", "tasks"}


class Run:
    """Not a dataclass, because Prefect walks through every field of one each time a task takes it.

    With the `whole` history, `data.maturity` and `data.window` are left to the caller. `written` is
    the config without the strategy, learner and constants that the run overrides.
    """

    def __init__(self, config: Config, written: Config | None = None, whole: bool = False):
        self.config, self.written, self._whole = config, written or config, whole
        self.store = Store.of(config)
        self.workspace = self.store.work / "runs" / uuid.uuid4().hex

    @cached_property
    def source(self) -> LabelledSource:
        return LabelledSource.open(self.config, self._whole, self.scratch)

    @property
    def scratch(self) -> Location:
        """For the columns that are joined to the rows."""
        return self.workspace / "joined"

    def add_histories(self, counts: Mapping[str, int], share: Share = one_by_one) -> None:
        """Gives the source all that training may choose from. `counts` are the rows of each class."""
        if self.config.data.entities and (histories := candidates(self.source, self.config, counts)):
            with past_of(self.source, histories, self.config, self.scratch) as events:
                histories = replace(histories, begins=events.first, pauses=usual_pauses(events))
                self.source = replace(
                    with_histories(self.source, events, self.scratch, share), histories=histories
                )

    def add_histories_of(self, model: Model) -> None:
        """Those of an earlier version too."""
        theirs = model.features.histories
        if theirs and (lacking := theirs.only({*theirs.columns} - {*self.source.schema.names})):
            if self.config.data.time is None:
                raise ConfigError("it needs `data.time` for its histories.")
            with past_of(self.source, lacking, self.config, self.scratch) as events:
                self.source = with_histories(self.source, events, self.scratch)

    @cached_property
    def log(self) -> DecisionLog:
        return read_log(self.config)

    @property
    def overridden(self) -> dict[str, Any]:
        """What the config's file says for the keys that this run replaces."""
        written, used = (
            each.model_dump(mode="json", include=OVERRIDES) for each in (self.written, self.config)
        )
        return {key: value for key, value in written.items() if value != used[key]}

    @property
    def overrides(self) -> list[str]:
        """The same, in words."""
        written, used = (
            {"strategy": each.strategy, "learner": getattr(each.learner, "name", each.learner)}
            | {name: f"{value:,.10g}" for name, value in each.constants.items()}
            for each in (self.written, self.config)
        )
        return [
            f"This run had `{key}: {value}`, where the config has {written.get(key, 'none')}."
            for key, value in used.items()
            if value != written.get(key)
        ]

    @cached_property
    def fingerprint(self) -> str:
        return self.source.fingerprint()

    @property
    def input_key(self) -> str:
        """The same for two runs with the same data and settings, in any release."""
        unhashed: dict[str, Any] = dict.fromkeys(NOT_TRAINING, True) | {"data": {"path", "outcomes"}}
        settings = hashed_settings(self.config.model_dump(mode="json", exclude=unhashed))
        return digest(self.fingerprint, settings, "learner" in self.config.model_fields_set)

    @property
    def key(self) -> str:
        """The same for two runs that would make the same version."""
        return digest(self.input_key, code_key(), self.overridden)

    def batches(self, data: Dataset, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The same rows, read again as they came."""
        start, positions = 0, np.asarray(data.positions)
        for table in self.source.batches(columns):
            first, last = np.searchsorted(positions, [start, start + len(table)])
            if last > first:
                yield table.take(positions[first:last] - start)
            start += len(table)

    def frame(self, data: Dataset, columns: Sequence[str]) -> pd.DataFrame:
        return to_frame(pa.concat_tables(self.batches(data, columns)))


@contextmanager
def running(config: Config, written: Config | None = None) -> Iterator[Run]:
    """A run that has the model to itself. What a killed one left behind is cleared away."""
    run = Run(config, written)
    with run.store.lock():
        run.workspace.parent.delete()
        try:
            yield run
        finally:
            with suppress(StoreError):
                run.workspace.parent.delete()


@cache
def code_key() -> str:
    """Changes with any upgrade that could change training, whether or not a version number does."""
    parts = (part for part in Path(__file__).parents[1].iterdir() if part.name not in NOT_TRAINING_CODE)
    files = sorted(file for part in parts for file in part.rglob("*.py"))
    return digest(installed_libraries(), [file.read_text(encoding="utf-8") for file in files])


def digest(*parts: Any) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(np.ascontiguousarray(part).data)
        else:
            hashed.update(json.dumps(part, sort_keys=True).encode())
    return hashed.hexdigest()
