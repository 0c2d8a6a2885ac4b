"""What late labels show: realised against expected cost, savings and calibration."""

import numpy as np

from leastcost.config.monitor import MonitorConfig
from leastcost.costs import decisions
from leastcost.monitoring.batch import DecidedBatch, DecidedRows
from leastcost.monitoring.breaches import compare_costs, compare_shares, unjudged
from leastcost.monitoring.label_join import Joined
from leastcost.monitoring.result import Band, Finding, Money
from leastcost.reference.means import Mean, RunningMeans

BAND_EDGES = (0, 0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1)


class Outcomes:
    """Running totals over the rows of a batch that have a label."""

    def __init__(self, batch: DecidedBatch):
        self._actions, self._classes = batch.costs.actions, batch.costs.classes
        self._reference, self._repriced = batch.reference, batch.repriced
        shares = {name: share.true.value for name, share in batch.reference.classes.items()}
        self.rarest = min(shares, key=lambda name: shares[name] or 1)
        self.action_rows = np.zeros(len(self._actions), dtype=np.int64)
        self._class_rows = np.zeros(len(self._classes), dtype=np.int64)
        self._constant_costs = np.zeros(len(self._actions))
        self._realised = RunningMeans(1)
        self._cost_forecast = _Forecast(1)
        self._class_forecast = _Forecast(len(self._classes))
        self._bands = np.zeros((3, len(BAND_EDGES) - 1))

    def add(self, rows: Joined) -> None:
        self.action_rows += np.bincount(rows.decided.actions, minlength=len(self._actions))
        self._class_rows += np.bincount(rows.y, minlength=len(self._classes))
        if rows.decided.probabilities is not None:
            self._add_calibration(rows.decided.probabilities, rows.y)
        priced = np.isfinite(rows.costs).all(axis=(1, 2))
        self._add_costs(rows.decided.take(priced), rows.y[priced], rows.costs[priced])

    def _add_calibration(self, p: np.ndarray, y: np.ndarray) -> None:
        happened = y[:, np.newaxis] == np.arange(p.shape[1])
        self._class_forecast.add(p, p * (1 - p), happened)
        code = self._classes.index(self.rarest)
        band = np.searchsorted(BAND_EDGES[1:-1], p[:, code], side="right")
        for totals, values in zip(self._bands, (None, p[:, code], happened[:, code]), strict=True):
            totals += np.bincount(band, values, minlength=len(totals))

    def _add_costs(self, decided: DecidedRows, y: np.ndarray, costs: np.ndarray) -> None:
        each = np.arange(len(y))
        realised = costs[each, decided.actions, y][:, np.newaxis]
        self._realised.add(realised)
        self._constant_costs += costs[each, :, y].sum(axis=0)
        if decided.probabilities is not None:
            expected = decided.expected_cost[:, np.newaxis]
            squares = decided.probabilities * (costs[each, decided.actions] - expected) ** 2
            self._cost_forecast.add(expected, squares.sum(axis=1, keepdims=True), realised)

    def findings(self, limits: MonitorConfig, representative: bool) -> list[Finding]:
        """A row can always be held against its own forecast; the reference is only fair to a fair sample."""
        reference, rows = self._reference, int(self._class_rows.sum())
        if not rows:
            return []
        findings = [
            compare_shares("true_share", name, reference.classes[name].true, Mean.share(count, rows), limits)
            for name, count in zip(self._classes, self._class_rows.tolist(), strict=True)
        ]
        if not reference.has_probabilities and not self._repriced:
            paid = self._realised.means()
            findings += [compare_costs("realised_cost", reference.realised_cost, m, limits) for m in paid]
        if not representative:
            findings = list(map(unjudged, findings))
        for pair in self._cost_forecast.pairs(reference.rows):
            findings.append(compare_costs("realised_cost", *pair, limits))
        for name, pair in zip(self._classes, self._class_forecast.pairs(reference.rows), strict=False):
            findings.append(compare_shares("calibration", name, *pair, limits))
        return findings

    def money(self) -> Money | None:
        if not self._realised.rows:
            return None
        totals = dict(zip(self._actions, self._constant_costs.tolist(), strict=True))
        realised, constant = float(self._realised.sums[0]), decisions.best_constant(totals)
        expected = self._cost_forecast.expected
        return Money(
            rows=self._realised.rows,
            realised=realised,
            expected=expected.sums[0] if expected.rows else None,
            constant_action=constant,
            constant_cost=totals[constant],
            savings=decisions.savings(realised, totals[constant]),
        )

    def bands(self) -> list[Band]:
        return [
            Band(low=low, high=high, rows=rows, predicted=predicted / rows, observed=observed / rows)
            for low, high, rows, predicted, observed in zip(
                BAND_EDGES, BAND_EDGES[1:], *self._bands, strict=False
            )
            if rows
        ]


class _Forecast:
    """Quantities that the model forecast for each row, beside what then happened."""

    def __init__(self, width: int):
        self.expected, self._variance, self._error = (RunningMeans(width) for _ in range(3))

    def add(self, expected: np.ndarray, variance: np.ndarray, happened: np.ndarray) -> None:
        self.expected.add(expected)
        self._variance.add(variance)
        self._error.add(happened - expected)

    def pairs(self, reference_rows: float) -> list[tuple[Mean, Mean]]:
        """Forecast and outcome. A forecast is only as sure as the held-out rows could show it to be."""
        means = zip(self.expected.means(), self._variance.means(), self._error.means(), strict=True)
        return [
            (
                Mean(value=expected.value, variance=variance.value, rows=reference_rows),
                Mean(value=expected.value + error.value, variance=error.variance, rows=error.rows),
            )
            for expected, variance, error in means
        ]
