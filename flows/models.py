"""The versions of a model, from the UI or from another flow."""

from typing import Annotated

from pydantic import Field

from leastcost.config import load_config
from leastcost.flows.definition import leastcost_flow
from leastcost.flows.parameters import ConfigPath, Typed
from leastcost.runs.models import Do, ModelsResult, manage
from leastcost.tasks.artifacts import publish_status
from leastcost.tasks.runtime import say, warn

Change = Annotated[
    Do, Field(description="list shows the versions in the status artifact, as the others do too.")
]
VersionName = Annotated[
    Typed, Field(description="Such as v3. Empty: the newest to promote, or the one before to roll back to.")
]
Keep = Annotated[int, Field(description="For prune: how many of the newest versions stay in any case.")]


@leastcost_flow("leastcost-models")
def models(
    config: ConfigPath, do: Change = "list", version: VersionName = "", keep: Keep = 0
) -> ModelsResult:
    """List, promote, roll back or prune versions."""
    result = manage(settings := load_config(config), do, version, keep)
    say("%s", result.told or f"{result.current or 'No version'} is current.")
    for warning in result.warnings:
        warn(warning)
    publish_status(settings)
    return result
