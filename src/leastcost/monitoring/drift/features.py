"""Feature drift: which columns differ from the reference, and whether that matters to decisions."""

import warnings
from functools import cache

import numpy as np

from leastcost.config.monitor import MonitorConfig
from leastcost.decision_log.outputs import open_output
from leastcost.errors import LeastcostError, LeastcostWarning, StoreError, can_pass, nearest
from leastcost.io.location import Location
from leastcost.metrics.additive import Additive
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.drift.effects import Counterfactual, Effect
from leastcost.monitoring.result import Finding
from leastcost.reference.profile import Profile, Reference
from leastcost.reference.shifts import Shift

UNSEEN = -2
FEW_NULLS = 0.1


class BatchFeatures(Additive, frozen=True):
    """Some `rows`: a `profile` of a sample of them, and how many had an `unseen` category in each column."""

    rows: int = 0
    profile: Profile = Profile()
    unseen: dict[str, int] = {}

    @classmethod
    def read(cls, output: Location) -> "BatchFeatures":
        """Of no rows, if the output has been removed or damaged since it was first monitored."""
        try:
            _, record = open_output(output)
        except LeastcostError as error:
            if can_pass(error):
                raise
            return cls()
        return cls(rows=record.summary.rows, profile=record.profile, unseen=record.summary.unseen)


def feature_drift(
    batch: MonitoredBatch,
    observed: BatchFeatures,
    limits: MonitorConfig,
    level: float,
    effects: dict[str, Effect],
) -> list[Finding]:
    """A feature is tried on the model only if its p-value could be a breach at this `level` of false alarms.

    `effects` holds the trials that were made before on the same rows, and gains the new ones.
    """
    reference, profile = batch.reference, observed.profile
    if not profile.rows:
        return []
    counterfactual = cache(lambda: _counterfactual(batch))

    def tried(finding: Finding, shifts: dict[int, Shift]) -> Finding:
        key = ",".join(map(str, shifts))
        if key not in effects and (trial := counterfactual()):
            effects[key] = trial.effect(shifts, profile)
        size, update = finding.found, {}
        if effect := effects.get(key):
            at_stake = None if effect.cost is None else effect.cost * observed.rows
            size, update = effect.size, {"decisions_changed": effect.changed, "at_stake": at_stake}
        return finding.model_copy(update={**update, "material": finding.material or size > limits.drift})

    pairs = reference.beside(profile, {name: rows / observed.rows for name, rows in observed.unseen.items()})
    monitored = {at: pair for at, pair in pairs.items() if pair[0].column not in limits.ignore}
    findings, differing = {}, dict[int, Shift]()
    for at, (histogram, shares) in monitored.items():
        shift = Shift(np.array(histogram.shares), shares, (reference.rows, profile.rows))
        findings[at] = _finding(histogram.name, shift.moved(), p_value := shift.p_value())
        usual = max(shift.before[UNSEEN], histogram.usually_unseen)
        # The model can say nothing of a value that it has never met, so no trial would show the harm.
        if histogram.category and (unseen := float(shift.after[UNSEEN])) - usual > limits.drift:
            findings[at] = findings[at].model_copy(update={"material": True, "unseen": unseen})
        if p_value < level / len(monitored):
            ordinary = _is_ordinary(reference, at, shift, profile, findings[at])
            findings[at] = tried(findings[at], {at: shift}).model_copy(update={"ordinary": ordinary})
            differing |= {} if ordinary else {at: shift}
    slight = [findings[at] for at in differing]
    if len(slight) < 2 or any(finding.material for finding in slight):
        return list(findings.values())
    moved, p_value = max(each.found for each in slight), min(each.chance or 0 for each in slight)
    return [*findings.values(), tried(_finding("", moved, p_value), differing)]


def _is_ordinary(reference: Reference, at: int, shift: Shift, profile: Profile, finding: Finding) -> bool:
    """A column that moves a lot, such as the month, may still be nulled, rescaled or full of new values."""
    name, nulls = finding.subject, shift.after[-1] - shift.before[-1]
    if not reference.is_ordinary("drift", name, finding.found):
        return False
    if abs(nulls) > FEW_NULLS and not reference.is_ordinary("nulls", name, nulls):
        return False
    if finding.unseen:
        return reference.is_ordinary("unseen", name, finding.unseen)
    histogram, rows = reference.features[at], sum(profile.counts[at][:-1])
    if histogram.category or not (histogram.edges and rows):
        return True
    mean = sum(profile.sums[at][:-1]) / rows
    outside = max(histogram.edges[0] - mean, mean - histogram.edges[-1])
    return outside <= 0 or reference.is_ordinary("mean", name, outside, np.inf)


def _counterfactual(batch: MonitoredBatch) -> Counterfactual | None:
    """None without a sample, or if the model no longer loads, as a user's own class after an upgrade."""
    try:
        return Counterfactual(batch, sample) if (sample := batch.reference.sample) else None
    except StoreError as error:
        if can_pass(error):
            raise
        message = f"Drift under {batch.record.version} is judged by the rows that moved. {error}"
        warnings.warn(message, LeastcostWarning, stacklevel=2)
        return None


def _finding(subject: str, moved: float, p_value: float) -> Finding:
    return Finding(topic="drift", subject=subject, expected=None, found=moved, chance=p_value)


def unknown_ignored(batch: MonitoredBatch, limits: MonitorConfig) -> list[str]:
    features = {feature.column for feature in batch.reference.features}
    return [
        f"`monitor.ignore` names {name!r}, which is not a feature.{nearest(name, features)}"
        for name in limits.ignore
        if name not in features
    ]
