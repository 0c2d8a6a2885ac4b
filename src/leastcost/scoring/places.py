"""Where a run reads and writes."""

import hashlib
import json

from leastcost.config import Config
from leastcost.config.environment import expand
from leastcost.errors import ConfigError
from leastcost.io.location import Location
from leastcost.io.source import Source, locations
from leastcost.scoring.run import ScoringRun
from leastcost.store.versions import Store


def places(config: Config, input: str, output: str) -> tuple[Location, Location]:
    """A run's input and output. With no input, they are those of scheduled scoring."""
    input, output = expand(input), expand(output)
    if input and output:
        return Location.of(input), Location.of(output)
    if input:
        raise ConfigError("An input needs an output. Name a folder for the decisions.")
    if config.score is None:
        raise ConfigError("There is nothing to score. Give an input, or set `score: {input, output}`.")
    return Location.of(config.score.input), Location.of(output or config.score.output)


def frame_output(run: ScoringRun, rows: Source, output: str) -> Location:
    """By default it is named for the rows and all else that decides them, so that a retry finds it."""
    if output:
        return Location.of(expand(output))
    job = hashlib.sha256(json.dumps(run.job, sort_keys=True).encode()).hexdigest()[:8]
    return Store.of(run.config).decisions / f"{rows.location.name}-{job}"


def protected(config: Config) -> dict[str, list[Location]]:
    """Where no output goes."""
    return {
        "the store": [Store.of(config).location],
        "the training data": locations(config.data.path),
        "the outcomes": locations(config.data.outcomes or ()),
        **{f"the table {name!r}": locations(table.path) for name, table in config.data.tables.items()},
    }
