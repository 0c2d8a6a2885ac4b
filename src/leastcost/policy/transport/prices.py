"""The transport problem for rows in memory, solved through its dual: one price for each option."""

import numpy as np

from leastcost.policy.transport.options import pack, split_pattern


def lowest_prices(gains: np.ndarray, rows: np.ndarray, room: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The lowest prices, none below `floor`, at which every option's takers fit in its room.

    Each column of `gains` [option, column] stands for `rows` rows. Option 0 has room for all and stays
    at price 0. The dual is L-natural convex, so prices that no set of options can improve by moving
    together are optimal: find such a set, move it to its best level, and repeat.
    """
    prices = np.zeros_like(room)
    while True:
        net = gains - prices[:, np.newaxis]
        moving = _mispriced(net, rows, room, priced=prices > floor)
        if not moving.any():
            return prices
        lead = net[moving].max(axis=0) - net[~moving].max(axis=0)
        prices[moving] += _first_left_out(lead, rows, room[moving].sum(), (floor - prices)[moving].max())


def share_ties(
    allowed: np.ndarray, rows: np.ndarray, preferred: np.ndarray, room: np.ndarray, priced: np.ndarray
) -> np.ndarray:
    """Rows of each pattern that go to each option: priced options are filled, then preferences are met."""
    seating = _Seating(allowed, rows, room)
    seating.fill(priced)
    for option in range(len(room)):
        seating.seat(option, preferred == option)
    seating.fill(np.ones_like(priced))
    return seating.seated


def _mispriced(net: np.ndarray, rows: np.ndarray, room: np.ndarray, priced: np.ndarray) -> np.ndarray:
    """Options that together have too many takers, or else those whose price keeps no row out."""
    patterns, members = np.unique(pack(net == net.max(axis=0)), return_inverse=True)
    allowed, _ = split_pattern(patterns, len(room))
    seating = _Seating(allowed, np.bincount(members, rows).astype(np.int64), room)
    too_dear = priced & ~seating.fill(priced)
    too_cheap = seating.fill(np.ones_like(priced))
    return too_cheap if too_cheap.any() else too_dear


def _first_left_out(lead: np.ndarray, rows: np.ndarray, room: int, lowest: int) -> int:
    """The lead of the first row that finds no room when the largest leads go first, or `lowest`."""
    order = np.argsort(-lead)
    rank = np.searchsorted(np.cumsum(rows[order]), room, side="right")
    return max(lead[order[rank]], lowest) if rank < len(lead) else lowest


class _Seating:
    """A maximum flow from patterns of equally good options to those options. No option ever loses rows."""

    def __init__(self, allowed: np.ndarray, rows: np.ndarray, room: np.ndarray) -> None:
        self.allowed = allowed
        self.waiting = rows.copy()
        self.room = room.copy()
        self.seated = np.zeros(allowed.shape, dtype=np.int64)

    def seat(self, option: int, patterns: np.ndarray) -> None:
        """Give the option's room to the waiting rows of these patterns, in order."""
        asking = self.waiting * patterns
        taken = np.clip(self.room[option] - (np.cumsum(asking) - asking), 0, asking)
        self.seated[:, option] += taken
        self.waiting -= taken
        self.room[option] -= taken.sum()

    def fill(self, open_options: np.ndarray) -> np.ndarray:
        """Seat all who can be seated in these options. Returns the options that the others still want."""
        for option in np.flatnonzero(open_options).tolist():
            self.seat(option, self.allowed[:, option])
        while True:
            routes = self._routes(open_options)
            spare = next((option for option in routes if self.room[option]), None)
            if spare is None:
                return np.isin(np.arange(len(self.room)), list(routes))
            self._shift(routes, spare)

    def _routes(self, open_options: np.ndarray) -> dict[int, tuple[int, int | None]]:
        """For each option that a waiting row can reach: the pattern that would enter, and from where."""
        routes: dict[int, tuple[int, int | None]] = {}
        origins: list[int | None] = [None]
        for origin in origins:
            movable = np.flatnonzero(self._at(origin))
            doors = self.allowed[movable] & open_options
            for option in np.flatnonzero(doors.any(axis=0)).tolist():
                if option not in routes:
                    routes[option] = (int(movable[doors[:, option].argmax()]), origin)
                    origins.append(option)
        return routes

    def _shift(self, routes: dict[int, tuple[int, int | None]], end: int) -> None:
        """Move as many rows as possible along the route that ends in an option with room."""
        steps = []
        option: int | None = end
        while option is not None:
            pattern, origin = routes[option]
            steps.append((pattern, origin, option))
            option = origin
        moved = min(self.room[end], *(self._at(origin)[pattern] for pattern, origin, _ in steps))
        for pattern, origin, option in steps:
            self._at(origin)[pattern] -= moved
            self._at(option)[pattern] += moved
        self.room[end] -= moved

    def _at(self, option: int | None) -> np.ndarray:
        """A view of each pattern's rows that sit in this option, or that wait if it is None."""
        return self.waiting if option is None else self.seated[:, option]
