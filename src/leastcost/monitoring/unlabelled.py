"""What decisions show before any label arrives: the mix of actions, expected cost and class shares."""

import numpy as np

from leastcost.config.monitor import MonitorConfig
from leastcost.errors import listed
from leastcost.monitoring.batch import DecidedBatch
from leastcost.monitoring.breaches import compare_costs, compare_shares, unjudged
from leastcost.monitoring.result import Finding
from leastcost.reference.means import Mean, RunningMeans


def without_labels(batch: DecidedBatch, limits: MonitorConfig) -> tuple[list[Finding], list[str]]:
    """Findings and warnings."""
    if not any(batch.record.summary.actions.values()):
        return [], ["The batch has no decided rows."]
    findings, warnings = _action_mix(batch, limits) + _expected_cost(batch, limits), []
    if batch.repriced or batch.record.capacity:
        findings = [unjudged(finding).model_copy(update={"expected": None}) for finding in findings]
        cause = "other costs than in training" if batch.repriced else "a capacity"
        warnings.append(f"The batch was decided under {cause}, so actions and expected cost are not judged.")
    shares = _estimated_shares(batch, limits)
    estimated = {finding.subject for finding in shares}
    if hidden := [name for name in batch.reference.classes if name not in estimated]:
        warnings.append(f"The share of {listed(hidden)} cannot be estimated without labels.")
    return findings + shares, warnings


def _action_mix(batch: DecidedBatch, limits: MonitorConfig) -> list[Finding]:
    counts, expected = batch.record.summary.actions, batch.reference.actions
    total = sum(counts.values())
    return [
        compare_shares("action_share", action, expected[action], Mean.share(rows, total), limits)
        if action in expected
        else Finding(topic="action_share", subject=action, expected=None, found=rows / total)
        for action, rows in counts.items()
    ]


def _expected_cost(batch: DecidedBatch, limits: MonitorConfig) -> list[Finding]:
    if batch.reference.expected_cost is None:
        return []
    cost = RunningMeans(1)
    for rows in batch.decided():
        cost.add(rows.expected_cost[:, np.newaxis])
    return [compare_costs("expected_cost", batch.reference.expected_cost, cost.means()[0], limits)]


def _estimated_shares(batch: DecidedBatch, limits: MonitorConfig) -> list[Finding]:
    reference = batch.reference
    expected = {name: share.estimate for name, share in reference.classes.items() if share.estimate}
    # Under other costs, an action no longer says the same about a row's class.
    if not expected or (batch.repriced and not reference.has_probabilities):
        return []
    readings = np.array([reference.classes[name].reading for name in expected]).T
    shares = RunningMeans(len(expected))
    for rows in batch.decided():
        shares.add(readings[rows.actions] if rows.probabilities is None else rows.probabilities @ readings)
    return [
        compare_shares("estimated_share", name, expected[name], found, limits)
        for name, found in zip(expected, shares.means(), strict=True)
    ]
