"""Each labelled row against the model's own forecast for it, which is fair whichever rows have labels."""

from typing import Self

import numpy as np

from leastcost.config.monitor import MonitorConfig
from leastcost.decision_log.schema import LoggedRows
from leastcost.metrics.additive import Additive
from leastcost.metrics.means import Mean, Moments
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.findings.breaches import compare_costs, compare_shares
from leastcost.monitoring.result import Band, Finding

BAND_EDGES = (0, 0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1)


class Forecast(Additive, frozen=True):
    """Quantities that the model forecast for each row, beside what then happened."""

    expected: Moments = Moments()
    variance: Moments = Moments()
    error: Moments = Moments()

    @classmethod
    def of(cls, expected: np.ndarray, variance: np.ndarray, happened: np.ndarray) -> Self:
        error = Moments.of(happened - expected)
        return cls(expected=Moments.of(expected), variance=Moments.of(variance), error=error)

    def pairs(self, reference_rows: float) -> list[tuple[Mean, Mean]]:
        """Forecast and outcome. A forecast is only as sure as the held-out labels could show it to be."""
        means = zip(self.expected.means(), self.variance.means(), self.error.means(), strict=True)
        return [
            (
                Mean(value=expected.value, variance=variance.value, rows=reference_rows),
                Mean(value=expected.value + error.value, variance=error.variance, rows=error.rows),
            )
            for expected, variance, error in means
        ]


class Forecasts(Additive, frozen=True):
    """`bands` has the rows, the predicted and the observed of the rarest class, by its probability."""

    cost: Forecast = Forecast()
    classes: Forecast = Forecast()
    bands: list[list[float]] = []

    @classmethod
    def of(cls, rows: LoggedRows, y: np.ndarray, costs: np.ndarray, code: int | None) -> Self:
        """`code` is the class of the bands, if there are to be any."""
        if (p := rows.probabilities) is None or not len(y):
            return cls()
        happened, bands = y[:, np.newaxis] == np.arange(p.shape[1]), []
        if code is not None:
            band = np.searchsorted(BAND_EDGES[1:-1], p[:, code], side="right")
            bands = [np.bincount(band, w, len(BAND_EDGES) - 1) for w in (None, p[:, code], happened[:, code])]
        priced, ours = np.isfinite(costs).all(axis=(1, 2)), costs[np.arange(len(y)), rows.actions]
        expected = rows.risk_of(rows.actions)[:, np.newaxis]
        variance = (p * (ours - expected) ** 2).sum(axis=1, keepdims=True)
        return cls(
            cost=Forecast.of(expected[priced], variance[priced], ours[happened][priced, np.newaxis]),
            classes=Forecast.of(p, p * (1 - p), happened),
            bands=np.array(bands, float).tolist(),
        )

    def findings(self, batch: MonitoredBatch, limits: MonitorConfig) -> list[Finding]:
        rows = max(batch.reference.rows * batch.reference.labelled, 1)
        return [compare_costs("realised_cost", *pair, limits) for pair in self.cost.pairs(rows)] + [
            compare_shares("calibration", name, *pair, limits)
            for name, pair in zip(batch.costs.classes, self.classes.pairs(rows), strict=False)
        ]

    def calibration(self) -> list[Band]:
        bands = zip(BAND_EDGES, BAND_EDGES[1:], *self.bands, strict=False) if self.bands else ()
        return [
            Band(low=low, high=high, rows=rows, predicted=predicted / rows, observed=observed / rows)
            for low, high, rows, predicted, observed in bands
            if rows
        ]
