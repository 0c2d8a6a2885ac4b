"""Records of sums, so that pieces add up to a batch, and batches to a pool."""

from operator import add
from typing import Any, Self

from pydantic import BaseModel


class Additive(BaseModel, frozen=True):
    """Adds field by field. The record with all its defaults is zero."""

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: _plus(ours, getattr(other, name)) for name, ours in vars(self).items()})

    def __mul__(self, share: float) -> Self:
        """As if only that share of the rows were there."""
        return type(self)(**{name: _times(value, share) for name, value in self})


def _times(value: Any, share: float) -> Any:
    return {key: each * share for key, each in value.items()} if isinstance(value, dict) else value * share


def _plus(ours: Any, theirs: Any) -> Any:
    if not isinstance(ours, (list, dict)):
        return ours + theirs
    if not (ours and theirs):
        return ours or theirs
    if isinstance(ours, dict):
        return ours | {
            key: _plus(ours[key], value) if key in ours else value for key, value in theirs.items()
        }
    plus = _plus if isinstance(ours[0], list) else add
    return [plus(*pair) for pair in zip(ours, theirs, strict=True)]
