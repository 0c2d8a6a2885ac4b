"""Whether a challenger replaces the champion, judged in money."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from leastcost.data.identity import row_keys
from leastcost.model import Model
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import is_guessing
from leastcost.training.evaluation.records import Gain, Outcome, Promotion
from leastcost.training.evaluation.savings import baseline, decide, gain, realised_costs

FEWEST_ROWS = 50
FEWEST_RARE_ROWS = 5


@dataclass(frozen=True)
class Champion:
    """The current version, the keys of the rows that it has `seen`, and its `outcome` on its own holdout."""

    version: str
    model: Model
    id_column: str | None
    seen: np.ndarray
    outcome: Outcome


@dataclass(frozen=True)
class Comparison:
    """The champion against a challenger. `gain` is None if they share too few unseen rows.

    `fails_on_unseen` says that the challenger is of no use on those rows, though it is on older ones.
    """

    version: str
    unseen_rows: int = 0
    gain: Gain | None = None
    own: Outcome | None = None
    unusable: str = ""
    fails_on_unseen: bool = False


def compare_with_champion(
    champion: Champion, holdout: Dataset, frame: pd.DataFrame, actions: np.ndarray, seed: int
) -> Comparison:
    """Both decide the rows of the holdout that the champion never saw, under today's costs."""
    name, model, own, table = champion.version, champion.model, champion.outcome, holdout.table
    if champion.id_column and champion.id_column not in frame:
        return Comparison(name, own=own)
    if model.has_probabilities:
        p = pd.DataFrame(model.probabilities(frame), columns=model.classes)
        theirs = decide(holdout, p.reindex(columns=table.classes, fill_value=0).to_numpy())
    elif (model.costs.actions, model.classes) == (table.actions, table.classes):
        theirs = model.answer(frame, holdout.costs)
    else:
        return Comparison(name, unusable="it has other actions or classes")
    unseen = ~np.isin(row_keys(frame, champion.id_column, model.features.columns), champion.seen) & (
        theirs >= 0
    )
    new = holdout.take(unseen)
    if len(new) < FEWEST_ROWS or len(new) - new.counts.max() < FEWEST_RARE_ROWS:
        return Comparison(name, len(new), own=own)
    ours, constant = realised_costs(holdout, actions), baseline(holdout)[1]
    # Older rows can hide bad new labels. Merely having few new rows does not count as failing.
    saved = gain(ours[unseen], constant[unseen], new.groups, seed)
    below_usual = saved.high < (constant - ours).mean() * len(new)
    fails = below_usual and (saved.low <= 0 or is_guessing(new, actions[unseen]))
    over_champion = gain(ours[unseen], realised_costs(new, theirs[unseen]), new.groups, seed)
    return Comparison(name, len(new), over_champion, own, fails_on_unseen=fails)


def judge(policy: str, outcome: Outcome, comparison: Comparison | None) -> Promotion:
    promoted, reason = _verdict(policy, outcome, comparison)
    if comparison is None:
        return Promotion(promoted=promoted, reason=reason)
    return Promotion(
        promoted=promoted,
        reason=reason,
        against=comparison.version,
        unseen_rows=comparison.unseen_rows,
        gain=comparison.gain,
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


def _verdict(policy: str, outcome: Outcome, comparison: Comparison | None) -> tuple[bool, str]:
    if policy == "never":
        return False, "`promote` is never. Use `leastcost models promote` to make it current."
    if comparison is None:
        return True, "There was no current version."
    if reason := useless(outcome):
        return False, reason
    if comparison.fails_on_unseen:
        return False, (
            f"It works on older rows, but does no better than chance on the {comparison.unseen_rows:,} "
            f"held-out rows that are new since {comparison.version}. Look at their labels."
        )
    if comparison.own is None:
        return True, f"{comparison.version} cannot decide today's data: {comparison.unusable}"
    if comparison.gain is not None:
        on = f"On {comparison.unseen_rows:,} rows that neither saw, it {_worded(comparison.gain)}"
        shown = (
            "a gain" if comparison.gain.low > 0 else "a loss" if comparison.gain.high < 0 else "within noise"
        )
        promoted = shown == "a gain" if policy == "better" else shown != "a loss"
        return promoted, f"{on} against {comparison.version}: {shown}."
    few = (
        f"Too few held-out rows are new to {comparison.version} for a comparison ({comparison.unseen_rows:,})"
    )
    if policy == "better":
        return False, f"{few}, so no gain is shown."
    own = comparison.own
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
