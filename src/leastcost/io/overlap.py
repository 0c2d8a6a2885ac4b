"""An output is never on, inside or around what a run reads or stores."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from leastcost.errors import ConfigError
from leastcost.io.location import Location


def check_apart(output: Location, others: Mapping[str, Iterable[Location]]) -> None:
    """`others` are files, folders or globs, by what the message should call them."""
    folder = _segments(output)
    for what, places in others.items():
        for place in places:
            if _system(place) == _system(output) and _overlaps(folder, _segments(place)):
                raise ConfigError(
                    f"The output {output} overlaps {what}, {place}. Choose a folder outside it."
                )


def _system(location: Location) -> str:
    return location.cloud.scheme if location.cloud else "file"


def _segments(location: Location) -> list[str]:
    return location.resolved().path.rstrip("/").split("/")


def _overlaps(folder: list[str], pattern: list[str]) -> bool:
    return pattern[: len(folder)] == folder or _would_read([*folder, "part-000000.parquet"], pattern)


def _would_read(file: list[str], pattern: list[str]) -> bool:
    """A pattern that matches a folder stands for every file under it."""
    if not pattern or not file:
        return not pattern
    if pattern[0] == "**":
        return any(_would_read(file[skipped:], pattern[1:]) for skipped in range(len(file)))
    return (file[0] == pattern[0] or fnmatchcase(file[0], pattern[0])) and _would_read(file[1:], pattern[1:])
