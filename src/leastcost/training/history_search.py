"""Which of the histories, and which entities' own ids, a model gets: those that help on forward folds."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from leastcost.features.matrix import Features
from leastcost.training.dataset import Dataset
from leastcost.training.forward import ForwardFolds
from leastcost.training.plan import Plan
from leastcost.training.recency import Recency
from leastcost.training.splits import holdout_mask

# A group of columns goes unless that raises the loss by this many standard errors.
HELPS = 1.0


def choose_histories(data: Dataset, entities: Sequence[str], plan: Plan, holdout: float) -> Dataset:
    """The data without the other columns. The holdout has no say. With too few rows to tell, all stay."""
    if not entities:
        return data
    training = data.take(~holdout_mask(data, holdout, plan.seed)).labelled
    forward, recency = ForwardFolds.of(training, replace(plan, learner="boosting")), Recency(ordered=True)
    dropped, best = set[str](), forward.log_losses(recency)
    for group in _groups(data.features, entities, dropped) if forward.folds else ():
        if group - dropped and {*data.features.columns} - group - dropped:
            losses = forward.log_losses(recency, dropped | group)
            if (losses - best).sum() <= HELPS * np.std(losses - best) * np.sqrt(len(best)):
                dropped |= group
                best = min(best, losses, key=np.sum)
    return data.without(dropped)


def _groups(features: Features, entities: Sequence[str], dropped: Collection[str]) -> Iterator[set[str]]:
    """The larger ones first, so that a past which tells nothing takes little time."""
    aggregates = features.histories.aggregates if features.histories else ()
    yield {each.name for each in aggregates}
    for entity in entities:
        yield {entity} & {*features.columns}
    for entity in entities:
        own = [each for each in aggregates if each.entity == entity]
        yield {each.name for each in own}
        for family in dict.fromkeys(each.family for each in own):
            yield {each.name for each in own if each.family == family}
        windows = sorted({each.window for each in own if each.name not in dropped})
        for window in windows[:1] + windows[1:][-1:]:
            yield {each.name for each in own if each.window == window}
