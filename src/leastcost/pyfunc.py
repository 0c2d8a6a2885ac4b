"""What MLflow calls to load a registered version. Its models name this module."""

import json
from dataclasses import dataclass

import pandas as pd

from leastcost.config import Config
from leastcost.errors import StoreError
from leastcost.io.location import Location
from leastcost.runs.registry import SERVED_CONFIG
from leastcost.scoring.decider import Decider
from leastcost.store.versions import Store, Version


@dataclass(frozen=True)
class Pyfunc:
    decider: Decider

    def predict(self, model_input: pd.DataFrame) -> pd.DataFrame:
        """A null is None, since MLflow's server would write NaN, which is no JSON."""
        decided = self.decider.decide(model_input)
        nulls = decided.loc[:, decided.isna().any()]
        return decided.assign(
            **{name: each.astype(object).where(each.notna(), None) for name, each in nulls.items()}
        )


def _load_pyfunc(path: str) -> Pyfunc:
    """The version under the config that it was registered with."""
    version, served = Version.open(Location.of(path)), Location.of(path) / SERVED_CONFIG
    config = Config.model_validate(
        json.loads(served.read_bytes()) if served.exists() else version.manifest.config
    )
    needs = {"capacity_per": config.capacity_per != "batch", "data.entities": config.data.entities}
    for key in (key for key in needs if needs[key] and not Store.of(config).location.exists()):
        raise StoreError(
            f"`{key}` keeps its log in {Store.of(config).location}. Load the model where that can be reached."
        )
    return Pyfunc(Decider.of(config, version))
