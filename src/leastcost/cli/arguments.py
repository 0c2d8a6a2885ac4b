"""The arguments that commands share."""

from pathlib import Path
from typing import Annotated

import typer

from leastcost.config.fields import number
from leastcost.errors import ConfigError

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The model's YAML config.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace another output that leastcost wrote.")]
Constants = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="A new value for a constant. May be repeated.")
]


def constants_of(pairs: list[str] | None) -> dict[str, float]:
    try:
        return {
            name.strip(): float(number(value.strip()))
            for name, value in (pair.split("=") for pair in pairs or ())
        }
    except ValueError:
        raise ConfigError(
            "--constant takes a name and a number, as in loss_share=0.6 or loss_share=60%."
        ) from None


def share_of(text: str, option: str) -> float:
    try:
        return float(number(text.strip()))
    except ValueError as error:
        raise ConfigError(f"{option} takes a share, such as 30% or 0.3. {error}") from None
