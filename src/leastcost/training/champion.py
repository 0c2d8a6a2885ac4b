"""Champion against challenger: the figures that promotion rests on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from leastcost.columns.times import describe_time
from leastcost.errors import listed
from leastcost.model import Model
from leastcost.policy.decisions import risks, shift_priors, under
from leastcost.training.anomalies import (
    REAL_MOVE,
    column_anomaly,
    flipped_in_part,
    flipped_labels,
    lost_skill,
    segments,
    share_anomaly,
    vanished_in_part,
)
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import decisions_of, is_guessing
from leastcost.training.evaluation.records import HoldoutResult
from leastcost.training.evaluation.skill import SIGNIFICANT, expected_auc
from leastcost.training.leaks import AsScored, Forecast, rewritten, suspect
from leastcost.training.plan import Plan
from leastcost.training.policy import decide
from leastcost.training.promotion import Comparison
from leastcost.training.selection import build
from leastcost.training.splits import blocks, holdout_mask

FEWEST_ROWS, FEWEST_RARE_ROWS = 50, 5
MOST_CHECKED_CELLS = 100_000
# A column matters if shuffling it loses this share of what the champion saves.
MATTERS = 0.05
STRONG, PLAINLY = 0.75, 5


@dataclass(frozen=True)
class Champion:
    """The current version, with its `outcome` and each column's `importance` on its own holdout.

    `refusals` counts the challengers that it has outlasted, and `repriced` says that the costs have changed.
    """

    version: str
    model: Model
    outcome: HoldoutResult
    importance: dict[str, float]
    refusals: int = 0
    repriced: bool = False

    @property
    def key_columns(self) -> list[str]:
        # Where labels were hidden, its savings are known for only some rows.
        saved = max(self.importance.values()) if self.outcome.coverage else self.outcome.over_constant.money
        least = MATTERS * max(saved, 0)
        return [name for name, lost in self.importance.items() if lost > least]


def compare_with_champion(
    champion: Champion,
    data: Dataset,
    frame: pd.DataFrame,
    new: np.ndarray | None,
    plan: Plan,
    scored: AsScored,
) -> Comparison:
    """`frame` has the rows of `data` as they came, and `new` marks those that the champion never saw.

    The challenger is fitted on all that the champion saw and the older half of the new rows. Both then
    decide the newer half, under today's costs.
    """
    own = None if champion.repriced else champion.outcome
    found = Comparison(
        champion.version,
        champion.refusals,
        own=own,
        age=_age(data, new),
        needs_skill=not champion.outcome.guessing,
    )
    if lost := [name for name in champion.key_columns if name not in frame or frame[name].isna().all()]:
        conflict = f"The data has lost {listed(lost)}, on which {champion.version} relies"
        return replace(found, conflict=conflict)
    if missing := [name for name in champion.model.inputs if name not in frame]:
        return replace(found, unusable=f"it needs {listed(missing)}, which the data no longer has.")
    found = _with_leaks(found, champion, data, frame, scored)
    if new is None or found.conflict:
        return found
    found = replace(found, new_share=np.average(new, weights=data.sample_weight * data.has_label))
    found, test = _with_anomalies(found, champion, data, frame, new, plan, scored), new.copy()
    test[new] = holdout_mask(data.take(new), 0.5, plan.seed) if found.new_share else False
    if found.conflict or found.suspect or found.unusable or not found.may_pass or test[data.has_label].all():
        return found
    if "text" in data.features.kinds.values():
        # Its scores have learned from labels, which must not be those of the test.
        learned = ~test & data.has_label
        data = data.encoded(data.features.refit(frame[learned], data.y[learned]), frame)
    rows = data.held_out(test)
    theirs = _actions(champion.model, rows, frame, test)
    rows = rows.take(theirs >= 0)
    counts = (rows if rows.chance is None else rows.take(rows.chance > 0)).counts
    found = replace(found, unseen_rows=int(counts.sum()))
    if found.unseen_rows < FEWEST_ROWS or found.unseen_rows - counts.max() < FEWEST_RARE_ROWS:
        return found
    ours = decisions_of(build(data.take(~test).labelled, plan).model.predictor, rows)
    rows = rows.with_forecast(ours.probabilities)
    saved = rows.evidence.gain(ours.actions, theirs[theirs >= 0], blocks(rows), plan.seed)
    unmeasured = _unmeasured(rows, ours.actions, theirs[theirs >= 0])
    if (
        saved.high < 0
        and plan.recency.base_rate
        and data.taken is None
        and ours.probabilities is not None
        and champion.model.has_probabilities
    ):
        before = _probabilities(champion.model, data, frame[test][theirs >= 0])
        found = replace(found, by_base_rate=_is_level(rows, ours.probabilities, before, plan.seed))
    # Labels that are in doubt get no allowance for having been selected.
    if found.anomaly:
        rows, ours = rows.labelled, ours.take(rows.has_label)
    return replace(found, gain=saved, unmeasured=unmeasured, guessing=is_guessing(rows, ours))


def _is_level(data: Dataset, ours: np.ndarray, theirs: np.ndarray, seed: int) -> bool:
    """Whether no loss is left once both forecasts have these rows' class shares."""
    labelled, weights = data.has_label, data.sample_weight[data.has_label]
    found = np.bincount(data.y[labelled], weights, len(data.classes)) + 0.5
    ours, theirs = (shift_priors(p, found / (weights @ p[labelled] + 0.5)) for p in (ours, theirs))
    rows = data.with_forecast(ours)
    return rows.evidence.gain(decide(rows, ours), decide(rows, theirs), blocks(rows), seed).high >= 0


def _unmeasured(data: Dataset, ours: np.ndarray, theirs: np.ndarray) -> float:
    if data.forecast is None or data.taken is not None:
        return 0.0
    risk, each = risks(data.forecast, data.costs), np.arange(len(data))
    return float((risk[each, theirs] - risk[each, ours]) @ (data.sample_weight * (data.propensity == 0)))


def _with_leaks(
    found: Comparison, champion: Champion, data: Dataset, frame: pd.DataFrame, scored: AsScored
) -> Comparison:
    """What the logged decisions show of the challenger's columns, and of the champion's."""
    if names := rewritten(data, scored, data.features, data.X):
        conflict = (
            f"{listed(names)} changed after the rows were decided, in a way that tells their class, so the "
            "model would learn what it cannot know in time. List it under `data.exclude`"
        )
        return replace(found, conflict=conflict)
    dropped = champion.model.features.without(data.features.columns)
    if dropped.columns and (names := rewritten(data, scored, dropped, dropped.transform(frame))):
        return replace(
            found, unusable=f"it learned from {listed(names)}, which is rewritten after the outcome."
        )
    return found


def _with_anomalies(
    found: Comparison,
    champion: Champion,
    data: Dataset,
    frame: pd.DataFrame,
    new: np.ndarray,
    plan: Plan,
    scored: AsScored,
) -> Comparison:
    model, classes, name, features = (
        champion.model,
        data.table.classes,
        champion.version,
        champion.model.features,
    )
    if not model.has_probabilities and np.count_nonzero(data.take(~new).counts) > 1:
        # A quick model of the rows that the champion saw gives the forecast in its place.
        quick = Plan(learner="boosting", seed=plan.seed, n_jobs=plan.n_jobs)
        model = build(data.take(~new).encoded(features, frame[~new]).labelled, quick).model
    if not model.has_probabilities:
        return found
    before, now = (_forecast(model, data, frame, side, plan.seed) for side in (~new, new))
    if len(before.rows) >= FEWEST_ROWS and (flipped := flipped_labels(before.p, data.y[before.rows])):
        return replace(found, conflict=f"In the rows that {name} was trained on, {flipped}")
    where, p, y = f"In the {new.sum():,} rows that are new since {name}", now.p, data.y[now.rows]
    known, added = (
        {*data.features.given} & {*features.given},
        {*data.features.given} - {*features.given, *features.owners},
    )
    parts = partial(segments, data.features, data.X[now.rows], known)
    if len(y) and (flipped := flipped_labels(p, y) or flipped_in_part(p, y, parts())):
        return replace(found, conflict=f"{where}, {flipped}")
    column = suspect(data, before, added, scored) or suspect(data, now, added, scored)
    if column := column or suspect(data, now, known, scored, known=True):
        return replace(found, suspect=column)
    old, fresh = (frame.iloc[_sample(data, side, plan.seed)] for side in (~new, new))
    if min(len(old), len(fresh)) >= FEWEST_ROWS:
        earlier, later = features.transform(old), features.transform(fresh)
        # A changed column explains why the labels left the forecast, and money shows what to do about it.
        if changed := column_anomaly(features, earlier, later, champion.key_columns):
            return replace(found, changed=f"{where}, {changed}.")
    if not len(y):
        return found
    # Where decisions chose the labelled rows, the forecast may rest on few labels and be far off.
    selected = data.propensity is not None and not data.has_label[new].all()
    if selected:
        anomaly = share_anomaly(p, y, classes) if len(np.unique(y)) == 1 else ""
    else:
        anomaly = share_anomaly(p, y, classes) or vanished_in_part(p, y, classes, parts())
    if anomaly:
        return replace(found, anomaly=f"{where}, {anomaly}")
    if share_anomaly(p, y, classes, REAL_MOVE):
        return replace(found, needs_skill=False)
    # Selection flattens a ranking. A weak one has to be lost plainly, and explored rows may well overturn it.
    weak = selected and expected_auc(p) < STRONG
    explored = data.propensity is not None and (data.propensity[now.rows] < 1).any()
    if not (weak and explored) and (lost := lost_skill(p, y, PLAINLY if weak else SIGNIFICANT)):
        return replace(found, anomaly=f"{where}, {lost}", lost_skill=True)
    return replace(found, needs_skill=found.needs_skill and not selected)


def _forecast(model: Model, data: Dataset, frame: pd.DataFrame, side: np.ndarray, seed: int) -> Forecast:
    """At the priors of the loaded rows, for those of a class that the model knows."""
    rows = _sample(data, side & data.has_label, seed)
    rows = rows[np.isin(data.table.classes, model.classes)[data.y[rows]]]
    p = under(_probabilities(model, data, frame.iloc[rows]), None if data.taken is None else data.taken[rows])
    p = shift_priors(p, 1 / data.prior_ratio)
    known = ~np.isnan(p).any(axis=1)
    return Forecast(side, rows[known], p[known])


def _sample(data: Dataset, mask: np.ndarray, seed: int) -> np.ndarray:
    """The positions of enough of these rows to check, in order of time."""
    rows, most = np.flatnonzero(mask), max(MOST_CHECKED_CELLS // len(data.classes), 5000)
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:most])
    return rows if data.time is None else rows[data.time[rows].argsort(kind="stable")]


def _actions(model: Model, data: Dataset, frame: pd.DataFrame, test: np.ndarray) -> np.ndarray:
    """`data` is the `test` rows of `frame`."""
    if model.has_probabilities:
        earlier = _probabilities(model, data, frame.iloc[data.past.rows]) if data.past else None
        return decide(data, _probabilities(model, data, frame[test]), earlier)
    columns = pd.Index(data.table.classes).get_indexer(model.classes)
    return model.answer(frame[test], data.costs[:, :, columns])


def _probabilities(model: Model, data: Dataset, frame: pd.DataFrame) -> np.ndarray:
    """A class that the model never knew has no probability under it."""
    columns = pd.Index(model.classes).get_indexer(data.table.classes)
    return model.probabilities(frame)[..., columns] * (columns >= 0)


def _age(data: Dataset, new: np.ndarray | None) -> str:
    if new is None or (data.time is None and not new.any()):
        return ""
    if data.time is None or new.all():
        return f"The champion has not seen {np.average(new, weights=data.sample_weight):.0%} of the rows."
    last, now = data.time[~new].max(), data.time.max()
    gap = f"{now - last:,.0f} days" if data.calendar else f"{now - last:,.6g}"
    return f"The champion's data ends at {describe_time(last, data.calendar)}, {gap} before the newest row."
