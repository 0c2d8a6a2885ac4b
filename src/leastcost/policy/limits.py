"""Capacity limits: a number of rows, or a share of the batch."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction

from leastcost.costs.names import class_name
from leastcost.errors import ConfigError, listed, nearest

MAX_LIMITED = 16

_LIMIT = re.compile(r"([0-9]{1,18}(?:_[0-9]{3}){0,5}(?:\.[0-9]{1,18})?(?:[eE]\+?[0-9]{1,2})?) ?(%?)")


def read_limit(limit: object) -> int | Fraction:
    """Rows as an int, or a percentage as an exact share."""
    if match := _LIMIT.fullmatch(str(limit)):
        amount = Fraction(match[1])
        if match[2] and amount <= 100:
            return amount / 100
        if not match[2] and amount.denominator == 1:
            return int(amount)
    raise ConfigError(
        "A capacity is a whole number of rows with no commas, such as 1500, or a share of the batch "
        f"up to 100%, such as 2.5%, and not {str(limit)[:80]!r}."
    )


def action_code(name: str, actions: Sequence[str], named_by: str) -> int:
    action = name if name in actions else class_name(name)
    if action not in actions:
        raise ConfigError(
            f"{named_by} names {name!r}, but the actions are {listed(actions)}.{nearest(name, actions)}"
        )
    return actions.index(action)


def slots(limits: Mapping[str, int | str], actions: Sequence[str], rows: int) -> dict[int, int]:
    """The most rows that each limited action may take, by action code. A share is rounded down."""
    allowed = {}
    for name, limit in limits.items():
        action, amount = action_code(name, actions, "The capacity"), read_limit(limit)
        allowed[action] = amount if isinstance(amount, int) else int(amount * rows)
    if len(allowed) == len(actions):
        raise ConfigError(
            "The capacity limits every action. Leave one without a limit, to take the other rows."
        )
    if len(allowed) > MAX_LIMITED:
        raise ConfigError(
            f"The capacity limits {len(allowed)} actions, and at most {MAX_LIMITED} may have one."
        )
    return allowed
