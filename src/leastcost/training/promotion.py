"""The verdict on a challenger: a pure function of its figures, the champion's, and the policy."""

from dataclasses import dataclass

from leastcost.errors import listed
from leastcost.training.evaluation.records import Gain, HoldoutResult, Promotion

# A change has lasted once it covers half of the rows, or a tenth and this many refused versions.
MOST_REFUSALS = 3
BY_HAND = "If the data is right, use `leastcost models promote`."


@dataclass(frozen=True)
class Comparison:
    """The champion, `version`, against a challenger. `gain` is None if they share too few unseen rows.

    A `conflict` always needs a person, and an `anomaly` in the new rows does until it has lasted. Both are
    sentences, as are why the champion is `unusable` and how a column has `changed`. A `suspect` column waits
    for logged decisions to vouch for it, as do those that the newest batch was `lacking`.
    `guessing` is the challenger's on the unseen rows. It `needs_skill`
    unless the champion had none, or there is a base rate to follow, or decisions chose the labelled rows.
    `own` is the champion's outcome on its own holdout, if that was under today's costs.
    `unmeasured` is what the challenger expects to gain on rows that had no chance of a label.
    A loss that comes `by_base_rate` alone says nothing of the stored version, which has seen those rows.
    """

    version: str
    refusals: int = 0
    age: str = ""
    unusable: str = ""
    conflict: str = ""
    anomaly: str = ""
    changed: str = ""
    suspect: str = ""
    lacking: tuple[str, ...] = ()
    lost_skill: bool = False
    new_share: float = 0.0
    unseen_rows: int = 0
    gain: Gain | None = None
    unmeasured: float = 0.0
    guessing: bool = False
    needs_skill: bool = True
    by_base_rate: bool = False
    own: HoldoutResult | None = None

    @property
    def is_lasting(self) -> bool:
        return self.new_share >= (0.1 if self.refusals >= MOST_REFUSALS else 0.5)

    @property
    def may_pass(self) -> bool:
        """Where the champion has only `lost_skill`, a challenger can show that the labels are no noise."""
        return not self.anomaly or self.lost_skill or self.is_lasting


def judge(policy: str, outcome: HoldoutResult, comparison: Comparison | None) -> Promotion:
    """`outcome` is the challenger's, on its holdout."""
    if policy == "never":
        reason = "`promote` is never. Use `leastcost models promote` to make it current."
        return Promotion(promoted=False, reason=reason)
    if comparison is None:
        return Promotion(promoted=True, reason="There was no current version.")
    promoted, reason = _verdict(policy, outcome, comparison)
    reason = f"{reason} {comparison.changed}".strip()
    refusals = 0 if promoted else comparison.refusals + 1
    if refusals > 1:
        reason += f" {comparison.version} has now outlasted {refusals} versions in a row."
    return Promotion(
        promoted=promoted,
        reason=reason if promoted else f"{reason} {comparison.age}".strip(),
        against=comparison.version,
        unseen_rows=comparison.unseen_rows,
        gain=comparison.gain,
        refusals=refusals,
        suspect=next(iter(comparison.lacking), comparison.suspect),
    )


def doubt(outcome: HoldoutResult) -> str:
    """Why a model may not be worth using, or nothing."""
    if outcome.guessing:
        return (
            "On the holdout it tells the classes apart no better than chance could. Look at the labels, or "
            "add rows of the rare classes."
        )
    # Among the rows that were let through, letting all through is nearly unbeatable.
    if (
        outcome.over_constant.low <= 0
        and (outcome.coverage is None or outcome.coverage.of_actions)
        and outcome.rows
    ):
        return (
            f"It does not beat always choosing {outcome.constant_action!r} beyond noise: it "
            f"{_worded(outcome.over_constant)}. Look at the labels and the costs."
        )
    return ""


def _verdict(policy: str, outcome: HoldoutResult, champion: Comparison) -> tuple[bool, str]:
    name, saved = champion.version, champion.gain
    if champion.conflict:
        return False, f"{champion.conflict}. {BY_HAND}"
    if champion.lacking and not champion.unusable:
        return False, (
            f"It needs {listed(champion.lacking)}, which the newest batch did not have, so it could not "
            "decide such a batch. Put that in the batches of `score` and train again, or list it under "
            "`data.exclude`."
        )
    if champion.suspect:
        return False, (
            f"{champion.suspect!r} tells the classes apart far better than {name} ever could, as a column "
            "does that is filled in after the outcome. If so, list it under `data.exclude`. If it is known "
            "in time, put it in the batches of `score`. The next training sees it there, and goes by money."
        )
    # On the newest rows themselves, the challenger that has learned from some of them is the fairer test.
    if champion.needs_skill and outcome.guessing and (saved is None or champion.guessing):
        return False, doubt(outcome)
    if champion.anomaly and (
        saved is None or champion.guessing or (saved.money if champion.is_lasting else saved.low) <= 0
    ):
        return False, f"{champion.anomaly}. {BY_HAND}"
    if champion.unusable:
        return True, f"{name} cannot serve today's data and costs: {champion.unusable}"
    if saved is not None:
        shown = "a gain" if saved.low > 0 else "a loss" if saved.high < 0 else "within noise"
        reason = (
            f"On {champion.unseen_rows:,} rows that neither saw, it {_worded(saved)} against {name}: {shown}."
        )
        # The labels that the champion revealed cannot show where the challenger is rightly bolder.
        if shown == "a loss" and saved.high + champion.unmeasured >= 0:
            shown = "made up for"
            reason += f" It expects to save {champion.unmeasured:,.2f} on the rows with no chance of a label."
        elif shown == "a loss" and champion.by_base_rate:
            shown = "made up for"
            reason += " That comes from their base rate, which the stored version has since learned."
        why = "that change has lasted" if champion.is_lasting else "they follow the challenger's forecast"
        lasted = f" {champion.anomaly}, but {why}." if champion.anomaly else ""
        return (shown == "a gain" if policy == "better" else shown != "a loss"), reason + lasted
    few = f"Too few rows are new to {name} for a comparison ({champion.unseen_rows:,})"
    if policy == "better":
        return False, f"{few}, so no gain is shown."
    if (own := champion.own) is None:
        return True, f"{few}, and that version's own savings were measured under other costs."
    if own.coverage or outcome.coverage:
        return True, f"{few}, and the two versions' own savings are estimates that speak for different rows."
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
