"""One version and one config for a whole run, small enough to send to a worker."""

import uuid
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from leastcost.config import Config
from leastcost.decision_log.outputs import DRY_RUN
from leastcost.errors import listed
from leastcost.io.location import Location
from leastcost.io.source import Source
from leastcost.reference.profile import REFERENCE, Reference
from leastcost.scoring.decider import Decider
from leastcost.store.versions import Store, Version

TRAINING_KEYS = (
    "strategy",
    "learner",
    "weights",
    "decide",
    "metacost",
    "auto",
    "select",
    "priors",
    "recency",
    "monotone",
)
DATA_KEYS = (
    "label",
    "exclude",
    "time",
    "group",
    "where",
    "maturity",
    "window",
    "types",
    "missing",
    "entities",
    "action",
)


@dataclass(frozen=True)
class ScoringRun:
    """Each process loads the model for itself, once for each `run`.

    `scheduled` says that it decides what is new under `score.input`. It then `repeats` the decisions in
    force, unless it only tries something out in another folder.
    """

    config: Config = field(compare=False, repr=False)
    version: Version = field(compare=False, repr=False)
    overridden: bool = False
    dry_run: bool = False
    scheduled: bool = False
    repeats: bool = False
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def find(
        cls,
        config: Config,
        version: str | None = None,
        other_constants: bool = False,
        dry_run: bool = False,
        scheduled_to: Location | None = None,
    ) -> "ScoringRun":
        """Refuses a version that is damaged, or that cannot work under the config's costs and capacity."""
        store = Store.of(config)
        overridden = other_constants or bool(version and version != store.current_name())
        in_place = bool(config.score and scheduled_to == Location.of(config.score.output))
        repeats = bool(scheduled_to) and (in_place or not (overridden or dry_run))
        run = cls(config, store.find(version), overridden, dry_run, bool(scheduled_to), repeats)
        _load(run)
        return run

    @property
    def job(self) -> dict[str, Any]:
        """All but the input that decides an output's rows. The keys are words for messages."""
        decider, config = self.decider, self.config
        job: dict[str, Any] = {
            "version": self.version.identity,
            "costs": decider.costs.dump(),
            "capacity": decider.capacity,
            "id column": decider.id_column,
        }
        if decider.exploration:
            job["exploration"] = [decider.exploration.reveals, decider.exploration.share, config.seed]
        if decider.budget:
            job["budget"] = [decider.budget.limit, decider.budget.table.dump()]
        if decider.quota:
            job["capacity_per"] = [config.capacity_per, config.data.time]
        if asked := config.decisions.model_dump(exclude_defaults=True):
            job["columns"] = asked
        if declared := config.data.model_dump(
            mode="json", include={"types", "missing"}, exclude_defaults=True
        ):
            job["`data.types` or `data.missing`"] = declared
        return job | ({DRY_RUN: True} if self.dry_run else {})

    @property
    def decider(self) -> Decider:
        return _load(self)[0]

    @property
    def reference(self) -> Reference | None:
        return _load(self)[1]

    @property
    def warnings(self) -> list[str]:
        """Costs and capacity act at once, but a change to any of these keys waits for a training."""
        then, now = self.version.manifest.config, self.config.model_dump(mode="json")
        keys = {key: (then.get(key), now[key]) for key in TRAINING_KEYS}
        keys |= {f"data.{key}": (then.get("data", {}).get(key), now["data"].get(key)) for key in DATA_KEYS}
        written = self.version.manifest.overridden
        changed = [
            key for key, (before, value) in keys.items() if value not in (before, written.get(key, before))
        ]
        warning = (
            f"{self.version.name} was trained under other settings than the config's: {listed(changed)}."
        )
        return [f"{warning} Train again to apply them."] if changed else []

    def checked(self, source: Source) -> Source:
        """The batch as the config reads it. Each of its files must have every column that is needed."""
        source = source.read_as(self.config.data.declared)
        if source.rows:
            joined = self.decider.context.joined_columns()
            self.decider.costs.check_columns([*{*source.schema.names, *joined}])
            for purpose, columns in self.decider.needs.items():
                source.require((name for name in columns if name not in joined), purpose)
        return source


@lru_cache(maxsize=2)
def _load(run: ScoringRun) -> tuple[Decider, Reference | None]:
    version = run.version
    described = REFERENCE in version.manifest.files
    return Decider.of(run.config, version, run.overridden), version.reference() if described else None
