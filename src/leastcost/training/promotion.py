"""Whether a challenger replaces the current version, judged in money."""

import io
from dataclasses import dataclass

import numpy as np

from leastcost.config import Config
from leastcost.data.identity import row_keys
from leastcost.errors import DataError, StoreError
from leastcost.training.evaluation import Gain, Outcome, Promotion
from leastcost.training.job import Job
from leastcost.training.money import cheapest_constant, decide, gain, paid
from leastcost.training.outcome import is_guessing
from leastcost.training.results import SEEN, evaluation_of
from leastcost.training.rows import Rows

FEWEST_ROWS = 50
FEWEST_RARE_ROWS = 5


@dataclass(frozen=True)
class Meeting:
    """The current version against a challenger. `gain` is None if they share too few unseen rows.

    `fails_on_unseen` says that the challenger is of no use on those rows, though it is on older ones.
    """

    version: str
    unseen_rows: int = 0
    gain: Gain | None = None
    own: Outcome | None = None
    unusable: str = ""
    fails_on_unseen: bool = False


def meet(job: Job, rows: Rows, actions: np.ndarray) -> Meeting | None:
    """Both decide the held-out rows that the current version never saw, under today's costs."""
    name = job.store.current_name()
    if name is None:
        return None
    try:
        current = job.store.find()
        id_column = current.manifest.id_column
        model, seen = current.model(), np.load(io.BytesIO(current.read(SEEN)))
        own = evaluation_of(current).outcome
        if id_column and id_column not in job.source.schema.names:
            return Meeting(name, own=own)
        columns = [*model.columns, *filter(None, [id_column])]
        frame = job.frame(rows, columns)
        if model.has_probabilities:
            p = _in_order(model.probabilities(frame), model.classes, rows.table.classes)
            theirs = decide(rows, p, job.config.capacity)
        elif (model.costs.actions, model.classes) == (rows.table.actions, rows.table.classes):
            theirs = model.answer(frame, rows.costs)
        else:
            return Meeting(name, unusable="it has other actions or classes")
    except (DataError, StoreError) as error:
        if isinstance(error.__cause__, OSError):
            raise
        return Meeting(name, unusable=str(error))
    unseen = ~np.isin(row_keys(frame, id_column, model.features.columns), seen) & (theirs >= 0)
    fresh = rows.take(unseen)
    if len(fresh) < FEWEST_ROWS or len(fresh) - fresh.counts.max() < FEWEST_RARE_ROWS:
        return Meeting(name, len(fresh), own=own)
    saved = gain(paid(fresh, actions[unseen]), paid(fresh, theirs[unseen]), fresh.groups, job.config.seed)
    return Meeting(name, len(fresh), saved, own, fails_on_unseen=_fails_on(unseen, rows, actions, job.config))


def _fails_on(unseen: np.ndarray, rows: Rows, actions: np.ndarray, config: Config) -> bool:
    """Older held-out rows can hide bad new labels. Merely having few new rows does not count as failing."""
    ours, constant = paid(rows, actions), cheapest_constant(rows, config.capacity)[1]
    fresh = rows.take(unseen)
    saved = gain(ours[unseen], constant[unseen], fresh.groups, config.seed)
    usual = (constant - ours).mean() * len(fresh)
    return saved.high < usual and (saved.low <= 0 or is_guessing(fresh, actions[unseen]))


def judge(policy: str, outcome: Outcome, meeting: Meeting | None) -> Promotion:
    promoted, reason = _verdict(policy, outcome, meeting)
    if meeting is None:
        return Promotion(promoted=promoted, reason=reason)
    return Promotion(
        promoted=promoted,
        reason=reason,
        against=meeting.version,
        unseen_rows=meeting.unseen_rows,
        gain=meeting.gain,
    )


def useless(outcome: Outcome) -> str:
    """Why the model is not worth using, or nothing."""
    if outcome.over_constant.low <= 0:
        return (
            f"It does not beat always choosing {outcome.constant_action!r} beyond noise: it "
            f"{_worded(outcome.over_constant)}. Look at the labels and the costs."
        )
    if outcome.guessing:
        return (
            "Its decisions match the true classes no better than chance, so what it saves comes from "
            "each row's costs alone. Look at the labels."
        )
    return ""


def _verdict(policy: str, outcome: Outcome, meeting: Meeting | None) -> tuple[bool, str]:
    if policy == "never":
        return False, "`promote` is never. Use `leastcost models promote` to make it current."
    if meeting is None:
        return True, "There was no current version."
    if reason := useless(outcome):
        return False, reason
    if meeting.fails_on_unseen:
        return False, (
            f"It works on older rows, but does no better than chance on the {meeting.unseen_rows:,} "
            f"held-out rows that are new since {meeting.version}. Look at their labels."
        )
    if meeting.own is None:
        return True, f"{meeting.version} cannot decide today's data: {meeting.unusable}"
    if meeting.gain is not None:
        on = f"On {meeting.unseen_rows:,} rows that neither saw, it {_worded(meeting.gain)}"
        shown = "a gain" if meeting.gain.low > 0 else "a loss" if meeting.gain.high < 0 else "within noise"
        promoted = shown == "a gain" if policy == "better" else shown != "a loss"
        return promoted, f"{on} against {meeting.version}: {shown}."
    few = f"Too few held-out rows are new to {meeting.version} for a comparison ({meeting.unseen_rows:,})"
    if policy == "better":
        return False, f"{few}, so no gain is shown."
    own = meeting.own
    by_share = outcome.savings is not None and own.savings is not None
    ours, theirs = (outcome.constant_cost, own.constant_cost) if by_share else (outcome.rows, own.rows)
    shown = "{:.1%}" if by_share else "{:,.4g} a row"
    worse = outcome.over_constant.high / ours < own.over_constant.money / theirs
    return not worse, (
        f"{few}. Its own savings, {shown.format(outcome.over_constant.money / ours)}, are "
        f"{'' if worse else 'not '}below that version's {shown.format(own.over_constant.money / theirs)} "
        "beyond noise."
    )


def _worded(saved: Gain) -> str:
    if saved.money < 0:
        return f"loses {-saved.money:,.2f} (95% interval {-saved.high:,.2f} to {-saved.low:,.2f})"
    return f"saves {saved.money:,.2f} (95% interval {saved.low:,.2f} to {saved.high:,.2f})"


def _in_order(p: np.ndarray, theirs: tuple[str, ...], ours: tuple[str, ...]) -> np.ndarray:
    """A class that the version never knew has no probability under it."""
    return np.column_stack([p[:, theirs.index(name)] if name in theirs else 0 * p[:, 0] for name in ours])
