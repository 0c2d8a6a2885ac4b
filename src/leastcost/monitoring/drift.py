"""Feature drift: the share of rows that would have to change bins to match the reference."""

from collections.abc import Collection

import numpy as np
from scipy.special import chdtrc, rel_entr

from leastcost.monitoring.result import Finding
from leastcost.reference.profile import Profile, Reference


def feature_drift(
    reference: Reference, profile: Profile, tolerated: float, ignored: Collection[str]
) -> list[Finding]:
    if not profile.rows:
        return []
    findings = []
    for feature, counts in zip(reference.features, profile.counts, strict=True):
        if feature.column in ignored:
            continue
        shares = np.array([feature.shares, np.divide(counts, profile.rows)])
        moved = float(np.abs(shares[0] - shares[1]).sum() / 2)
        findings.append(
            Finding(
                topic="drift",
                subject=feature.name,
                expected=None,
                found=moved,
                chance=_chance(shares, np.array([reference.rows, profile.rows])),
                material=moved > tolerated,
            )
        )
    return findings


def _chance(shares: np.ndarray, rows: np.ndarray) -> float:
    """The G-test that two samples have one source. Pearson's would be set off by one row in an empty bin."""
    pooled = rows @ shares / rows.sum()
    freedom = np.count_nonzero(pooled) - 1
    statistic = max(2 * rows @ rel_entr(shares, pooled).sum(axis=1), 0)
    return float(chdtrc(freedom, statistic)) if freedom else 1.0
