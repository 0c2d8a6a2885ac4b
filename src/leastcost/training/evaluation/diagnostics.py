"""Behind the result: the confusion matrix, the columns that matter, and costs that may be wrong."""

from dataclasses import replace

import numpy as np

from leastcost.learners.predictor import Predictor
from leastcost.metrics.hidden import UNLABELLED
from leastcost.policy.decisions import risks
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.curves import curves
from leastcost.training.evaluation.outcome import Decisions
from leastcost.training.evaluation.records import Diagnostics, WrongCost
from leastcost.training.policy import decide

MOST_SHUFFLED_ROWS = 100_000
MOST_CELLS, MOST_BASELINE_CELLS = 8, 4
FACTORS = (0.7, 1.3)


def diagnose(data: Dataset, predictor: Predictor, decisions: Decisions, seed: int) -> Diagnostics:
    data, taken = data.with_forecast(decisions.probabilities), decisions.actions[data.has_label]
    cells, shape = (taken, data.y[data.has_label]), (len(data.table.actions), len(data.classes))
    counts, money = np.zeros(shape, dtype=int), np.zeros(shape)
    np.add.at(counts, cells, 1)
    np.add.at(money, cells, data.labelled.evidence.cost(taken))
    if data.taken is not None:
        counts, money = _estimated_confusion(data, decisions.actions)
    rankings, sweep = curves(data, predictor, decisions)
    return Diagnostics(
        confusion_rows=counts.tolist(),
        confusion_money=money.tolist(),
        rankings=rankings,
        sweep=sweep,
        importance=importance(data, predictor, seed),
        wrong_costs=_wrong_costs(data, decisions, money),
    )


def _estimated_confusion(data: Dataset, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By the classes that the decisions would have led to."""
    classes = (evidence := data.evidence).classes_under(actions)
    decided = np.eye(len(data.table.actions))[:, actions]
    return np.rint(decided @ classes).clip(0).astype(int), decided @ (classes * evidence.by_class(actions))


def importance(data: Dataset, predictor: Predictor, seed: int) -> dict[str, float]:
    """Measured on a sample with as many rows of each class as there is time for.

    Where there are probabilities, the loss is the expected one, which is far less noisy than the realised.
    """
    rng, sources = np.random.default_rng(seed), np.array(data.features.owners)
    names = list(dict.fromkeys(data.features.owners))
    each = max(20, MOST_SHUFFLED_ROWS // len(names) // len(data.classes))
    members = (rng.permutation(np.flatnonzero(data.y == code))[:each] for code in (*data.classes, UNLABELLED))
    some = data.take(np.concatenate(list(members)))
    unlabelled = data.sample_weight[~data.has_label].sum() / max(np.sum(~some.has_label), 1)
    some = replace(some, forecast=None, unlabelled_weight=np.full(len(some), unlabelled))
    some = replace(some, prior_ratio=data.prior_ratio * data.counts / np.maximum(some.counts, 1))
    donors = data.X[rng.choice(len(data), len(some), p=data.sample_weight / data.sample_weight.sum())]
    has_probabilities = predictor.gives == "probabilities"
    risk = risks(predictor.probabilities(some.X, some.costs), some.costs) if has_probabilities else None

    def cost(X: np.ndarray) -> float:
        actions = predictor.actions(X, some.costs)
        if risk is None:
            return float(some.evidence.cost(actions).sum())
        return float(risk[range(len(X)), actions] @ some.sample_weight)

    whole = cost(some.X)
    lost = {name: cost(np.where(sources == name, donors, some.X)) - whole for name in names}
    return dict(sorted(lost.items(), key=lambda item: -item[1]))


def _wrong_costs(data: Dataset, decisions: Decisions, money: np.ndarray) -> list[WrongCost]:
    """For the costs with the most money on them: of the model's decisions, and then of the baseline's."""
    cells = sorted(np.argwhere(data.costs.any(axis=0)).tolist(), key=lambda cell: -abs(money[tuple(cell)]))
    constant, p = data.baseline, decisions.probabilities
    # Deciding again is done in hindsight, so what it changes is held against that too.
    actions = decide(data, p) if data.past and p is not None else decisions.actions
    paid = data.evidence.cost(constant)
    by_class = np.bincount(data.y[data.has_label], paid[data.has_label], len(data.classes))
    theirs = [cell for cell in cells[MOST_CELLS:] if cell[0] == constant]
    theirs.sort(key=lambda cell: -abs(by_class[cell[1]]))

    def if_wrong(action: int, code: int, factor: float) -> WrongCost:
        costs = data.costs.copy()
        costs[:, action, code] *= factor
        real = replace(data, costs=costs)
        again = None if p is None else decide(real, p)
        return WrongCost(
            action=data.table.actions[action],
            true_class=data.table.classes[code],
            factor=factor,
            cost=real.evidence.cost(actions).sum(),
            constant_cost=real.evidence.cost(real.baseline).sum(),
            cost_repriced=None if again is None else real.evidence.cost(again).sum(),
            changed_share=None if again is None else np.average(again != actions, weights=data.sample_weight),
        )

    tried = cells[:MOST_CELLS] + theirs[:MOST_BASELINE_CELLS]
    return [if_wrong(action, code, factor) for action, code in tried for factor in FACTORS]
