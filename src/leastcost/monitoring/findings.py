"""All that monitoring asks of one batch."""

import numpy as np

from leastcost.config import Config
from leastcost.errors import listed, nearest
from leastcost.monitoring.batch import DecidedBatch
from leastcost.monitoring.breaches import judge, shortlist
from leastcost.monitoring.drift import feature_drift
from leastcost.monitoring.label_join import Join
from leastcost.monitoring.labelled import Outcomes
from leastcost.monitoring.result import BatchResult, Finding, Labelled
from leastcost.monitoring.unlabelled import without_labels

# Labels are a fair sample if no action's rows are labelled less than this often, beside the best covered.
EVEN_COVERAGE = 0.8
ROWS_TO_TELL = 20


def examine(batch: DecidedBatch, config: Config, join: Join | None = None) -> BatchResult:
    limits, summary = config.monitor, batch.record.summary
    findings, warnings = without_labels(batch, limits)
    findings += feature_drift(batch.reference, batch.record.profile, limits.drift, limits.ignore)
    features = {feature.column for feature in batch.reference.features}
    warnings += [
        f"`monitor.ignore` names {name!r}, which is not a feature.{nearest(name, features)}"
        for name in limits.ignore
        if name not in features
    ]
    labelled = None
    if join and batch.record.id_column is None:
        warnings.append("The batch was decided without `data.id`, so no label can be joined to it.")
    elif join:
        labelled, more_findings, more_warnings = _with_labels(batch, config, join)
        findings += more_findings
        warnings += more_warnings
    return BatchResult(
        decisions=str(batch.location),
        version=summary.version,
        rows=summary.rows,
        undecided=summary.undecided,
        findings=shortlist(judge(findings, limits)),
        labels=labelled,
        warnings=warnings,
    )


def _with_labels(
    batch: DecidedBatch, config: Config, join: Join
) -> tuple[Labelled, list[Finding], list[str]]:
    outcomes = Outcomes(batch)
    for rows in join.rows():
        outcomes.add(rows)
    money, bias = outcomes.money(), _bias(batch, outcomes.action_rows)
    labelled = Labelled(**join.counts, money=money, band_class=outcomes.rarest, bands=outcomes.bands())
    warnings = join.warnings + bias
    if money and money.rows < labelled.matched:
        unpriced = labelled.matched - money.rows
        warnings.append(f"{unpriced:,} labelled rows are left out of the money, since a cost is unknown.")
    return labelled, outcomes.findings(config.monitor, representative=not bias), warnings


def _bias(batch: DecidedBatch, labelled: np.ndarray) -> list[str]:
    """A warning if having a label depends on the decision, as when only approved loans can default."""
    actions = np.array(batch.costs.actions)
    decided = np.array([batch.record.summary.actions[action] for action in batch.costs.actions])
    coverage = (labelled / np.maximum(decided, 1))[decided >= ROWS_TO_TELL]
    if np.count_nonzero(labelled) == 1 and np.count_nonzero(decided) > 1:
        cause = f"Only rows decided {listed(actions[labelled > 0])} have labels"
    elif len(coverage) and coverage.min() < EVEN_COVERAGE * coverage.max():
        cause = (
            f"From {coverage.min():.0%} to {coverage.max():.0%} of rows have labels, depending on the action"
        )
    else:
        return []
    return [f"{cause}. Savings and class shares describe those rows, not the batch."]
