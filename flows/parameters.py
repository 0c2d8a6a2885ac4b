"""The parameters that flows share, as the Prefect UI's form shows them."""

from typing import Annotated, Any

from pydantic import Field

AS_CONFIGURED = "as configured"

ConfigPath = Annotated[str, Field(description="Path of the YAML config, on the machine that runs the flow.")]
DataPath = Annotated[
    str, Field(description="Labelled Parquet file, folder, glob or S3 URI. Empty: the config's data.path.")
]
Constants = Annotated[
    dict[str, float], Field(description="New values for the constants in the config's cost formulas.")
]
Overwrite = Annotated[bool, Field(description="Replace another output that leastcost wrote there.")]


def overrides(data: str = "", **keys: Any) -> dict[str, Any]:
    """The config keys that a run replaces."""
    changed = {key: value for key, value in keys.items() if value and value != AS_CONFIGURED}
    return {**changed, "data": {"path": data}} if data else changed
