"""Champion against challenger: the figures that promotion rests on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leastcost.costs.decisions import shift_priors
from leastcost.data.times import describe_time
from leastcost.errors import listed
from leastcost.model import Model
from leastcost.training.anomalies import column_anomaly, flipped_labels, label_anomaly
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import decisions_of, is_guessing
from leastcost.training.evaluation.records import Outcome
from leastcost.training.evaluation.savings import decide, gain, realised_costs
from leastcost.training.plan import Plan
from leastcost.training.promotion import Comparison
from leastcost.training.selection import build
from leastcost.training.splits import blocks, holdout_mask

FEWEST_ROWS, FEWEST_RARE_ROWS = 50, 5
MOST_CHECKED_CELLS = 100_000
# A column matters if shuffling it loses this share of what the champion saves.
MATTERS = 0.05


@dataclass(frozen=True)
class Champion:
    """The current version, with its `outcome` and each column's `importance` on its own holdout.

    `refusals` counts the challengers that it has outlasted, and `repriced` says that the costs have changed.
    """

    version: str
    model: Model
    outcome: Outcome
    importance: dict[str, float]
    refusals: int = 0
    repriced: bool = False

    @property
    def key_columns(self) -> list[str]:
        least = MATTERS * max(self.outcome.over_constant.money, 0)
        return [name for name, lost in self.importance.items() if lost > least]


def compare_with_champion(
    champion: Champion, data: Dataset, frame: pd.DataFrame, new: np.ndarray | None, plan: Plan
) -> Comparison:
    """`frame` has the rows of `data` as they came, and `new` marks those that the champion never saw.

    The challenger is fitted on all that the champion saw and the older half of the new rows. Both then
    decide the newer half, under today's costs.
    """
    own = None if champion.repriced else champion.outcome
    found = Comparison(champion.version, champion.refusals, own=own, age=_age(data, new))
    if lost := [name for name in champion.key_columns if name not in frame or frame[name].isna().all()]:
        return replace(
            found, conflict=f"The data has lost {listed(lost)}, on which {champion.version} relies"
        )
    if missing := [name for name in champion.model.columns if name not in frame]:
        return replace(found, unusable=f"it needs {listed(missing)}, which the data no longer has.")
    if new is None:
        return found
    found = _with_anomalies(
        replace(found, new_share=np.average(new, weights=data.sample_weight)),
        champion,
        data,
        frame,
        new,
        plan,
    )
    test = new.copy()
    test[new] = holdout_mask(data.take(new), 0.5, plan.seed) if new.any() else []
    if found.conflict or (found.anomaly and not found.is_lasting) or test.all():
        return found
    theirs = _actions(champion.model, data.take(test), frame[test])
    rows = data.take(test).take(theirs >= 0)
    if len(rows) < FEWEST_ROWS or len(rows) - rows.counts.max() < FEWEST_RARE_ROWS:
        return replace(found, unseen_rows=len(rows))
    ours = decisions_of(build(data.take(~test), plan).model.predictor, rows)
    costs = realised_costs(rows, ours.actions), realised_costs(rows, theirs[theirs >= 0])
    saved = gain(*costs, blocks(rows), plan.seed)
    return replace(found, unseen_rows=len(rows), gain=saved, guessing=is_guessing(rows, ours))


def _with_anomalies(
    found: Comparison, champion: Champion, data: Dataset, frame: pd.DataFrame, new: np.ndarray, plan: Plan
) -> Comparison:
    model, classes, name = champion.model, data.table.classes, champion.version
    if not model.has_probabilities and np.count_nonzero(data.take(~new).counts) > 1:
        # A quick model of the rows that the champion saw gives the forecast in its place.
        model = build(data.take(~new), Plan(learner="boosting", seed=plan.seed, n_jobs=plan.n_jobs)).model
    if not model.has_probabilities:
        return found

    def forecast(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At the priors of the loaded rows, for those of a class that the model knows."""
        rows = rows[np.isin(classes, model.classes)[data.y[rows]]]
        p = shift_priors(_probabilities(model, data, frame.iloc[rows]), 1 / data.prior_ratio)
        known = ~np.isnan(p).any(axis=1)
        return p[known], data.y[rows][known]

    old, fresh = (_sample(data, side, plan.seed) for side in (~new, new))
    before, (p, y) = forecast(old), forecast(fresh)
    if len(before[1]) >= FEWEST_ROWS and (flipped := flipped_labels(*before)):
        return replace(found, conflict=f"In the rows that {name} was trained on, {flipped}")
    if not len(y):
        return found
    where = f"In the {new.sum():,} rows that are new since {name}"
    if flipped := flipped_labels(p, y):
        return replace(found, conflict=f"{where}, {flipped}")
    features, anomaly = champion.model.features, ""
    if min(len(old), len(fresh)) >= FEWEST_ROWS:
        earlier, later = (features.transform(frame.iloc[rows]) for rows in (old, fresh))
        anomaly = column_anomaly(features, earlier, later, champion.key_columns)
    anomaly = anomaly or label_anomaly(p, y, classes)
    return replace(found, anomaly=anomaly and f"{where}, {anomaly}")


def _sample(data: Dataset, mask: np.ndarray, seed: int) -> np.ndarray:
    """The positions of enough of these rows to check, in order of time."""
    rows, most = np.flatnonzero(mask), max(MOST_CHECKED_CELLS // len(data.classes), 5000)
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:most])
    return rows if data.time is None else rows[data.time[rows].argsort(kind="stable")]


def _actions(model: Model, data: Dataset, frame: pd.DataFrame) -> np.ndarray:
    if model.has_probabilities:
        return decide(data, _probabilities(model, data, frame))
    columns = pd.Index(data.table.classes).get_indexer(model.classes)
    return model.answer(frame, data.costs[:, :, columns])


def _probabilities(model: Model, data: Dataset, frame: pd.DataFrame) -> np.ndarray:
    """A class that the model never knew has no probability under it."""
    p = pd.DataFrame(model.probabilities(frame), columns=model.classes)
    return p.reindex(columns=data.table.classes, fill_value=0).to_numpy(float)


def _age(data: Dataset, new: np.ndarray | None) -> str:
    if new is None:
        return ""
    if data.time is None or new.all():
        return f"The champion has not seen {np.average(new, weights=data.sample_weight):.0%} of the rows."
    last, now = data.time[~new].max(), data.time.max()
    gap = f"{now - last:,.0f} days" if data.calendar else f"{now - last:,.6g}"
    return f"The champion's data ends at {describe_time(last, data.calendar)}, {gap} before the newest row."
