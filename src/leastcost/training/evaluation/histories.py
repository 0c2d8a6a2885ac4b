"""What was chosen of each entity, and what that is worth in money."""

from collections.abc import Sequence

from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import Decisions, decisions_of
from leastcost.training.evaluation.records import EntityUse, HistoryUse
from leastcost.training.fit import Prepared, fit
from leastcost.training.plan import Plan


def measure_histories(training: Dataset, holdout: Dataset, entities: Sequence[str], plan: Plan) -> HistoryUse:
    derived, columns = training.features.derived, training.features.columns
    used = [
        EntityUse(name=entity, id=entity in columns, histories=[n for n in derived if derived[n] == entity])
        for entity in entities
    ]
    if not derived:
        return HistoryUse(entities=used, gain=None)
    quick = Plan(seed=plan.seed, n_jobs=plan.n_jobs, recency=plan.recency).with_fast_learner()

    def decided(training: Dataset, holdout: Dataset) -> Decisions:
        return decisions_of(fit(training, quick, Prepared()).model.predictor, holdout)

    ours = decided(training, holdout)
    rows = holdout.with_forecast(ours.probabilities)
    alone = training.without(derived), holdout.without(derived)
    theirs = decided(*alone).actions if training.features.given else rows.baseline
    return HistoryUse(entities=used, gain=rows.evidence.gain(ours.actions, theirs, rows.groups, plan.seed))
