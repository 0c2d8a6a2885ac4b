"""The parts of a training's report on what actions do, and on what a budget buys."""

from leastcost.report import figures
from leastcost.report.blocks import ARTIFACT, PAGE, Blocks, Figure, Note, Section, Table
from leastcost.report.figures import drawing
from leastcost.report.words import always, money, percent, span
from leastcost.training.evaluation.records import Evaluation

BAND = "The band is a 95% interval."


def effects(evaluation: Evaluation) -> Section | None:
    if (found := evaluation.effects) is None:
        return None
    base, classes = always(evaluation.outcome.constant_action), list(found.effects[0].shares)
    rows = [
        (
            each.action,
            *(
                f"{100 * s.value:+.2f} ({100 * s.low:+.2f} to {100 * s.high:+.2f})"
                for s in each.shares.values()
            ),
            f"{money(each.gain.money)} ({span(each.gain.low, each.gain.high)})",
        )
        for each in found.effects
    ]
    header = ["If every row got", *(f'Change in "{name}", in % points' for name in classes), "Saved"]
    draw = drawing(figures.gain_curve, "Share of rows treated", found.curve, found.treated, percent)
    blocks: Blocks = [
        Table(header, rows),
        f"That is against {base}, with 95% intervals. The model gives {percent(found.treated)} of the rows "
        "another action.",
        (ARTIFACT | PAGE).only(
            Figure("Gain against the share of rows treated", draw, [("dot", "This model's share")]),
            Note(
                f"Rows are treated in order of their expected gain, each with its best other action. {BAND}"
            ),
        ),
    ]
    guide = "Each action's average effect on the held-out rows, and what choosing the rows adds to it."
    return Section("effects", "What each action does", guide, blocks)


def one_batch(evaluation: Evaluation) -> str:
    """The same budget goes further in a smaller batch."""
    whole = evaluation.budget and evaluation.capacity_per == "batch"
    return "Those rows count as one batch, with the whole budget." if whole else ""


def budget(evaluation: Evaluation) -> Section | None:
    if (found := evaluation.budget) is None or len(found.curve) < 2:
        return None
    gains = {round(limit / found.limit, 6): gain.money for limit, gain in found.curve}
    draw = drawing(figures.gain_curve, f"Budget a {evaluation.capacity_per}", found.curve, found.limit, money)
    blocks: Blocks = [
        f"A budget of {money(found.limit)} saves {money(gains[1])}, and twice that would save "
        f"{money(gains[2])}.",
        Figure("Savings against the budget", draw, [("dot", "The config's limit")]),
        Note(BAND),
    ]
    guide = (
        "What the held-out rows would save against the baseline under other limits. A flat line buys nothing."
    )
    return Section("budget", "What the budget buys", guide, blocks)
