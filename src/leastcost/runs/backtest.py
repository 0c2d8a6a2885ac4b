"""A backtest's files: the retrainings that a stopped run resumes from, and the report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from leastcost.config import Config
from leastcost.errors import ConfigError, StoreError
from leastcost.io.location import Location
from leastcost.io.locks import lock
from leastcost.model import Model
from leastcost.runs.run import Run, digest
from leastcost.store import plain
from leastcost.training.backtest import Findings, Retrained
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.replay import Replay

MOST_STEPS = 1000
FINDINGS = "findings.json"


class BacktestResult(Replay):
    name: str
    report: str
    overrides: list[str]
    notes: list[str]
    warnings: list[str]


class BacktestRun(Run):
    def __init__(self, config: Config, written: Config, steps: int, start: float):
        check_backtest(config, steps, start)
        super().__init__(config, written, whole=True)
        self._token = self.workspace.name
        key = digest(self.key, config.explore, steps, start)[:16]
        self.steps, self.start, self.workspace = steps, start, self.store.work / "backtests" / key
        self.report = self.store.location / "backtests" / f"{key}.html"

    @property
    def scratch(self) -> Location:
        """Not in the workspace, whose name comes from the joined rows."""
        return self.store.work / "backtest-columns" / self._token

    def labels_of(self, data: Dataset) -> Callable[[float], np.ndarray] | None:
        """The classes of these rows as they were known before a time. None unless outcomes are dated."""
        if not (self.source.join and self.source.join.is_dated):
            return None
        return lambda time: self.source.classes_before(time, data.table.classes)[data.positions]

    def recall(self, number: int) -> Retrained | None:
        folder = self.workspace / str(number)
        if not (folder / FINDINGS).exists():
            return None
        return Model.load(plain.read(folder)), Findings.model_validate_json((folder / FINDINGS).read_bytes())

    def keep(self, number: int, retrain: Callable[[], Retrained]) -> Retrained:
        (model, findings), folder = retrain(), self.workspace / str(number)
        plain.write(folder, model.dump())
        (folder / FINDINGS).write_bytes(findings.model_dump_json().encode())
        return model, findings


def check_backtest(config: Config, steps: int, start: float) -> None:
    if config.data.time is None:
        raise ConfigError("A backtest replays the rows in order of time. Set `data.time` in the config.")
    if not 1 <= steps <= MOST_STEPS:
        raise ConfigError(f"`steps` is {steps:,}. Give a number from 1 to {MOST_STEPS:,}.")
    if not 0 < start < 1:
        raise ConfigError(
            f"`start` is {start:g}. Give the share of rows that comes before the first step, such as 30%."
        )


@contextmanager
def backtesting(config: Config, written: Config, steps: int, start: float) -> Iterator[BacktestRun]:
    """One backtest at a time, which no training waits for. Only the latest can be resumed."""
    run = BacktestRun(config, written, steps, start)
    with lock(run.store.location / ".backtest-lock", f"another backtest of {config.name}"):
        for other in run.workspace.parent.children():
            if other != run.workspace:
                other.delete()
        try:
            yield run
        finally:
            with suppress(StoreError):
                run.scratch.delete()
