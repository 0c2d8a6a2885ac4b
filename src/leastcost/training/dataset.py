"""Rows in the form that learners take."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from leastcost.costs.table import CostTable
from leastcost.features.aggregates import Histories
from leastcost.features.matrix import Features
from leastcost.metrics.evidence import Evidence
from leastcost.metrics.hidden import UNLABELLED, propensities
from leastcost.policy.chunks import Chunk
from leastcost.policy.demand import Volumes
from leastcost.policy.exploration import LEAST_PROPENSITY
from leastcost.thinning import class_inclusion, draw

PER_ROW = (
    *("X", "y", "groups", "weight_column", "positions", "time", "incumbent", "period", "phase"),
    *("propensity", "forecast", "unlabelled_weight", "explored_weight", "place", "taken", "chance", "spends"),
)
MOST_PAST_ROWS = 20_000
NEWEST_SHARE = 1 / 8


@dataclass(frozen=True)
class Dataset:
    """`y` is positions in `table.classes`, and `costs` is [row or 1, action, class].

    `prior_ratio` says how many real rows each row of a class stands for. `positions` says where each row
    is in the input. `time` and `maturity` are in days if `calendar`. `incumbent` has the action codes of
    today's process, and -1 for none.

    Where the `capacity` is `per` day, week or month, each row has the start of its `period`, and a `phase`:
    how far into that it came. Rows that are held out then have the `past` that prices their slots.

    A row may be UNLABELLED, and then stands for its `unlabelled_weight`. Learners get only `labelled`. Where
    decisions hid labels, each row has a `propensity`, and money is estimated with the help of a `forecast`.
    Each labelled row then keeps its `place` in time among all rows, from 0 to 1, and `newest_labelled` is the
    share of the newest rows that have a label.

    Where actions change the outcome, each row has the action that was `taken`, and its `chance`: 0 unless
    every action had one. Under a budget of so much `money`, `spends` is [row, action].
    """

    features: Features
    table: CostTable
    X: np.ndarray
    y: np.ndarray
    costs: np.ndarray
    prior_ratio: np.ndarray
    capacity: Mapping[str, int | str] = field(default_factory=dict)
    groups: np.ndarray | None = None
    weight_column: np.ndarray | None = None
    positions: np.ndarray | None = None
    time: np.ndarray | None = None
    calendar: bool = False
    maturity: float = 0.0
    propensity: np.ndarray | None = None
    forecast: np.ndarray | None = None
    unlabelled_weight: np.ndarray | None = None
    explored_weight: np.ndarray | None = None
    place: np.ndarray | None = None
    newest_labelled: float = 1.0
    incumbent: np.ndarray | None = None
    per: str = "batch"
    period: np.ndarray | None = None
    phase: np.ndarray | None = None
    past: "Past | None" = None
    taken: np.ndarray | None = None
    chance: np.ndarray | None = None
    money: float = np.inf
    spends: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        y: np.ndarray,
        table: CostTable,
        exclude: Iterable[str] = (),
        kinds: Mapping[str, str] | None = None,
        histories: Histories | None = None,
        clock: str | None = None,
        **more: Any,
    ) -> Self:
        known = y != UNLABELLED if UNLABELLED in y else slice(None)
        features = Features.fit(frame[known], y[known], exclude, kinds, histories).timed_by(clock)
        more = {"prior_ratio": np.ones(len(table.classes)), **more}
        return cls(features, table, features.transform(frame), y, table.array(frame), **more)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def classes(self) -> np.ndarray:
        return np.arange(len(self.table.classes))

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.y[self.has_label], minlength=len(self.classes))

    @property
    def has_label(self) -> np.ndarray:
        return self.y != UNLABELLED

    @property
    def labelled(self) -> Self:
        """The rows with a label, each speaking for itself.

        In a fit, an explored row weighs 1 / sqrt(propensity). Unweighted, a few such rows take long to
        overturn an old belief, and at the full inverse their luck moves the model.
        """
        plain = replace(self, propensity=None, forecast=None, unlabelled_weight=None)
        if self.propensity is not None and (self.propensity[self.has_label] < 1).any():
            plain = replace(plain, explored_weight=np.maximum(self.propensity, LEAST_PROPENSITY) ** -0.5)
        if self.has_label.all():
            return plain
        if self.propensity is not None and self.time is not None:
            order = np.argsort(self.time, kind="stable")
            before = np.cumsum(self.sample_weight[order])
            place = before[np.searchsorted(self.time[order], self.time, "right") - 1] / before[-1]
            newest = self.sample_weight * (place > 1 - NEWEST_SHARE)
            seen = max(newest @ self.has_label, 1) / newest.sum()
            plain = replace(plain, place=place, newest_labelled=seen)
        return plain.take(self.has_label)

    @property
    def sample_weight(self) -> np.ndarray:
        """How many real rows each row stands for."""
        others = 1 if self.unlabelled_weight is None else self.unlabelled_weight
        return np.where(self.has_label, self.prior_ratio[self.y], others)

    @property
    def resampled(self) -> bool:
        return not np.allclose(self.prior_ratio, self.prior_ratio[0])

    @property
    def mean_costs(self) -> np.ndarray:
        """[action, class], each cost averaged over the rows of its class, if there are any."""
        if len(self.costs) == 1:
            return self.costs[0]
        members = (self.y == code if count else slice(None) for code, count in enumerate(self.counts))
        return np.column_stack([self.costs[at, :, code].mean(axis=0) for code, at in enumerate(members)])

    @property
    def evidence(self) -> Evidence:
        """Until there is a forecast, each labelled row speaks for itself."""
        if self.taken is not None:
            forecast = self.with_forecast(self.forecast).forecast
            return Evidence(
                self.y,
                self.costs,
                self.sample_weight,
                self.chance * self.has_label,
                forecast,
                True,
                self.taken,
            )
        estimated = self.propensity is not None and self.forecast is not None
        propensity = np.asarray(self.propensity if estimated else self.has_label, float)
        return Evidence(self.y, self.costs, self.sample_weight, propensity, self.forecast)

    @property
    def baseline(self) -> int:
        return self.evidence.baseline(self.table.actions, self.capacity)

    def chunk(self, risks: np.ndarray, **known: np.ndarray) -> Chunk:
        """The rows as the policy takes them."""
        return Chunk.of(risks, **known, **{} if self.spends is None else {"spends": self.spends})

    @property
    def volumes(self) -> Volumes:
        return Volumes.of(self.per, np.asarray(self.period), np.asarray(self.phase), self.sample_weight)

    def held_out(self, held: np.ndarray, known: np.ndarray | None = None) -> Self:
        """The rows of the mask `held`. Their past is the `known` rows, or else all the others."""
        if self.period is None or not held.any():
            return self.take(held)
        earlier, light = ~held if known is None else known, replace(self, X=self.X[:, :0])
        rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(earlier))[:MOST_PAST_ROWS])
        weights = pd.Series(self.sample_weight)
        before = ~held & (np.asarray(self.time) <= np.asarray(self.time)[held].max())
        theirs, ours = ((weights * side).groupby(self.period).sum() for side in (before, held))
        divided = ours.index[ours * theirs > 0]
        shared = {at: (theirs[at], theirs[at] / (theirs[at] + ours[at])) for at in divided}
        return replace(self.take(held), past=Past(light.take(earlier).volumes, self.take(rows), rows, shared))

    def take(self, chosen: np.ndarray) -> Self:
        taken = {name: values[chosen] for name in PER_ROW if (values := getattr(self, name)) is not None}
        return replace(self, costs=self.costs if len(self.costs) == 1 else self.costs[chosen], **taken)

    def thinned(self, among: np.ndarray, most: int, seed: int) -> Self:
        """About `most` of the rows at these positions. They stand for those that are left out too."""
        inclusion = class_inclusion(np.bincount(self.y[among], minlength=len(self.classes)), most)
        kept = self.take(among[draw(inclusion[self.y[among]], seed)])
        return replace(kept, prior_ratio=self.prior_ratio / inclusion)

    def hiding(self, hidden: np.ndarray, propensity: np.ndarray) -> Self:
        """As if the `hidden` labels had not been seen, where each row had that `propensity` of a label."""
        y, before = np.where(hidden, UNLABELLED, self.y), 1 if self.propensity is None else self.propensity
        propensity = propensities(y, before * propensity)
        return replace(self, y=y, propensity=propensity, unlabelled_weight=self.sample_weight)

    def with_forecast(self, probabilities: np.ndarray | None) -> Self:
        """The probabilities come from a model that has not seen these labels. Without any, the priors do."""
        if self.propensity is None and self.taken is None:
            return self
        if probabilities is None:
            priors = (self.counts + 0.5) * self.prior_ratio
            probabilities = np.tile(priors / priors.sum(), (len(self), 1))
        return replace(self, forecast=probabilities)

    def encoded(self, features: Features, frame: pd.DataFrame) -> Self:
        return replace(self, features=features, X=features.transform(frame))

    def without(self, columns: Collection[str]) -> Self:
        kept = [name not in columns for name in self.features.sources]
        if all(kept):
            return self
        past = self.past and replace(self.past, sample=self.past.sample.without(columns))
        return replace(self, features=self.features.without(columns), X=self.X[:, kept], past=past)


@dataclass(frozen=True)
class Past:
    """What was known before some rows: the usual `volumes`, and a `sample`, which is at these `rows` of all.

    By its start, `shared` has each period that the cut divides: its other rows, and their share of it.
    """

    volumes: Volumes
    sample: Dataset
    rows: np.ndarray
    shared: dict[float, tuple[float, float]]
