"""Listing, promoting, rolling back and pruning versions, for the commands and for the flow."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from leastcost.config import Config
from leastcost.errors import ConfigError
from leastcost.store.versions import Store

Do = Literal["list", "promote", "rollback", "prune"]


class Listed(BaseModel, frozen=True):
    version: str
    current: bool
    created: datetime
    strategy: str
    learner: str
    rows: int
    savings: float | None


class ModelsResult(BaseModel, frozen=True):
    """The store after the change that is `told`. `damaged` says why each such version cannot be read.

    A pruning has `deleted` some, and gives the reasons for each that it `kept`.
    """

    current: str | None
    versions: list[Listed]
    damaged: dict[str, str]
    history: list[dict[str, Any]]
    told: str = ""
    deleted: list[str] = []
    kept: dict[str, list[str]] = {}
    warnings: list[str] = []


def manage(config: Config, do: Do = "list", version: str = "", keep: int = 0) -> ModelsResult:
    """Heavy libraries are imported only where a change needs them."""
    store, done = Store.of(config), dict[str, Any](warnings=[])
    if do == "promote":
        from leastcost.runs.results import evaluation_of

        promoted = store.promote(version or "".join(store.names()[-1:]), "Promoted by hand.")
        done["told"] = f"{promoted.name} is now current."
        if not (verdict := evaluation_of(promoted).promotion).promoted:
            done["warnings"] = [f"Training did not promote {promoted.name}. {verdict.reason}"]
    elif do == "rollback":
        done["told"] = f"Rolled back. {store.rollback(version or None).name} is now current."
    elif do == "prune":
        from leastcost.runs.pruning import prune

        if keep < 1:
            raise ConfigError("Pruning needs `keep`. Say how many of the newest versions stay, at least 1.")
        pruned = prune(config, keep)
        lines = [f"Kept {name}: {'; '.join(reasons)}." for name, reasons in pruned.kept.items()]
        done |= {
            "told": "\n".join([f"Deleted {', '.join(pruned.deleted) or 'nothing'}.", *lines]),
            **dict(pruned),
        }
    if config.mlflow and do in ("promote", "rollback"):
        from leastcost.runs.registry import mirror

        done["warnings"] += mirror(config)
    (versions, damaged), current = store.listing(), store.current_name()
    return ModelsResult(
        current=current,
        versions=[Listed(version=v.name, current=v.name == current, **dict(v.manifest)) for v in versions],
        damaged=damaged,
        history=[entry.model_dump(mode="json", exclude={"format"}) for entry in store.history()],
        **done,
    )
