"""What late labels show: realised against expected cost, savings and calibration."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leastcost.config.monitor import MonitorConfig
from leastcost.costs.table import CostTable
from leastcost.decision_log.schema import LoggedRows
from leastcost.errors import listed
from leastcost.metrics.account import Account
from leastcost.metrics.additive import Additive
from leastcost.metrics.evidence import Evidence
from leastcost.metrics.hidden import UNLABELLED, propensities
from leastcost.metrics.means import Mean
from leastcost.metrics.steps import Steps
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.findings.breaches import against_movement, compare_costs, compare_shares, unjudged
from leastcost.monitoring.findings.forecasts import Forecasts
from leastcost.monitoring.result import Finding, Labelled

# Labels are a fair sample if no action's rows are labelled less than this often, beside the best covered.
EVEN_COVERAGE = 0.8
ROWS_TO_TELL = 20


@dataclass(frozen=True)
class Joined:
    """Mature rows with their class or UNLABELLED. Costs and `recorded` propensities are NaN where unknown.

    `guided` is as in `Evidence`, and `counts` is as in `Labelled`, of the young rows too.
    With `effects`, actions change the outcome, and a propensity is that of the row's own.
    """

    decided: LoggedRows
    y: np.ndarray
    hidden: np.ndarray
    costs: np.ndarray
    recorded: np.ndarray
    guided: bool
    counts: dict[str, int]
    effects: bool = False

    @property
    def priced(self) -> np.ndarray:
        return np.isfinite(self.costs).all(axis=(1, 2))

    @property
    def paid(self) -> np.ndarray:
        return self.priced & (self.y != UNLABELLED)

    def steps(self, table: CostTable) -> Steps:
        rows, paid = self.decided.take(self.paid), self.paid
        if self.effects or self.hidden.any() or rows.probabilities is None:
            return Steps()
        return Steps.of(
            table, rows.actions, rows.risks + rows.prices, rows.probabilities, self.costs[paid], self.y[paid]
        )

    def judged(self, kept: np.ndarray) -> tuple[Evidence, np.ndarray, np.ndarray]:
        """These rows as `Account.of` takes them: evidence, actions, and the actions but for exploring."""
        decided, y = self.decided.take(kept), self.y[kept]
        if self.effects:
            chances = np.where(self.recorded[kept] < 1, self.recorded[kept], 0)
            rows = Evidence(
                y, self.costs[kept], np.ones(len(y)), chances, decided.forecast, taken=decided.actions
            )
            return rows, decided.actions, decided.cheapest
        propensity = propensities(y, self.recorded[kept])
        rows = Evidence(y, self.costs[kept], np.ones(len(y)), propensity, decided.probabilities, self.guided)
        return rows, decided.actions, np.where(propensity < 1, decided.cheapest, decided.actions)


class LabelSums(Additive, frozen=True):
    """Sums over mature rows. For each action, `due` counts those that should have a label by now.

    `paid` is the money of the labelled rows. `weighted` is of the same rows, each standing in for those
    like it that were hidden, and `hidden` is of the hidden rows themselves. Of those, `unbounded` have
    neither costs nor a forecast. Where actions have `effects`, `paid` has no constant action to compare with,
    and `weighted` is of the rows that had a chance of each. Elsewhere, `steps` may show that they have.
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
    effects: int = 0
    steps: Steps = Steps()

    @classmethod
    def of(
        cls, rows: Joined, table: CostTable, limited: Collection[str], band_class: str | None = None
    ) -> Self:
        """`table` and the `limited` actions are the batch's. Without a `band_class` there are no bands."""
        decided, y, known, paid = rows.decided, rows.y, rows.y != UNLABELLED, rows.paid
        rivals, actions = unlimited(table, limited), len(table.actions)
        # A hidden row adds only its forecast to an estimate, and the decisions hold that.
        costs = np.where(rows.priced[:, None, None], rows.costs, decided.risks[:, :, None])
        filled = replace(rows, costs=costs)
        hidden, unbounded = rows.hidden & filled.priced, np.sum(rows.hidden & ~filled.priced)
        band = None if band_class is None else table.classes.index(band_class)
        plain = replace(rows, recorded=np.ones(len(y)), effects=False)
        return cls(
            counts=rows.counts,
            due=np.bincount(decided.actions[~rows.hidden], minlength=actions).tolist(),
            labelled=np.bincount(decided.actions[known], minlength=actions).tolist(),
            classes=np.bincount(y[known], minlength=len(table.classes)).tolist(),
            forecasts=Forecasts.of(decided.take(known), y[known], rows.costs[known], band),
            paid=Account.of(*plain.judged(paid), {} if rows.effects else rivals),
            weighted=Account.of(*rows.judged(paid), rivals),
            hidden=Account.of(*filled.judged(hidden), rivals) + Account(no_chance=unbounded),
            unbounded=unbounded,
            effects=rows.effects,
            steps=rows.steps(table),
        )

    @property
    def labels_found(self) -> int:
        """Not those that were `assumed`: a row's own, or the default."""
        found = sum(self.counts.get(kind, 0) for kind in ("matched", "young", "conflicting", "unknown"))
        return found - self.counts.get("assumed", 0)

    @property
    def complete(self) -> bool:
        return not (self.counts.get("missing") or self.counts.get("young"))

    @property
    def hides(self) -> bool:
        """Whether the labels alone cannot tell what another action would have cost."""
        return bool(self.counts.get("hidden") or self.effects)

    @property
    def population(self) -> Account:
        """Hidden rows count as far as the due labels have come, or forecasts would pass for facts."""
        return self.weighted + self.hidden * (self.paid.rows / max(sum(self.due), 1))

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
        lost, rows = loss(self.population) if self.judges_loss else [], sum(self.classes)
        if batch.pruned or not rows:
            return lost if rows else []
        reference = batch.reference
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
        return lost + against_movement(findings, reference) + self.forecasts.findings(batch, limits)

    def summary(self, batch: MonitoredBatch, compares: bool) -> Labelled:
        paid = self.paid if compares else self.paid.model_copy(update={"constants": {}})
        bands, money = self.forecasts.calibration(), paid.money(selected=self.hides)
        return Labelled(**self.counts, money=money, band_class=batch.rarest, bands=bands)

    def warnings(self, batch: MonitoredBatch) -> list[str]:
        warnings, unpriced = [], sum(self.classes) - round(self.paid.rows)
        if self.uneven:
            if np.count_nonzero(self.labelled) == 1:
                action = batch.costs.actions[np.argmax(self.labelled)]
                cause = f"Only rows decided {listed([action])} have labels"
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


def unlimited(table: CostTable, limited: Collection[str]) -> dict[str, int]:
    return {name: code for code, name in enumerate(table.actions) if name not in limited}


def loss(account: Account) -> list[Finding]:
    """Whether some constant action did better, however well the rows with no chance of a label went."""
    if (baseline := account.baseline()) is None:
        return []
    p_values = {name: account.p_value_of_loss(name) for name in account.rivals}
    worst = min(p_values, key=lambda name: (p_values[name], name != baseline))
    return [
        Finding(
            topic="savings",
            subject=worst,
            expected=account.constants[worst].cost.total / account.rows,
            found=account.cost.total / account.rows,
            chance=min(1, p_values[worst] * len(p_values)),
            material=p_values[worst] < 1,
        )
    ]
