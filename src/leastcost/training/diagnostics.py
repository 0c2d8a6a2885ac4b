"""Behind the result: the confusion matrix, the columns that matter, and costs that may be wrong."""

from dataclasses import replace

import numpy as np

from leastcost.costs.decisions import risks
from leastcost.learners.predictor import Predictor
from leastcost.training.curves import curves
from leastcost.training.evaluation import Diagnostics, WrongCost
from leastcost.training.money import Capacity, cheapest_constant, decide, paid
from leastcost.training.outcome import Decided
from leastcost.training.rows import Rows

MOST_SHUFFLED_ROWS = 100_000
MOST_CELLS = 8
FACTORS = (0.7, 1.3)


def diagnose(
    rows: Rows, predictor: Predictor, decided: Decided, capacity: Capacity, seed: int
) -> Diagnostics:
    cells, shape = (decided.actions, rows.y), (len(rows.table.actions), len(rows.classes))
    counts, money = np.zeros(shape, dtype=int), np.zeros(shape)
    np.add.at(counts, cells, 1)
    np.add.at(money, cells, paid(rows, decided.actions))
    rankings, sweep = curves(rows, predictor, decided, capacity)
    return Diagnostics(
        confusion_rows=counts.tolist(),
        confusion_money=money.tolist(),
        rankings=rankings,
        sweep=sweep,
        importance=_importance(rows, predictor, seed),
        wrong_costs=_wrong_costs(rows, decided, money, capacity),
    )


def _importance(rows: Rows, predictor: Predictor, seed: int) -> dict[str, float]:
    """Measured on a sample with as many rows of each class as there is time for.

    Where there are probabilities, the loss is the expected one, which is far less noisy than the realised.
    """
    rng, sources = np.random.default_rng(seed), np.array(rows.features.sources)
    each = max(20, MOST_SHUFFLED_ROWS // len(rows.features.columns) // len(rows.classes))
    members = (rng.permutation(np.flatnonzero(rows.y == code))[:each] for code in rows.classes)
    some = rows.take(np.concatenate(list(members)))
    some = replace(some, ratio=rows.ratio * rows.counts / np.maximum(some.counts, 1))
    donors = rows.X[rng.choice(len(rows), len(some), p=rows.worth / rows.worth.sum())]
    has_probabilities = predictor.gives == "probabilities"
    risk = risks(predictor.probabilities(some.X, some.costs), some.costs) if has_probabilities else None

    def cost(X: np.ndarray) -> float:
        actions = predictor.actions(X, some.costs)
        return float(paid(some, actions).sum() if risk is None else risk[range(len(X)), actions] @ some.worth)

    whole = cost(some.X)
    lost = {name: cost(np.where(sources == name, donors, some.X)) - whole for name in rows.features.columns}
    return dict(sorted(lost.items(), key=lambda item: -item[1]))


def _wrong_costs(rows: Rows, decided: Decided, money: np.ndarray, capacity: Capacity) -> list[WrongCost]:
    """For the costs that are not zero, those with the most money on them first."""
    cells = sorted(np.argwhere(rows.costs.any(axis=0)).tolist(), key=lambda cell: -abs(money[tuple(cell)]))
    found = []
    for action, code in cells[:MOST_CELLS]:
        for factor in FACTORS:
            costs = rows.costs.copy()
            costs[:, action, code] *= factor
            real = replace(rows, costs=costs)
            again = None if decided.probabilities is None else decide(real, decided.probabilities, capacity)
            changed = None if again is None else np.average(again != decided.actions, weights=rows.worth)
            found.append(
                WrongCost(
                    action=rows.table.actions[action],
                    true_class=rows.table.classes[code],
                    factor=factor,
                    cost=paid(real, decided.actions).sum(),
                    constant_cost=cheapest_constant(real, capacity)[1].sum(),
                    cost_repriced=None if again is None else paid(real, again).sum(),
                    changed_share=changed,
                )
            )
    return found
