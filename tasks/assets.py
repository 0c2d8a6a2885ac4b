"""Versions and outputs as Prefect assets, each with those that it was made from."""

import re
import zlib
from collections.abc import Iterable
from typing import Any

from prefect.assets import Asset, AssetProperties, materialize
from prefect.cache_policies import NO_CACHE

from leastcost.decision_log.outputs import BatchSummary
from leastcost.io.location import Location
from leastcost.io.source import locations
from leastcost.runs.results import TrainResult
from leastcost.runs.run import Run
from leastcost.store.versions import Store, Version

LONGEST_KEY, MOST_INPUTS = 500, 50


def key_of(place: Location) -> str:
    """Its URI. One that has characters which Prefect refuses gets a checksum, to stay distinct."""
    uri = f"{place.cloud.scheme if place.cloud else 'file'}://{place.path}"
    plain = re.sub(r"[^\w./:=*+,@~-]", "_", uri)[:LONGEST_KEY]
    return plain if plain == uri else f"{plain}-{zlib.crc32(uri.encode(errors='replace')):08x}"


def record(place: Location, name: str, made_from: Iterable[Location], facts: dict[str, Any]) -> None:
    asset = Asset(key=key_of(place), properties=AssetProperties(name=name))
    options: dict[str, Any] = {
        "name": "record asset",
        "task_run_name": "record asset",
        "cache_policy": NO_CACHE,
    }
    upstream = list[Asset | str](dict.fromkeys(map(key_of, made_from)))[:MOST_INPUTS]

    @materialize(asset, by="leastcost", asset_deps=upstream, persist_result=False, **options)
    def recorded() -> None:
        asset.add_metadata(facts)

    recorded()


def sources(run: Run, from_frame: bool) -> list[Location]:
    """A frame is no asset."""
    data = run.config.data
    paths = [
        *([] if from_frame else [data.path]),
        data.outcomes or (),
        *(table.path for table in data.tables.values()),
    ]
    return [place for path in paths for place in locations(path)]


def record_version(run: Run, result: TrainResult, from_frame: bool) -> None:
    facts = result.model_dump(include={"promoted", "savings", "strategy", "learner"})
    record(
        run.store.find(result.version).location,
        f"{result.name} {result.version}",
        sources(run, from_frame),
        facts,
    )


def record_decisions(store: Store, version: Version, output: Location, batches: list[BatchSummary]) -> None:
    """Several batches of one run are one asset: the folder that holds them."""
    inputs = [place for each in batches if (place := Location.of(each.input)).parent != store.frames]
    place = Location.of(batches[0].output) if len(batches) == 1 else output
    facts = {"rows": sum(each.rows for each in batches), "version": version.name}
    record(place, f"{store.location.name}: decisions", [version.location, *inputs], facts)
