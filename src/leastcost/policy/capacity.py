"""The cheapest assignment of a batch that keeps each limited action within its slots.

Each limited action gets a price, and each row takes the action of least risk plus price. The lowest
prices at which every action fits solve the transport problem, and are the slots' shadow prices.
Those prices, and a note of how tied rows are shared, decide any chunk of the batch on its own.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from leastcost.policy.decisions import UNDECIDED
from leastcost.policy.transport.margins import Margins, kept_rows
from leastcost.policy.transport.options import Options, split_pattern
from leastcost.policy.transport.prices import lowest_prices, share_ties

_BLOCK = 1 << 16

Turns = Mapping[int, tuple[tuple[int, int], ...]]
"""For each pattern of tied options: (position of the first row, option that rows take from there on)."""


@dataclass(frozen=True)
class Rationing:
    """How one batch's slots are shared out. It is small and picklable."""

    options: Options
    prices: tuple[int, ...]
    turns: Turns

    @property
    def shadow_prices(self) -> dict[int, float]:
        """By action code, the expected cost that one more slot would save."""
        return dict(zip(self.options.limited, map(self.options.money, self.prices[1:]), strict=True))

    def decide(self, risks: np.ndarray, first_row: int = 0) -> np.ndarray:
        """Action codes for the chunk of the batch that starts at `first_row`. -1 for a NaN row."""
        decided = np.full(len(risks), UNDECIDED)
        for rows, block in _blocks([risks]):
            choice = self.options.choose(block, self.prices)
            option = choice.best
            for pattern in np.unique(choice.patterns).tolist():
                tied = choice.tied[choice.patterns == pattern]
                starts, taken = np.array(self.turns[pattern]).T
                option[tied] = taken[np.searchsorted(starts, first_row + rows[tied], side="right") - 1]
            decided[rows] = np.where(option == 0, choice.free, np.array([0, *self.options.limited])[option])
        return decided


def ration(chunks: Iterable[np.ndarray], slots: Mapping[int, int]) -> Rationing:
    """Share out `slots` (action code -> rows) over a batch whose risks come as [row, action] chunks.

    `chunks` is read several times, usually three or four, and must give the same rows each time.
    Memory grows as rows ** (2/3). Among rows that tie, the earlier get the slots, and a row with
    a NaN takes none. The result does not depend on where the chunks are cut.
    """
    if isinstance(chunks, Iterator):
        raise TypeError("ration reads its chunks several times, so they cannot come from an iterator.")
    options, sample, rows = _survey(chunks, tuple(sorted(slots)))
    room = np.array([rows + 1, *(min(slots[action], rows) for action in options.limited)])

    scaled = np.rint(room * (sample.shape[1] / max(rows, 1))).astype(np.int64)
    scaled[0] = room[0]
    ones = np.ones(sample.shape[1], dtype=np.int64)
    prices = lowest_prices(options.whole(sample), ones, scaled, floor=np.zeros_like(room))
    exact = sample.shape[1] == rows
    while not exact:
        margins = Margins(prices, rows)
        for _, block in _blocks(chunks):
            margins.add(options.whole(options.gains(block)[0]))
        prices, exact = margins.better_prices(room)

    final = tuple(prices.tolist())
    return Rationing(options, final, _turns(chunks, options, final, room))


def tally(values: np.ndarray) -> dict[int, int]:
    """How often each whole number occurs."""
    return dict(np.transpose(np.unique(values.astype(int), return_counts=True)).tolist())


def _blocks(chunks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows that can be decided, a few at a time: their positions, and their risks as [action, row]."""
    position = 0
    for chunk in chunks:
        for start in range(0, len(chunk), _BLOCK):
            block = np.ascontiguousarray(chunk[start : start + _BLOCK].T, dtype=np.float64)
            rows = np.flatnonzero(np.isfinite(block).all(axis=0))
            if len(rows):
                yield position + start + rows, block if len(rows) == block.shape[1] else block.take(rows, 1)
        position += len(chunk)


def _survey(chunks: Iterable[np.ndarray], limited: tuple[int, ...]) -> tuple[Options, np.ndarray, int]:
    """The scale of the gains, a random sample of them for a first guess, and the number of rows."""
    random = np.random.default_rng(0)
    sample: list[np.ndarray] = []
    rate, kept, rows, largest, magnitudes = 1.0, 0, 0, 0.0, np.zeros(2048, np.int64)
    for _, block in _blocks(chunks):
        largest = max(largest, Options(limited).gains(block)[0].max())
        # A float's exponent is its bits from the 53rd on.
        magnitudes += np.bincount(
            np.abs(block - block.min(axis=0)).view(np.int64).ravel() >> 52, minlength=2048
        )
        rows += block.shape[1]
        sample.append(block.compress(random.random(block.shape[1]) < rate, axis=1))
        kept += sample[-1].shape[1]
        while kept > kept_rows(rows):
            sample = [np.hstack(sample).compress(random.random(kept) < 0.5, axis=1)]
            rate, kept = rate / 2, sample[0].shape[1]
    positive = np.cumsum(magnitudes[1:])
    options = Options.up_to(limited, largest, 2.0 ** (np.searchsorted(positive, positive[-1] / 100) - 1022))
    return options, options.gains(np.hstack(sample))[0] if sample else np.empty((len(limited) + 1, 0)), rows


def _turns(
    chunks: Iterable[np.ndarray], options: Options, prices: tuple[int, ...], room: np.ndarray
) -> Turns:
    """Share out the rows that are tied at these prices, in the order in which they come."""
    counts: Counter[int] = Counter()
    room = room.copy()
    for _, block in _blocks(chunks):
        choice = options.choose(block, prices)
        room -= np.bincount(np.delete(choice.best, choice.tied), minlength=len(room))
        counts.update(tally(choice.patterns))
    patterns = sorted(counts)
    allowed, preferred = split_pattern(np.array(patterns, dtype=np.int64), len(room))
    rows = np.array([counts[pattern] for pattern in patterns], dtype=np.int64)
    shares = share_ties(allowed, rows, preferred, room, priced=np.array(prices) > 0)

    # Limited options come first, and each starts at a rank among its pattern's rows.
    order = [*range(1, len(room)), 0]
    turns: dict[int, list[tuple[int, int]]] = {}
    ahead: dict[int, list[tuple[int, int]]] = {}
    for pattern, share in zip(patterns, shares[:, order], strict=True):
        ranks = (np.cumsum(share) - share).tolist()
        first, *later = [(rank, option) for rank, option, n in zip(ranks, order, share, strict=True) if n]
        turns[pattern] = [first]
        if later:
            ahead[pattern] = later

    seen: Counter[int] = Counter()
    for positions, block in _blocks(chunks if ahead else ()):
        choice = options.choose(block, prices)
        for pattern, later in ahead.items():
            tied = positions[choice.tied[choice.patterns == pattern]]
            while later and later[0][0] < seen[pattern] + len(tied):
                rank, option = later.pop(0)
                turns[pattern].append((int(tied[rank - seen[pattern]]), option))
            seen[pattern] += len(tied)
        if not any(ahead.values()):
            break
    return {pattern: tuple(steps) for pattern, steps in turns.items()}
