"""One version and one config for a whole run, small enough to send to a worker."""

import uuid
from dataclasses import dataclass, field
from functools import lru_cache

from leastcost.config import Config
from leastcost.errors import listed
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
DATA_KEYS = ("label", "exclude", "time", "group", "where", "maturity", "window")


@dataclass(frozen=True)
class ScoringRun:
    """Each process loads the model for itself, once for each `run`."""

    config: Config = field(compare=False, repr=False)
    version: Version = field(compare=False, repr=False)
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def find(cls, config: Config, version: str | None = None) -> "ScoringRun":
        """Refuses a version that is damaged, or that cannot work under the config's costs and capacity."""
        scorer = cls(config, Store.of(config).find(version))
        _load(scorer)
        return scorer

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
        changed = [key for key, (before, value) in keys.items() if before != value]
        warning = (
            f"{self.version.name} was trained under other settings than the config's: {listed(changed)}."
        )
        return [f"{warning} Train again to apply them."] if changed else []

    def check(self, source: Source) -> None:
        """Refuses a batch unless each of its files has every column that is needed."""
        if source.rows:
            self.decider.costs.check_columns(source.schema.names)
            for purpose, columns in self.decider.needs.items():
                source.require(columns, purpose)


@lru_cache(maxsize=2)
def _load(scorer: ScoringRun) -> tuple[Decider, Reference | None]:
    version = scorer.version
    described = REFERENCE in version.manifest.files
    reference = version.reference() if described else None
    return Decider.of(scorer.config, version), reference
