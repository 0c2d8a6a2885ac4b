"""What late labels show: realised against expected cost, savings and calibration."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leastcost.config.monitor import MonitorConfig
from leastcost.errors import listed
from leastcost.metrics.additive import Additive
from leastcost.metrics.hidden import UNLABELLED, propensities
from leastcost.metrics.means import Mean
from leastcost.monitoring.batch import DecidedRows, MonitoredBatch
from leastcost.monitoring.findings.breaches import compare_costs, compare_shares, unjudged
from leastcost.monitoring.findings.forecasts import Forecasts, rarest
from leastcost.monitoring.money import Account
from leastcost.monitoring.result import Finding, Labelled

# Labels are a fair sample if no action's rows are labelled less than this often, beside the best covered.
EVEN_COVERAGE = 0.8
ROWS_TO_TELL = 20


@dataclass(frozen=True)
class Joined:
    """Mature rows with their class or UNLABELLED. Costs and `recorded` propensities are NaN where unknown.

    `guided` is as in `Account.of`, and `counts` is as in `Labelled`, of the young rows too.
    """

    decided: DecidedRows
    y: np.ndarray
    hidden: np.ndarray
    costs: np.ndarray
    recorded: np.ndarray
    guided: bool
    counts: dict[str, int]


class LabelSums(Additive, frozen=True):
    """Sums over mature rows. For each action, `due` counts those that should have a label by now.

    `paid` is the money of the labelled rows. `weighted` is of the same rows, each standing in for those
    like it that were hidden, and `hidden` is of the hidden rows themselves. Of those, `unbounded` have
    neither costs nor a forecast.
    """

    counts: dict[str, int] = {}
    due: list[int] = []
    labelled: list[int] = []
    classes: list[int] = []
    forecasts: Forecasts = Forecasts()
    paid: Account = Account()
    weighted: Account = Account()
    hidden: Account = Account()
    unbounded: int = 0

    @classmethod
    def of(cls, rows: Joined, batch: MonitoredBatch) -> Self:
        table, decided, y, known = batch.costs, rows.decided, rows.y, rows.y != UNLABELLED
        limited = batch.record.summary.capacity
        unlimited = {name: code for code, name in enumerate(table.actions) if name not in limited}
        priced, propensity = np.isfinite(rows.costs).all(axis=(1, 2)), propensities(y, rows.recorded)
        # A hidden row adds only its forecast to an estimate, and the decisions hold that.
        costs = np.where(priced[:, None, None], rows.costs, decided.risks[:, :, None])
        hidden = rows.hidden & np.isfinite(costs).all(axis=(1, 2))

        def account(kept: np.ndarray, chances: np.ndarray) -> Account:
            return Account.of(decided.take(kept), y[kept], costs[kept], unlimited, chances[kept], rows.guided)

        paid, actions = known & priced, len(table.actions)
        return cls(
            counts=rows.counts,
            due=np.bincount(decided.actions[~rows.hidden], minlength=actions).tolist(),
            labelled=np.bincount(decided.actions[known], minlength=actions).tolist(),
            classes=np.bincount(y[known], minlength=len(table.classes)).tolist(),
            forecasts=Forecasts.of(decided.take(known), y[known], rows.costs[known], batch),
            paid=account(paid, np.ones(len(y))),
            weighted=account(paid, propensity),
            hidden=account(hidden, propensity) + Account(no_chance=(rows.hidden & ~hidden).sum()),
            unbounded=(rows.hidden & ~hidden).sum(),
        )

    @property
    def labels_found(self) -> int:
        return sum(self.counts.get(kind, 0) for kind in ("matched", "young", "conflicting", "unknown"))

    @property
    def complete(self) -> bool:
        return not (self.counts.get("missing") or self.counts.get("young"))

    @property
    def hides(self) -> bool:
        return bool(self.counts.get("hidden"))

    @property
    def population(self) -> Account:
        """Hidden rows count as far as the due labels have come, or forecasts would pass for facts."""
        return self.weighted + self.hidden.times(self.paid.rows / max(sum(self.due), 1))

    @property
    def uneven(self) -> bool:
        """Whether having a label depends on the decision, other than as `reveals` says."""
        one_sided = np.count_nonzero(self.labelled) == 1 and np.count_nonzero(self.due) > 1
        coverage = self._coverage()
        return bool(one_sided or (len(coverage) and coverage.min() < EVEN_COVERAGE * coverage.max()))

    @property
    def judges_loss(self) -> bool:
        """Not if some rows are missing from the account, with no bound on what they saved."""
        return not (self.uneven or self.unbounded)

    def findings(self, batch: MonitoredBatch, limits: MonitorConfig) -> list[Finding]:
        """A row can always be held against its own forecast; the reference is only fair to a fair sample."""
        reference, rows = batch.reference, sum(self.classes)
        if not rows:
            return []
        findings = [
            compare_shares("true_share", name, reference.classes[name].true, Mean.share(count, rows), limits)
            for name, count in zip(batch.costs.classes, self.classes, strict=True)
        ]
        if self.paid.rows and not reference.has_probabilities and not batch.repriced:
            count, cost = self.paid.rows, self.paid.cost
            paid = Mean(value=cost.total / count, variance=cost.spread(count) / count, rows=count)
            findings.append(compare_costs("realised_cost", reference.realised_cost, paid, limits))
        if self.hides or not reference.representative:
            findings = []
        elif self.uneven:
            findings = list(map(unjudged, findings))
        loss = self.population.loss() if self.judges_loss else []
        return loss + findings + self.forecasts.findings(batch, limits)

    def summary(self, batch: MonitoredBatch) -> Labelled:
        bands = self.forecasts.calibration()
        return Labelled(**self.counts, money=self.paid.money(), band_class=rarest(batch), bands=bands)

    def warnings(self, batch: MonitoredBatch) -> list[str]:
        warnings, unpriced = [], sum(self.classes) - round(self.paid.rows)
        if self.uneven:
            if np.count_nonzero(self.labelled) == 1:
                cause = (
                    f"Only rows decided {listed([batch.costs.actions[np.argmax(self.labelled)]])} have labels"
                )
            else:
                low, high = self._coverage().min(), self._coverage().max()
                cause = f"From {low:.0%} to {high:.0%} of rows have labels, depending on the action"
            warnings.append(
                f"{cause}. Savings and class shares describe those rows, not the batch. "
                "If some actions hide the label, set `reveals`."
            )
        if unpriced and self.paid.rows:
            warnings.append(f"{unpriced:,} labelled rows are left out of the money, since a cost is unknown.")
        return warnings

    def _coverage(self) -> np.ndarray:
        due = np.array(self.due)
        return (np.array(self.labelled) / np.maximum(due, 1))[due >= ROWS_TO_TELL]
