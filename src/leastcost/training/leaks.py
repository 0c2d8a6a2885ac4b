"""Columns that were filled in or rewritten after the outcome. They win every comparison on stored rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import entr
from scipy.stats import binomtest, rankdata

from leastcost.columns.values import Frame
from leastcost.errors import DataError
from leastcost.features.matrix import Features
from leastcost.policy.decisions import shift_priors
from leastcost.training.dataset import Dataset

BINS, MOST_CODES, PERIODS, ROUNDS = 16, 256, 8, 6
# A gain in log likelihood that chance gives a column about once in 20,000 times.
BEYOND_CHANCE = 10
# Shares of the log loss. A column is suspect if it takes away SUSPECT of all that the champion ever left, or
# ALONE of the priors'. The changes to a rewritten one take away REWRITTEN of the priors'.
SUSPECT, ALONE, REWRITTEN = 0.25, 0.5, 0.05
FEWEST_ROWS, FEWEST_TELLING_ROWS = 20, 3
LEAST_EQUAL, MOST_MOVED = 0.9, 0.25


@dataclass(frozen=True)
class AsScored:
    """Samples of the decided `batches`, oldest first, with the values that they had then.

    `places` has each row's position in the training data, and -1 where it is not there.
    """

    batches: tuple[Frame, ...] = ()
    places: tuple[np.ndarray, ...] = ()

    def column(self, features: Features, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Its matrix columns and their rows' places, from the first batch in which it had begun to vary."""
        alone, found = features.only([name]), []
        for batch, places in zip(self.batches, self.places, strict=True):
            try:
                found.append((alone.transform(batch), places))
            except DataError:
                continue
        varies = [len(np.unique(X[:, 0])) > 1 for X, _ in found]
        found = found[varies.index(True) if any(varies) else 0 :]
        none = np.zeros((0, len(alone.cardinalities)), np.float32), np.zeros(0, int)
        matrices, positions = zip(none, *found, strict=True)
        return np.concatenate(matrices), np.concatenate(positions)


def rewritten(data: Dataset, scored: AsScored, features: Features, X: np.ndarray) -> list[str]:
    """The columns of `features` whose change since the decision tells the class. `X` is their matrix."""
    found, sources = [], np.array(features.sources)
    for name in features.given if scored.batches else ():
        then, places = scored.column(features, name)
        known = (places >= 0) & data.has_label[places]
        then, now, y = then[known, 0], X[places[known], np.argmax(sources == name)], data.y[places[known]]
        if len(y) >= FEWEST_ROWS and (changed := ~_equal(then, now)).any():
            by = np.where(changed, np.nan_to_num(now, nan=1e30) - np.nan_to_num(then, nan=0), np.nan)
            if _explained(_Bins.of(by, y)(by), y, len(data.classes)) > REWRITTEN:
                found.append(name)
    return found


@dataclass(frozen=True)
class Forecast:
    """The champion's probabilities `p` for some labelled `rows`, which are drawn from the mask `side`."""

    side: np.ndarray
    rows: np.ndarray
    p: np.ndarray


def suspect(data: Dataset, forecast: Forecast, names: set[str], scored: AsScored, known: bool = False) -> str:
    """One of `names` that tells these rows apart far better than the champion ever could.

    Rows as they were scored can vouch for a column, or else the older rows if it is `known` to the champion:
    a new pattern of fraud changes what values mean, where a leak changes the values themselves.
    """
    rows, y = forecast.rows, data.y[forecast.rows]
    if len(rows) < FEWEST_ROWS or not names:
        return ""
    time = np.zeros(len(rows)) if data.time is None else data.time[rows]
    base = _adjusted(forecast.p, (PERIODS * (rankdata(time, "min") - 1) // len(rows)).astype(int), y)
    had = _loss(base, y)
    far_better = min(had - BEYOND_CHANCE, (1 - SUSPECT) * min(had, entr(base).sum()))
    for j, (name, codes) in enumerate(zip(data.features.sources, data.features.cardinalities, strict=True)):
        if name in names:
            bins = _Bins.of(data.X[rows, j], y, codes > 0)
            left = _loss(_adjusted(base, bins(data.X[rows, j]), y), y)
            if left < far_better and not _is_vouched_for(data, forecast, j, bins, scored, known):
                return name
    return ""


def gives_the_class_away(data: Dataset, name: str) -> bool:
    """Whether the column alone removes most of the doubt about the labelled rows."""
    data, codes = data.labelled, data.features.cardinalities
    columns = [(data.X[:, j], codes[j] > 0) for j, each in enumerate(data.features.sources) if each == name]
    return any(
        _explained(_Bins.of(x, data.y, coded)(x), data.y, len(data.classes)) > ALONE for x, coded in columns
    )


def _is_vouched_for(
    data: Dataset, forecast: Forecast, j: int, bins: "_Bins", scored: AsScored, known: bool
) -> bool:
    name, x, side, rows = data.features.sources[j], data.X[:, j], forecast.side, forecast.rows
    then, places = scored.column(data.features, name)
    then = then[:, j - data.features.sources.index(name)]
    matched = (places >= 0) & (data.has_label & (side | (not known)))[places]
    classes, equal = data.y[places[matched]], _equal(then[matched], x[places[matched]])
    if len(classes) >= FEWEST_ROWS and len(classes) - np.bincount(classes).max() >= FEWEST_TELLING_ROWS:
        return bool(pd.Series(equal).groupby(classes).mean().min() >= LEAST_EQUAL)
    earlier = np.bincount(bins(x[~side] if known and not len(then) else then), minlength=bins.count)
    # Rows with no label count too, since decisions may have chosen those that have one.
    now = np.bincount(bins(x[side]), data.sample_weight[side], bins.count)
    return _spread_alike(earlier, now / now.sum(), bins(x[rows]), data.y[rows])


def _spread_alike(counts: np.ndarray, shares: np.ndarray, bins: np.ndarray, y: np.ndarray) -> bool:
    """Whether earlier `counts` fit the `shares`, above all in the bins where the rare classes gather."""
    rare = y != np.bincount(y).argmax()
    rates = np.bincount(bins, rare, len(shares)) / np.maximum(np.bincount(bins, minlength=len(shares)), 1)
    telling, rows = rates > (rare.mean() + rates[bins[rare]].mean()) / 2 * 0.9, int(counts.sum())
    if (found := int(counts[telling].sum())) < FEWEST_TELLING_ROWS:
        return False
    share, theirs = min(shares[telling].sum(), 1), shares[telling] @ rates[telling]
    is_off = abs(found / rows - share) > theirs / 2 and binomtest(found, rows, share).pvalue < 0.01
    by_chance = np.sqrt(np.count_nonzero(shares) / rows) / 2
    return not is_off and np.abs(counts / rows - shares).sum() / 2 < MOST_MOVED + by_chance


@dataclass(frozen=True)
class _Bins:
    """A bin for each of the `edges`, one for each gap beside them, and one for null."""

    edges: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, coded: bool = False) -> "_Bins":
        """Each class has an equal say, so that a value which only a rare one has gets a bin."""
        known = ~np.isnan(x)
        if coded or not known.any():
            return cls(np.arange(MOST_CODES if coded else 0))
        weights, shares = 1 / np.bincount(y)[y[known]], (np.arange(BINS) + 0.5) / BINS
        return cls(np.unique(np.quantile(x[known], shares, method="inverted_cdf", weights=weights)))

    @property
    def count(self) -> int:
        return 2 * len(self.edges) + 2

    def __call__(self, x: np.ndarray) -> np.ndarray:
        inside = np.searchsorted(self.edges, x, "left") + np.searchsorted(self.edges, x, "right")
        return np.where(np.isnan(x), self.count - 1, inside)


def _explained(bins: np.ndarray, y: np.ndarray, classes: int) -> float:
    """The share of the priors' log loss that the bins take away, if that is beyond chance."""
    priors = np.tile((np.bincount(y, minlength=classes) + 0.01) / len(y), (len(y), 1))
    had, left = _loss(priors, y), _loss(_adjusted(priors, bins, y), y)
    return 1 - left / had if had - left > BEYOND_CHANCE else 0.0


def _adjusted(p: np.ndarray, bins: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The forecast with each bin's classes made as common as the rows of the other folds show them to be."""
    adjusted, p, shape = np.empty(p.shape), np.maximum(p, 1e-6), (bins.max() + 1, p.shape[1])
    folds = np.argsort(np.lexsort((bins, y))) % 3
    for fold in range(3):
        own, ratio = folds == fold, np.ones(shape)
        cells = (bins[~own, None] * shape[1] + np.arange(shape[1])).ravel()
        found = np.bincount(bins[~own] * shape[1] + y[~own], minlength=ratio.size).reshape(shape)
        for _ in range(ROUNDS):
            expected = np.bincount(cells, shift_priors(p[~own], ratio[bins[~own]]).ravel(), ratio.size)
            ratio = (found + 0.5) / (expected.reshape(shape) / ratio + 0.5)
        adjusted[own] = shift_priors(p[own], ratio[bins[own]])
    return adjusted


def _loss(p: np.ndarray, y: np.ndarray) -> float:
    return float(-np.log(np.maximum(p[np.arange(len(y)), y], 1e-6)).sum())


def _equal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.isclose(first, second, rtol=1e-4, atol=0, equal_nan=True)
