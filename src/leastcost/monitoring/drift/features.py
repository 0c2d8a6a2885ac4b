"""Feature drift: which columns differ from the reference, and whether that matters to decisions."""

import warnings
from functools import cache

import numpy as np

from leastcost.config.monitor import MonitorConfig
from leastcost.errors import LeastcostWarning, StoreError, can_pass, nearest
from leastcost.io.location import Location
from leastcost.metrics.additive import Additive
from leastcost.monitoring.batch import MonitoredBatch
from leastcost.monitoring.drift.effects import Counterfactual, Effect, Target
from leastcost.monitoring.drift.shifts import Shift
from leastcost.monitoring.result import Finding
from leastcost.reference.bins import Feature
from leastcost.reference.profile import Profile
from leastcost.reference.sample import HoldoutSample
from leastcost.scoring.batch import BatchRecord

UNSEEN = -2


class Observed(Additive, frozen=True):
    """The features of some `rows`. `unseen` counts new categories, which a profile of format 1 does not."""

    rows: int = 0
    profile: Profile = Profile()
    unseen: dict[str, int] = {}

    @classmethod
    def read(cls, output: Location) -> "Observed":
        record = BatchRecord.read(output)
        if record is None:
            return cls()
        return cls(rows=record.summary.rows, profile=record.profile, unseen=record.summary.unseen)


def feature_drift(
    batch: MonitoredBatch, observed: Observed, limits: MonitorConfig, level: float, effects: dict[str, Effect]
) -> list[Finding]:
    """A feature is tried on the model only if its chance could be a breach at this `level` of false alarms.

    `effects` holds the trials that were made before on the same rows, and gains the new ones.
    """
    reference, profile = batch.reference, observed.profile
    if not profile.rows:
        return []
    if (sample := reference.sample) is None:
        return _without_sample(batch, observed, limits)
    watched = {at: each for at, each in enumerate(reference.features) if each.column not in limits.ignore}
    trial = cache(lambda: _counterfactual(batch, sample))

    def tried(finding: Finding, targets: dict[int, Target]) -> Finding:
        key = ",".join(map(str, targets))
        if key not in effects:
            if (model := trial()) is None:
                return finding.model_copy(
                    update={"material": finding.material or finding.found > limits.drift}
                )
            effects[key] = model.effect(targets)
        effect = effects[key]
        return finding.model_copy(
            update={
                "material": finding.material or effect.size > limits.drift,
                "decisions_changed": effect.changed,
                "at_stake": None if effect.cost is None else effect.cost * observed.rows,
            }
        )

    findings, differing = {}, {}
    for at, feature in watched.items():
        counts = np.array(profile.counts[at])
        shift = Shift(np.array(feature.shares), counts / profile.rows, (reference.rows, profile.rows))
        chance = shift.chance()
        findings[at] = _finding(feature.name, shift.moved(), chance, False)
        usual = max(shift.before[UNSEEN], feature.usually_unseen)
        # The model can say nothing of a value that it has never met, so no trial would show the harm.
        if feature.category and (unseen := float(shift.after[UNSEEN])) - usual > limits.drift:
            findings[at] = findings[at].model_copy(update={"material": True, "unseen": unseen})
        if chance < level / len(watched):
            differing[at] = Target(shift, np.divide(profile.sums[at], np.maximum(counts, 1)))
            findings[at] = tried(findings[at], {at: differing[at]})
    slight = [findings[at] for at in differing]
    if len(slight) < 2 or any(finding.material for finding in slight):
        return list(findings.values())
    moved, chance = max(each.found for each in slight), min(each.chance or 0 for each in slight)
    return [*findings.values(), tried(_finding("", moved, chance, False), differing)]


def _counterfactual(batch: MonitoredBatch, sample: HoldoutSample) -> Counterfactual | None:
    """None if the model no longer loads, as a user's own class after an upgrade. Its money still counts."""
    try:
        return Counterfactual(batch, sample)
    except StoreError as error:
        if can_pass(error):
            raise
        message = f"Drift under {batch.record.version} is judged by the rows that moved. {error}"
        warnings.warn(message, LeastcostWarning, stacklevel=2)
        return None


def _without_sample(batch: MonitoredBatch, observed: Observed, limits: MonitorConfig) -> list[Finding]:
    """A version of format 1 can be held only to the share of rows that moved."""
    reference, profile, findings = batch.reference, observed.profile, []
    # Its reference counted each value in its own frequency, which no batch can match.
    frequent = {each.column for each in reference.features if _is_frequency(each)}
    for feature, counts in zip(reference.features, profile.counts, strict=True):
        if feature.column in limits.ignore or _is_frequency(feature):
            continue
        before, after = np.append(feature.shares, 0), np.append(counts, 0) / profile.rows
        if feature.column not in frequent:
            # It binned new categories as nulls.
            unseen = min(observed.unseen.get(feature.column, 0) / observed.rows, after[-2])
            after[-2:] += -unseen, unseen
        moved, shift = np.abs(after - before).sum() / 2, Shift(before, after, (reference.rows, profile.rows))
        findings.append(_finding(feature.name, moved, shift.chance(), moved > limits.drift))
    return findings


def _is_frequency(feature: Feature) -> bool:
    return feature.name == f"{feature.column} (frequency)"


def _finding(subject: str, moved: float, chance: float, material: bool) -> Finding:
    return Finding(
        topic="drift", subject=subject, expected=None, found=moved, chance=chance, material=bool(material)
    )


def unknown_ignored(batch: MonitoredBatch, limits: MonitorConfig) -> list[str]:
    features = {feature.column for feature in batch.reference.features}
    return [
        f"`monitor.ignore` names {name!r}, which is not a feature.{nearest(name, features)}"
        for name in limits.ignore
        if name not in features
    ]
