"""`leastcost models`: the versions of a model. These commands need no Prefect server."""

import os
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from leastcost.cli.arguments import AsJson, ConfigFile
from leastcost.cli.output import show, tell
from leastcost.cli.prefect_session import bypass_proxies
from leastcost.config import Config, load_config

ToPromote = Annotated[str, typer.Argument(help="Default: the newest version.")]
ToReturnTo = Annotated[str, typer.Argument(help="Default: the one that was current before.")]
Keep = Annotated[int, typer.Option(help="How many of the newest versions stay in any case.", min=1)]

models = typer.Typer(help="List, promote, roll back and prune versions.", no_args_is_help=True)


@models.command("list")
def list_versions(config: ConfigFile, as_json: AsJson = False) -> None:
    """Show every version, which one is current, and any that is damaged."""
    from leastcost.report.models import report
    from leastcost.runs.models import manage
    from leastcost.store.versions import Store

    result = manage(settings := load_config(config))
    data = result.model_dump(mode="json", include={"current", "versions", "damaged", "history"})
    show(data, report(result, str(Store.of(settings).location)), as_json)


@models.command()
def promote(config: ConfigFile, version: ToPromote = "", as_json: AsJson = False) -> None:
    """Make a version the current one."""
    _change(config, as_json, {"current"}, do="promote", version=version)


@models.command()
def rollback(config: ConfigFile, version: ToReturnTo = "", as_json: AsJson = False) -> None:
    """Return to a version that was current before."""
    _change(config, as_json, {"current"}, do="rollback", version=version)


@models.command()
def prune(config: ConfigFile, keep: Keep, as_json: AsJson = False) -> None:
    """Delete old versions, but none that is current, next in a rollback or awaiting labels."""
    _change(config, as_json, {"deleted", "kept"}, do="prune", keep=keep)


def _change(config: Path, as_json: bool, shown: set[str], **change: Any) -> None:
    from leastcost.runs.models import manage

    result = manage(settings := load_config(config), **change)
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    show(result.model_dump(mode="json", include=shown), result.told, as_json)
    _refresh_status(settings)


def _refresh_status(config: Config) -> None:
    """On the server that a variable or a profile names, or else on that of `serve`. None is started."""
    from leastcost.runs.pages import Served, prefect_home

    served = Served.find(config)
    if not (served or os.environ.get("PREFECT_API_URL") or (prefect_home() / "profiles.toml").exists()):
        return
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    from leastcost.tasks.artifacts import publish_status

    if url := get_current_settings().api.url or (served and served.api):
        bypass_proxies()
        try:
            with (
                temporary_settings({PREFECT_API_URL: url}),
                warnings.catch_warnings(action="ignore", category=FutureWarning),
            ):
                publish_status(config)
        # The change is made, and Prefect's faults have no common base.
        except Exception as error:
            tell(
                f"Warning: the status in Prefect's UI was not refreshed ({type(error).__name__}). The next "
                "run does that."
            )
