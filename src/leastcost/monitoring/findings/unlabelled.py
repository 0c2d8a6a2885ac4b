"""What decisions show before any label arrives: the mix of actions, expected cost and class shares."""

from typing import Self

import numpy as np

from leastcost.config.monitor import MonitorConfig
from leastcost.decision_log.schema import LoggedRows
from leastcost.errors import listed
from leastcost.metrics.additive import Additive
from leastcost.metrics.means import Mean, Moments
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.findings.breaches import against_movement, compare_costs, compare_shares, unjudged
from leastcost.monitoring.result import Finding

# The share of rows by which noise may make a feature seem to have moved further than it has.
LEEWAY = 0.1


class DecisionSums(Additive, frozen=True):
    """Sums over decided rows, as if none had been explored. `shares` has the estimable classes."""

    actions: list[int] = []
    expected_cost: Moments = Moments()
    shares: Moments = Moments()

    @classmethod
    def of(cls, rows: LoggedRows, batch: MonitoredBatch) -> Self:
        p, shares, cost = rows.probabilities, Moments(), Moments()
        # Under other costs, an action no longer says the same about a row's class.
        if not batch.pruned and (batch.reference.has_probabilities or not batch.repriced):
            readings = np.array([each.reading for each in batch.reference.classes.values() if each.estimate])
            if readings.size:
                shares = Moments.of(readings.T[rows.actions] if p is None else p @ readings.T)
        if p is not None:
            cost = Moments.of(rows.risk_of(rows.cheapest)[:, np.newaxis])
        actions = np.bincount(rows.cheapest, minlength=len(batch.costs.actions)).tolist()
        return cls(actions=actions, expected_cost=cost, shares=shares)

    @property
    def rows(self) -> int:
        return sum(self.actions)

    def findings(self, batch: MonitoredBatch, limits: MonitorConfig, drift: list[Finding]) -> list[Finding]:
        """`batch` is any that was decided as these rows were, and `drift` is theirs."""
        reference, refit = batch.reference, batch.reference.refit
        findings = []
        for name, rows in zip(batch.costs.actions, self.actions if self.rows else (), strict=False):
            now = Mean.share(rows, self.rows)
            if name in reference.actions:
                usual = _toward(reference.actions[name], refit.actions.get(name), now)
                findings.append(compare_shares("action_share", name, usual, now, limits))
            else:
                findings.append(Finding(topic="action_share", subject=name, expected=None, found=now.value))
        if expected := reference.expected_cost:
            for now in self.expected_cost.means():
                usual = _toward(expected, refit.expected_cost, now)
                findings.append(compare_costs("expected_cost", usual, now, limits))
        if batch.repriced or batch.record.capacity:
            findings = [unjudged(finding).model_copy(update={"expected": None}) for finding in findings]
        estimates = [(name, share.estimate) for name, share in reference.classes.items() if share.estimate]
        shares = []
        for (name, estimate), now in zip(estimates, self.shares.means(), strict=False):
            usual = _toward(estimate, refit.estimates.get(name), now)
            shares.append(compare_shares("estimated_share", name, usual, now, limits))
        shares = shares if _classes_explain(drift, shares) else list(map(unjudged, shares))
        return against_movement(findings + drift + shares, reference)

    def warnings(self, batch: MonitoredBatch) -> list[str]:
        summary = batch.record.summary
        elsewhere = summary.rows - summary.undecided - self.rows
        warnings = [f"{elsewhere:,} rows were decided more than once, and count only once."] * bool(elsewhere)
        if not self.rows:
            return warnings or ["The batch has no decided rows."]
        if batch.pruned:
            return [*warnings, f"Version {summary.version} was pruned, so only the money is judged."]
        classes = batch.reference.classes
        if batch.repriced or batch.record.capacity:
            cause = "other costs than in training" if batch.repriced else "a capacity or a budget"
            warnings.append(
                f"The batch was decided under {cause}, so actions and expected cost are not judged."
            )
        unknown = [name for name, share in classes.items() if not (share.estimate and self.shares.rows)]
        if unknown and batch.reference.representative:
            warnings.append(f"The share of {listed(unknown)} cannot be estimated without labels.")
        return warnings


def _toward(expected: Mean, refit: float | None, found: Mean) -> Mean:
    """The holdout's figure, or the refitted model's if that is nearer: a retraining is no drift."""
    nearer = refit is not None and abs(refit - found.value) < abs(expected.value - found.value)
    return expected.model_copy(update={"value": refit}) if nearer else expected


def _classes_explain(drift: list[Finding], shares: list[Finding]) -> bool:
    """The estimate assumes that each class looks as it did. Then no feature moves more rows than they do."""
    gaps = [abs(each.found - (each.expected or 0)) for each in shares]
    moved = max([sum(gaps) / 2, *gaps])
    return all(each.found <= moved + LEEWAY for each in drift if each.decisions_changed)
