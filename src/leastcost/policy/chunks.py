"""Rows of a batch as the policy takes them, and what it chooses for them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from leastcost.policy.decisions import UNDECIDED

Made = TypeVar("Made")


class Chunk(NamedTuple):
    """Rows of a batch. To explore, they need their `offers` and a uniform draw each, or 1 for never.

    Under a quota, they need the starts of their `periods`, and `phases`: how far into those they came.
    `spends` is [row, action] under a budget, and has no columns otherwise.
    """

    risks: np.ndarray
    spends: np.ndarray
    offers: np.ndarray
    draws: np.ndarray
    periods: np.ndarray
    phases: np.ndarray

    @classmethod
    def of(cls, risks: np.ndarray, **known: np.ndarray) -> "Chunk":
        """The fields that are not `known` have no effect."""
        unused = {"offers": UNDECIDED, "draws": 1.0, "periods": 0.0, "phases": 0.0}
        defaults = {name: np.broadcast_to(each, len(risks)) for name, each in unused.items()}
        return cls(risks, **defaults | {"spends": risks[:, :0]} | known)

    def spent(self, actions: np.ndarray) -> np.ndarray:
        """What each row's action takes of the budget."""
        if not self.spends.shape[1]:
            return np.zeros(len(actions))
        return np.where(actions < 0, 0, self.spends[np.arange(len(actions)), actions])

    def without(self, rows: np.ndarray) -> "Chunk":
        """As if those rows could not be decided, so that they take nothing."""
        return self._replace(risks=np.where(rows[:, None], np.nan, self.risks))

    @classmethod
    def join(cls, chunks: Iterable["Chunk"]) -> "Chunk":
        return cls(*map(np.concatenate, zip(*chunks, strict=True)))

    def take(self, rows: np.ndarray) -> "Chunk":
        return Chunk(*(each[rows] for each in self))


class Choices(NamedTuple):
    """`spent` sums to the expected cost of exploring."""

    actions: np.ndarray
    explored: np.ndarray
    propensity: np.ndarray
    spent: np.ndarray

    @classmethod
    def blank(cls, rows: int) -> "Choices":
        return cls(np.full(rows, UNDECIDED), np.zeros(rows, bool), np.full(rows, np.nan), np.zeros(rows))

    def fill(self, rows: np.ndarray, theirs: "Choices") -> None:
        for whole, part in zip(self, theirs, strict=True):
            whole[rows] = part


@dataclass(frozen=True)
class Each(Generic[Made]):
    """What `make` gives for each chunk and the place of its first row. It can be read again and again."""

    chunks: Iterable[Chunk]
    make: Callable[[Chunk, int], Made]

    def __iter__(self) -> Iterator[Made]:
        first_row = 0
        for chunk in self.chunks:
            yield self.make(chunk, first_row)
            first_row += len(chunk.risks)
