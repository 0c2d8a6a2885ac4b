"""How a model stands: its versions, what `monitor` last found, and its last batch."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from leastcost.config import Config
from leastcost.decision_log.outputs import BatchRecord, open_output
from leastcost.decision_log.reader import DecisionLog
from leastcost.errors import LeastcostError
from leastcost.io.records import FORMAT, read_record
from leastcost.runs.models import ModelsResult, manage
from leastcost.runs.results import REPORT
from leastcost.store.versions import Store

MONITORED = "monitoring/status.json"


class Monitored(BaseModel, frozen=True):
    format: int = FORMAT
    status: str
    headline: str
    page: str
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    def write(self, store: Store) -> None:
        (store.location / MONITORED).write_bytes(self.model_dump_json().encode())


@dataclass(frozen=True)
class ModelStatus:
    """`report` is the current version's page. There is no `batch` if the last one's output is gone."""

    name: str
    models: ModelsResult
    report: str
    monitored: Monitored | None
    batch: BatchRecord | None

    @classmethod
    def read(cls, config: Config) -> Self:
        store, models, log, batch = Store.of(config), manage(config), DecisionLog(config).reread(), None
        with suppress(LeastcostError, StopIteration):
            last = next(
                each for each in reversed(log.head.batches.values()) if each.place and not each.dry_run
            )
            batch = open_output(log.location(last))[1]
        monitored = (
            read_record(file, Monitored, "Delete it.")
            if (file := store.location / MONITORED).exists()
            else None
        )
        report = next((str(store.find().location / REPORT) for each in models.versions if each.current), "")
        return cls(config.name, models, report, monitored, batch)
