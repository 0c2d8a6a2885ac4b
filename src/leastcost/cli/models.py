"""`leastcost models`: the versions of a model. These commands need no Prefect."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leastcost.cli.arguments import AsJson, ConfigFile
from leastcost.cli.output import show, tell
from leastcost.config import load_config

if TYPE_CHECKING:
    from leastcost.store.versions import Store

ToPromote = Annotated[str, typer.Argument(help="Default: the newest version.")]
ToReturnTo = Annotated[str, typer.Argument(help="Default: the one that was current before.")]
Keep = Annotated[int, typer.Option(help="How many of the newest versions stay in any case.", min=1)]

models = typer.Typer(help="List, promote, roll back and prune versions.", no_args_is_help=True)


@models.command("list")
def list_versions(config: ConfigFile, as_json: AsJson = False) -> None:
    """Show every version, which one is current, and any that is damaged."""
    from leastcost.report.models import report

    store = _store(config)
    (versions, damaged), promotions, current = store.listing(), store.history(), store.current_name()
    status = {entry.version: "was current" for entry in promotions} | {current: "current"}
    shown = {"created", "strategy", "learner", "rows", "savings"}
    listing = [
        {"version": v.name, "current": v.name == current, **v.manifest.model_dump(mode="json", include=shown)}
        for v in versions
    ]
    history = [entry.model_dump(mode="json", exclude={"format"}) for entry in promotions]
    data = {"current": current, "versions": listing, "damaged": damaged, "history": history}
    show(data, report(versions, damaged, status, str(store.location)), as_json)


@models.command()
def promote(config: ConfigFile, version: ToPromote = "", as_json: AsJson = False) -> None:
    """Make a version the current one."""
    from leastcost.runs.results import evaluation_of

    store = _store(config)
    promoted = store.promote(version or "".join(store.names()[-1:]), "Promoted by hand.")
    verdict = evaluation_of(promoted).promotion
    if not verdict.promoted:
        tell(f"Warning: training did not promote {promoted.name}. {verdict.reason}")
    _mirror(config)
    show({"current": promoted.name}, f"{promoted.name} is now current.", as_json)


@models.command()
def rollback(config: ConfigFile, version: ToReturnTo = "", as_json: AsJson = False) -> None:
    """Return to a version that was current before."""
    name = _store(config).rollback(version or None).name
    _mirror(config)
    show({"current": name}, f"Rolled back. {name} is now current.", as_json)


@models.command()
def prune(config: ConfigFile, keep: Keep, as_json: AsJson = False) -> None:
    """Delete old versions, but none that is current, next in a rollback or awaiting labels."""
    from leastcost.runs import pruning

    pruned = pruning.prune(load_config(config), keep)
    lines = [f"Kept {name}: {'; '.join(reasons)}." for name, reasons in pruned.kept.items()]
    show(pruned, "\n".join([f"Deleted {', '.join(pruned.deleted) or 'nothing'}.", *lines]), as_json)


def _mirror(config: Path) -> None:
    if (settings := load_config(config)).mlflow:
        from leastcost.runs.registry import mirror

        for warning in mirror(settings):
            tell(f"Warning: {warning}")


def _store(config: Path) -> "Store":
    from leastcost.store.versions import Store

    return Store.of(load_config(config))
