"""Deleting the versions that nothing needs any more."""

from pydantic import BaseModel

from leastcost.config import Config
from leastcost.decision_log.access import find_batches, read_log
from leastcost.io.location import Location
from leastcost.monitoring.records import Entry, find_entries
from leastcost.store.versions import Store


class Pruned(BaseModel, frozen=True):
    """`kept` gives the reasons for each version that stays."""

    deleted: list[str]
    kept: dict[str, list[str]]


def prune(config: Config, keep: int) -> Pruned:
    store = Store.of(config)
    with store.lock():
        names, awaited = store.names(), _awaiting_labels(config, store)

        def reasons(name: str) -> list[str]:
            found = {
                "it is current": name == store.current_name(),
                "a rollback would return to it": name == store.previous_name(),
                f"it is among the newest {keep:,}": name in names[-keep:],
                f"{awaited.get(name)} awaits labels": name in awaited,
            }
            return [reason for reason, holds in found.items() if holds]

        kept = {}
        # Promoting takes no lock, so each is judged just before it goes.
        for name in names:
            if found := reasons(name):
                kept[name] = found
            else:
                store.delete(name)
        store.clear_remains()
    return Pruned(deleted=[name for name in names if name not in kept], kept=kept)


def _awaiting_labels(config: Config, store: Store) -> dict[str, Location]:
    """For each version, its newest batch of which monitoring may yet learn something."""
    log = find_batches(config, Location.of(config.score.output)).log if config.score else read_log(config)
    batches = [each for each in log.head.batches.values() if each.has_ids and each.place and not each.dry_run]
    found: dict[str, Location] = {}
    for entry in reversed(
        find_entries(store.location / "monitored", {log.location(b): b for b in batches}, {})
    ):
        batch = entry.batch
        if (
            batch.version not in found
            and _may_get_labels(entry, config)
            and log.files_of([batch.number])
            and log.holds(batch)
        ):
            found[batch.version] = entry.output
    return found


def _may_get_labels(entry: Entry, config: Config) -> bool:
    """Under a maturity, a label that is missing once every row is mature is not waited for."""
    if (outcomes := entry.record.outcomes) is None:
        return True
    settled = config.monitored_maturity()[1] and outcomes.labels_found and entry.record.oldest_young is None
    return not (outcomes.complete or settled)
