"""When a gap is a breach: it must be both large enough to matter and too large to be noise."""

from collections import Counter, defaultdict

from leastcost.config.monitor import MonitorConfig
from leastcost.monitoring.result import Finding, Topic
from leastcost.reference.means import Mean

QUIET_FINDINGS_KEPT = 10


def compare_shares(topic: Topic, subject: str, expected: Mean, found: Mean, limits: MonitorConfig) -> Finding:
    # An estimate of a share can stray outside 0 to 1.
    before, now = (min(max(mean.value, 0), 1) for mean in (expected, found))
    return Finding(
        topic=topic,
        subject=subject,
        expected=before,
        found=now,
        chance=expected.chance_of_gap(found),
        material=max(before, now) > limits.share_change * min(before, now),
    )


def compare_costs(topic: Topic, expected: Mean, found: Mean, limits: MonitorConfig) -> Finding:
    """Only a rise is material."""
    return Finding(
        topic=topic,
        expected=expected.value,
        found=found.value,
        chance=expected.chance_of_gap(found),
        material=found.value - expected.value > limits.cost_change * abs(expected.value),
    )


def unjudged(finding: Finding) -> Finding:
    return finding.model_copy(update={"chance": None, "material": False})


def judge(findings: list[Finding], limits: MonitorConfig) -> list[Finding]:
    """Marks the breaches. `false_alarms` is split between the topics, and then between a topic's tests.

    So a hundred features do not make the test of a class's share any less keen.
    """
    tests = Counter(finding.topic for finding in findings if finding.chance is not None)

    def is_breach(finding: Finding) -> bool:
        if finding.chance is None or not finding.material:
            return False
        return finding.chance < limits.false_alarms / len(tests) / tests[finding.topic]

    return [finding.model_copy(update={"breach": is_breach(finding)}) for finding in findings]


def shortlist(findings: list[Finding]) -> list[Finding]:
    """Every breach and the widest other gaps of each topic, so that a wide table gives a short result."""
    quiet = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: -abs(finding.found - (finding.expected or 0))):
        if not finding.breach:
            quiet[finding.topic].append(finding)
    kept = {finding for alike in quiet.values() for finding in alike[:QUIET_FINDINGS_KEPT]}
    return [finding for finding in findings if finding.breach or finding in kept]
