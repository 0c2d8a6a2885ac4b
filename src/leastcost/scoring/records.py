"""Finding finished outputs again, and the inputs that they came from."""

import os
from collections.abc import Iterator

from leastcost.data.location import Location
from leastcost.scoring.output import RECORD, SUCCESS
from leastcost.scoring.summary import BatchSummary


def find_input(output: Location, summary: BatchSummary) -> str:
    """Where a batch's input is now: one that is gone may have moved together with the decisions."""
    if not output.is_local or "://" in summary.input + summary.output or Location.of(summary.input).exists():
        return summary.input
    moved = Location.of(f"{output.resolved()}/{os.path.relpath(summary.input, summary.output)}")
    return str(moved) if moved.exists() else summary.input


def find_outputs(folder: Location) -> Iterator[Location]:
    """The finished outputs at or under a place, by name."""
    children = {child.name: child for child in folder.children()} if folder.is_folder() else {}
    if RECORD not in children:
        for name in (name for name in children if not name.startswith(".")):
            yield from find_outputs(children[name])
    elif SUCCESS in children:
        yield folder
