"""The parameters that flows share, as the Prefect UI's form shows them."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from leastcost.config.environment import expand
from leastcost.config.schema import Promote
from leastcost.config.training import STRATEGIES, LearnerName
from leastcost.io.location import Location

AS_CONFIGURED = "as configured"

# Enter in a field of the form adds a line break.
Typed = Annotated[str, StringConstraints(strip_whitespace=True)]
ConfigPath = Annotated[
    Typed, Field(description="Path of the YAML config, on the machine that runs the flow.")
]
DataPath = Annotated[
    Typed, Field(description="Labelled Parquet file, folder, glob or URI. Empty: the config's data.path.")
]
StrategyChoice = Annotated[
    Literal["as configured", "auto", *STRATEGIES],  # type: ignore[valid-type]
    Field(description="How costs enter training. auto compares the others."),
]
LearnerChoice = Annotated[Literal["as configured", LearnerName], Field(description="The model to fit.")]
PromoteChoice = Annotated[
    Literal["as configured", Promote], Field(description="When the new version replaces the current one.")
]
Constants = Annotated[
    dict[str, float], Field(description="New values for the constants in the config's cost formulas.")
]
Force = Annotated[bool, Field(description="Make a new version even if nothing has changed.")]
Overwrite = Annotated[bool, Field(description="Replace another output that leastcost wrote there.")]


def overrides(data: str = "", **keys: Any) -> dict[str, Any]:
    """The config keys that a run replaces."""
    changed = {key: value for key, value in keys.items() if value and value != AS_CONFIGURED}
    if data:
        # A config's paths start from its own folder, but an argument's start from where the flow runs.
        filled = expand(data)
        changed["data"] = {"path": data if "://" in filled else Location.of(filled).path}
    return changed
