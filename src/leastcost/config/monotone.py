"""What `monotone` asks of the other settings. The config and `AutoCostClassifier` both check it."""

from collections.abc import Collection, Mapping, Sequence

from pydantic import TypeAdapter, ValidationError

from leastcost.config.training import Monotone
from leastcost.errors import ConfigError, listed, nearest

Directions = Mapping[str, Mapping[str, str]]


def read_directions(given: object) -> Directions:
    try:
        return TypeAdapter(Monotone).validate_python(given)
    except ValidationError:
        raise ConfigError(
            "`monotone` must give a class, and up or down for some columns, as in {1: {'debt': 'up'}}."
        ) from None


def check_monotone(
    monotone: Directions, classes: Sequence[str] | None, learner: object, strategies: Collection[str]
) -> None:
    if learner not in ("blend", "boosting"):
        raise ConfigError("Only the learners blend and boosting can honour `monotone`. Choose one of those.")
    if "plain" not in strategies:
        raise ConfigError(
            "Undoing weights that follow a row's costs can reverse a direction, so `monotone` needs the "
            "plain strategy. Choose that, or make it a candidate."
        )
    if classes:
        signs(monotone, classes)


def signs(monotone: Directions, classes: Sequence[str]) -> dict[str, int]:
    """For each column, 1 if the second class's probability rises with it, and -1 if it falls."""
    if len(classes) != 2:
        raise ConfigError(f"`monotone` is for two classes, and there are {len(classes):,}. Remove it.")
    found: dict[str, int] = {}
    for name, columns in monotone.items():
        if name not in classes:
            raise ConfigError(
                f"`monotone` names the class {name!r}, but the classes are {listed(classes)}."
                f"{nearest(name, classes)}"
            )
        for column, direction in columns.items():
            sign = 1 if (direction == "up") == (name == classes[1]) else -1
            if found.setdefault(column, sign) != sign:
                raise ConfigError(f"Both classes cannot go {direction} with {column!r}. Name only one class.")
    return found


def in_words(monotone: Directions) -> list[str]:
    return [
        f"As {column!r} rises, the probability of {name!r} never {'falls' if direction == 'up' else 'rises'}."
        for name, columns in monotone.items()
        for column, direction in columns.items()
    ]
