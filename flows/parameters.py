"""The parameters that flows share. The Prefect UI's form shows text where Python may pass more."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, StringConstraints, WithJsonSchema

from leastcost.config import load_config
from leastcost.config.environment import expand
from leastcost.config.fields import number
from leastcost.config.loader import ConfigSource
from leastcost.config.schema import NO_PATH, Promote
from leastcost.config.training import STRATEGIES, LearnerName
from leastcost.io.frames import staged
from leastcost.io.location import Location
from leastcost.store.versions import Store
from leastcost.tasks.runtime import entered

AS_CONFIGURED = "as configured"
AS_TEXT = WithJsonSchema({"type": "string"})


def _typed(value: Any) -> Any:
    """Enter in a field of the form adds a line break."""
    return (
        value.strip()
        if isinstance(value, str)
        else os.fspath(value)
        if isinstance(value, os.PathLike)
        else value
    )


def _filled_in(constants: Any) -> Any:
    return (
        {name: each for name, each in constants.items() if _typed(each) != ""}
        if isinstance(constants, dict)
        else constants
    )


Typed = Annotated[str, StringConstraints(strip_whitespace=True)]
Rows = Annotated[Any, PlainValidator(_typed), AS_TEXT]
"""A place, or a frame."""
Place = Annotated[str, BeforeValidator(_typed)]
"""Text, or a `Path`."""
Number = Annotated[float, BeforeValidator(lambda value: number(_typed(value))), AS_TEXT]
"""In a field for numbers, the form would drop the sign of 12%."""

ConfigPath = Annotated[
    ConfigSource,
    PlainValidator(_typed),
    AS_TEXT,
    Field(description="Path of the YAML config, on the machine that runs the flow."),
]
DataPath = Annotated[
    Rows, Field(description="Labelled Parquet file, folder, glob or URI. Empty: the config's data.path.")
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
    dict[str, Number],
    BeforeValidator(_filled_in),
    Field(description="New values for the constants in the config's cost formulas."),
]
Force = Annotated[bool, Field(description="Make a new version even if nothing has changed.")]
Overwrite = Annotated[bool, Field(description="Replace another output that leastcost wrote there.")]


def overrides(**keys: Any) -> dict[str, Any]:
    """The config keys that a run replaces."""
    return {key: value for key, value in keys.items() if value and value != AS_CONFIGURED}


@contextmanager
def data_override(config: ConfigSource, data: Any) -> Iterator[dict[str, Any]]:
    """The config key that `data` replaces. A frame lies in the store for as long as this lasts."""
    if isinstance(data, str):
        # A config's paths start from its own folder, but an argument's start from where the flow runs.
        yield (
            {"data": {"path": data if "://" in expand(data) else Location.of(expand(data)).path}}
            if data
            else {}
        )
        return
    settings = load_config(config, {"data": {"path": NO_PATH}})
    store = Store.of(settings)
    with entered(lambda: staged(data, store.frames)) as source:
        # The store as the config spells it, since that has any credentials.
        root, mark, options = (
            settings.store.partition("?") if store.location.cloud else (settings.store, "", "")
        )
        yield {
            "data": {
                "path": root
                + source.files[0].location.path.removeprefix(store.location.parent.path)
                + mark
                + options
            }
        }
