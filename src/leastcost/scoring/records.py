"""Finding finished outputs again, and the inputs that they came from."""

import os
from collections.abc import Iterator

from leastcost.config import Config
from leastcost.io.location import Location
from leastcost.io.output import RECORD, SUCCESS
from leastcost.scoring.summary import BatchSummary


def find_input(output: Location, summary: BatchSummary, config: Config) -> Location:
    """Where a batch's input is now: one that is gone may have moved together with the decisions.

    A record has no credentials, so they are borrowed from a URI of the same bucket.
    """
    input = Location.of(summary.input)
    if input.cloud:
        others = [Location.of(config.score.input), output] if config.score else [output]
        return next((other.at(input.path) for other in others if other.root == input.root), input)
    if not output.is_local or "://" in summary.output or input.exists():
        return input
    moved = Location.of(f"{output.resolved()}/{os.path.relpath(summary.input, summary.output)}")
    return moved if moved.exists() else input


def find_outputs(folder: Location) -> Iterator[Location]:
    """The finished outputs at or under a place, by name."""
    children = {child.name: child for child in folder.children()} if folder.is_folder() else {}
    if RECORD not in children:
        for name in (name for name in children if not name.startswith(".")):
            yield from find_outputs(children[name])
    elif SUCCESS in children:
        yield folder
