"""When a gap is a breach: it must be large enough to matter, too large to be noise, and not ordinary."""

import math
from collections import Counter
from typing import get_args

from leastcost.config.monitor import MonitorConfig
from leastcost.metrics.means import Mean
from leastcost.monitoring.result import Finding, Topic
from leastcost.reference.profile import Reference

QUIET_FINDINGS_KEPT = 10


def compare_shares(topic: Topic, subject: str, expected: Mean, found: Mean, limits: MonitorConfig) -> Finding:
    # An estimate of a share can stray outside 0 to 1.
    before, now = (min(max(mean.value, 0), 1) for mean in (expected, found))
    return Finding(
        topic=topic,
        subject=subject,
        expected=before,
        found=now,
        chance=expected.p_value_of_gap(found),
        material=max(before, now) > limits.share_change * min(before, now),
    )


def compare_costs(topic: Topic, expected: Mean, found: Mean, limits: MonitorConfig) -> Finding:
    """Only a rise is material."""
    return Finding(
        topic=topic,
        expected=expected.value,
        found=found.value,
        chance=expected.p_value_of_gap(found),
        material=found.value - expected.value > limits.cost_change * abs(expected.value),
    )


def against_movement(findings: list[Finding], reference: Reference) -> list[Finding]:
    """Marks the shares and costs that have moved no more than they did in training."""

    def is_ordinary(each: Finding) -> bool:
        widest = 1 if each.topic.endswith("share") else math.inf
        return each.expected is not None and reference.is_ordinary(
            each.topic, each.subject, each.found - each.expected, widest
        )

    return [each.model_copy(update={"ordinary": True}) if is_ordinary(each) else each for each in findings]


def unjudged(finding: Finding) -> Finding:
    return finding.model_copy(update={"chance": None, "material": False})


def judge(findings: list[Finding], false_alarms: float) -> list[Finding]:
    """Marks the breaches. `false_alarms` is split between the topics, and then between a topic's tests.

    So a hundred features do not make the test of a class's share any less keen.
    """
    tests = Counter(finding.topic for finding in findings if finding.chance is not None)

    def is_breach(finding: Finding) -> bool:
        if finding.chance is None or not finding.material or finding.ordinary:
            return False
        return finding.chance < false_alarms / len(tests) / tests[finding.topic]

    return [finding.model_copy(update={"breach": is_breach(finding)}) for finding in findings]


def shortlist(findings: list[Finding]) -> list[Finding]:
    """Every breach and the widest other gaps of each topic, so that a wide table gives a short result.

    Money comes first, and drift is ranked by the decisions that it changes.
    """
    shown: Counter[str] = Counter()
    kept = set()
    for finding in sorted(findings, key=_rank):
        shown[finding.topic] += not finding.breach
        if finding.breach or shown[finding.topic] <= QUIET_FINDINGS_KEPT:
            kept.add(finding)
    return sorted(
        (finding for finding in findings if finding in kept),
        key=lambda each: (get_args(Topic).index(each.topic), _rank(each) if each.topic == "drift" else ()),
    )


def _rank(finding: Finding) -> tuple[float, float]:
    return -(finding.decisions_changed or 0), -abs(finding.found - (finding.expected or 0))
